"""What notebook 08 and `make bench-leaderboard` share: the sets of covariates, and the benchmark's tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from greencast.caching import compute_cache_key
from greencast.evaluation.experiments import TARGET_ALONE, InputSets
from greencast.evaluation.uncertainty import estimate_improvement
from greencast.models.registry import DEFAULT_METHODS
from greencast.schema import list_variables
from greencast.workspace.table_export import to_markdown

type BenchmarkRows = list[dict[str, Any]]

BENCHMARK_METHODS = (*DEFAULT_METHODS, "tcn", "transformer", "chronos", "nhits", "patchtst")
BENCHMARK_FOLD_COUNT = 3
BASELINE = "ridge"
# By label: the step, the horizon, and the origin stride, which is coprime with the steps of a day.
BENCHMARK_TASKS = {"10 min": ("10min", 1, 29), "1 h": ("1h", 1, 5), "1-24 h": ("1h", 24, 5)}
PLANNED_WORDS = ("setpoint", "lamps", "screen")  # In the names of columns that follow a schedule.
FEEDBACK_WORDS = ("vent_", "pipe", "dosing")  # In the names of actuators that react to the climate.
README_START, README_END = "<!-- leaderboard: written by make bench-leaderboard -->", "<!-- end of leaderboard -->"


def build_input_ladder(
    table: pd.DataFrame, target: str, sensors: Sequence[str], planned: Sequence[str] = ()
) -> InputSets:
    """Return sets of covariates, each of which adds to the one before. A set that would add nothing is left out.

    Args:
        sensors: The past covariates. Those that are weather, schedules or actuators become future ones in turn.
        planned: Further columns of `table` whose future values are planned.
    """
    sensors = [name for name in dict.fromkeys([*sensors, *planned]) if name != target and table[name].nunique() > 1]
    scheduled = [name for name in sensors if name in planned or any(word in name for word in PLANNED_WORDS)]
    additions = {
        "+ future weather": [name for name in sensors if name in list_variables("weather")],
        "+ planned states": scheduled,
        "+ future vents and pipes": [name for name in sensors if any(word in name for word in FEEDBACK_WORDS)],
    }
    ladder: dict[str, Any] = {TARGET_ALONE: ((), ())} | ({"+ past sensors": (sensors, ())} if sensors else {})
    future: list[str] = []
    for label, names in additions.items():
        if new_names := [name for name in names if name not in future]:
            future = [*future, *new_names]
            ladder[label] = sensors, future
    return ladder


def compute_leaderboard_key(methods: Sequence[str] = BENCHMARK_METHODS, *options: object) -> str:
    """Return the benchmark's cache key. `options` are those by which a partial run differs from the full one."""
    versions = [compute_cache_key(name) for name in ["lstm", "tabular", "pretrained", "networks", "peers"]]
    return compute_cache_key("evaluation", versions, methods, BENCHMARK_TASKS, BENCHMARK_FOLD_COUNT, options)


def format_site_ratio(ratios: pd.Series) -> str:
    """Return the geometric mean of `ratios`, indexed by `site` and more, with its 95% interval over sites."""
    if (ratios := ratios.dropna()).empty:
        return ""
    ratio = estimate_improvement(ratios, "site").apply_monotonic(lambda improvement: 1 - improvement)
    has_interval = ratios.index.unique("site").size > 1 and (ratios != 1).any()
    return f"{ratio.estimate:.2f}" + f" ({ratio.low:.2f} to {ratio.high:.2f})" * bool(has_interval)


def tabulate_benchmark(rows: BenchmarkRows) -> pd.DataFrame:
    """Return a row per model: its RMSE over BASELINE's in each task, and its median cost a day ahead."""
    table = pd.DataFrame(rows)
    table["column"] = table["task"].mask(table["target"] == "co2", "CO₂, " + table["task"])
    ratios = table.pivot(index=["site", "target", "column"], columns="model", values="RMSE")
    ratios = ratios.div(ratios[BASELINE], axis="index")
    day_ahead = list(BENCHMARK_TASKS)[-1]
    columns = [name for name in [*BENCHMARK_TASKS, f"CO₂, {day_ahead}"] if name in table["column"].array]
    summary = pd.DataFrame({name: ratios.xs(name, level="column").apply(format_site_ratio) for name in columns})
    costs = table[table["column"] == day_ahead].groupby("model")
    for name, header in [("fit_seconds", "fit s"), ("predict_milliseconds", "predict ms"), ("size_kilobytes", "kB")]:
        summary[header] = costs[name].median().map(lambda value: f"{float(f'{value:.2g}'):,g}")
    order = np.log(ratios.xs(day_ahead, level="column")).groupby("site").mean().mean().sort_values().index
    marks = table.groupby("model")["information"].agg(lambda texts: " †" * bool(texts.str.startswith("more").any()))
    return summary.loc[order].fillna("").rename(index=lambda model: model + marks[model])


def tabulate_benchmark_conditions(rows: BenchmarkRows, column: str) -> pd.DataFrame:
    """Return a row per value of `column`, and a column per model: the RMSE ratio over sites."""
    table = pd.DataFrame(rows).set_index(["site", "target"])
    ratios = table.groupby([column, "model"], sort=False)["RMSE_ratio"].apply(format_site_ratio)
    return ratios.unstack(sort=False)


def render_readme_table(results: dict[str, Any]) -> str:
    """Return what the README holds between README_START and README_END, from the contents of leaderboard.json."""
    rows = results["models"]["rows"]
    caption = (
        f"RMSE over that of `{BASELINE}`, from each series' own history: the geometric mean over "
        f"{len({row['site'] for row in rows})} test sites (95% CI). The first three columns are of temperature and "
        "humidity. Times are processor time, a day ahead. † has more information: it is pretrained."
    )
    return f"\n\n{to_markdown(tabulate_benchmark(rows).reset_index())}\n\n{caption}\n\n"
