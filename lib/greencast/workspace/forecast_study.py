"""Notebook 06's experiments on the pretrained forecaster: comparisons, an input ablation and a simulated failure."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.metrics import add_error_columns, compute_scores
from greencast.evaluation.splits import MAX_HOLDOUT_DAYS, Fold, find_scorable_origins, split_holdout
from greencast.evaluation.task import ForecastModel, ForecastTask
from greencast.evaluation.uncertainty import Interval, estimate_by_jackknife
from greencast.models.pretrained.degraded_weather import build_degraded_weather
from greencast.models.pretrained.forecast_tables import build_distribution_table
from greencast.models.pretrained.forecaster import MODEL_LABEL, Forecaster
from greencast.models.pretrained.hourly import SENSORS, TARGETS, WEATHER, HourlyData

DEGRADED_LABEL = "greencast with degraded measured weather"
FORECAST_LABELS = [MODEL_LABEL, DEGRADED_LABEL, "persistence", "same hour yesterday", "IPSO-LSTM", "LightGBM"]


def estimate_mae_ratio(forecasts: pd.DataFrame, model: str, baseline: str) -> Interval:
    """Return the ratio of two pooled MAEs, with an interval over two-day blocks, since adjacent days overlap."""
    blocks = (forecasts["origin"] - forecasts["origin"].min()).dt.days // 2
    sums = add_error_columns(forecasts.assign(block=blocks)).pivot_table("absolute", "block", "model", "sum")
    sums = sums[[model, baseline]].clip(lower=1e-12).to_numpy()
    return estimate_by_jackknife(sums[:, 0], sums[:, 1])


def select_covariates(
    model: ForecastModel, table: pd.DataFrame, task: ForecastTask, test_fold: Fold, **options: Any
) -> ForecastTask:
    """Return the one-target `task` with or without its past covariates, whichever has the lower validation MAE.

    Validation is on the last fifth of the rows before `test_fold`, up to 28 days. `run_backtest` gets `options`.
    """
    history = test_fold.select_training_rows(table, task)
    if not task.list_covariates(task.targets[0]):
        return task
    folds = [split_holdout(find_scorable_origins(history, task), MAX_HOLDOUT_DAYS * task.steps_per_day)]

    def compute_validation_mae(candidate: ForecastTask) -> float:
        forecasts = run_backtest({"candidate": model}, history, candidate, folds=folds, **options)
        return float(compute_scores(forecasts)["MAE"].item())

    return min([replace(task, past_covariates=()), task], key=compute_validation_mae)


def trim_sparse_end(table: pd.DataFrame) -> pd.DataFrame:
    """Return the forecaster's columns, up to the last ten days with readings in 34 of their 40 six-hour periods."""
    counts = table["temperature"].resample("6h").count().gt(0).rolling("10D").sum()
    end = counts.index[counts >= min(34, counts.max())][-1] + pd.Timedelta(hours=6)
    return table.filter(SENSORS)[: table["temperature"][:end].last_valid_index()]


def select_evening_origin(forecasts: pd.DataFrame, day: int) -> pd.Timestamp:
    """Return the origin nearest 18:00 on test day number `day`, among those observed then and 12 hours later."""
    origins = pd.DatetimeIndex(forecasts["origin"].unique())
    observed = forecasts.dropna(subset="observed")["time"].unique()
    origins = origins[origins.isin(observed) & (origins + pd.Timedelta(hours=12)).isin(observed)]
    distance = np.abs(origins.hour - 18)
    return origins[distance == distance.min()][: day + 1][-1]


def backtest_with_weather(forecaster: Forecaster, table: pd.DataFrame, days: int) -> pd.DataFrame:
    """Backtest the last `days` from history alone and, if weather was measured, with degraded future weather."""
    forecasts = forecaster.backtest(table, days)
    origins = pd.DatetimeIndex(forecasts["origin"].unique())
    if not table.filter(WEATHER)[origins[0] :].count().any():
        return forecasts
    weather = build_degraded_weather(HourlyData.from_table(table), np.random.default_rng(0))
    with_weather = forecaster.predict_distribution(table, origins=origins, weather=weather)
    return pd.concat([forecasts, build_distribution_table(with_weather, DEGRADED_LABEL)], ignore_index=True)


def join_on_common_rows(*tables: pd.DataFrame) -> pd.DataFrame:
    """Concatenate forecast tables, keeping the targets, origins and horizons that every model forecast."""
    forecasts = pd.concat(tables, ignore_index=True).drop(columns="fold", errors="ignore")
    model_counts = forecasts.groupby(["target", "origin", "horizon"])["model"].transform("size")
    return forecasts[model_counts == forecasts["model"].nunique()]


def run_input_ablation(table: pd.DataFrame, days: int, forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the forecast table with a `step` per added input. `forecasts` is from `backtest_with_weather`."""
    inside = table.filter(TARGETS)
    stages = [
        ("hourly means, inside", Forecaster().backtest(inside.resample("h").mean(), days), MODEL_LABEL),
        ("+ readings within the hour", Forecaster().backtest(inside, days), MODEL_LABEL),
        ("+ any other sensors", forecasts, MODEL_LABEL),
        ("+ future weather (degraded)", forecasts, DEGRADED_LABEL),
    ]
    return pd.concat(
        [rows[rows["model"] == model].assign(step=name) for name, rows, model in stages], ignore_index=True
    )


def build_ablation_table(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the pooled MAE at 1 hour and over 1-24, per step of `run_input_ablation`."""
    columns = {}
    for target, rows in forecasts.groupby("target", sort=False):
        columns[f"{target}, 1 h"] = compute_scores(rows.query("horizon == 1"), "step")["MAE"]
        columns[f"{target}, 1-24 h"] = compute_scores(rows, "step")["MAE"]
    return pd.DataFrame(columns)


def inject_heating_failure(table: pd.DataFrame, start: pd.Timestamp, hours: float, drop: float) -> pd.DataFrame:
    """Return the readings up to `hours` after `start`, with the temperature lowered linearly by `drop` °C over them."""
    table = table[table.index < start + pd.Timedelta(hours=hours)]
    fraction = np.clip((table.index - start) / pd.Timedelta(hours=hours), 0, 1)
    return table.assign(temperature=table["temperature"] - drop * fraction)


def format_ratio(ratio: dict[str, Any]) -> str:
    """Format one of the benchmark's ratios with its confidence interval."""
    return f"{Interval(*(ratio[name] for name in Interval._fields)):.2f}"


def build_peer_table(benchmark: dict[str, Any]) -> pd.DataFrame:
    """Return the benchmark's ratios of the forecaster's MAE to each peer's and baseline's."""
    ratios = pd.DataFrame({"1-24 h": benchmark["mae_ratio"], "1 h": benchmark["mae_ratio_1h"]})
    return ratios.map(format_ratio).rename_axis("our MAE over that of")
