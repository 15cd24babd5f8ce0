"""Every model on the corpus's test sites, with covariate gains, transfer and the IPSO-LSTM paper's closing claims.

Writes leaderboard.json and, after a full run, the README's table.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from greencast.datasets import corpus
from greencast.errors import InputError
from greencast.evaluation.experiments import Comparison, drop_unusable_models
from greencast.evaluation.ranking import compare_conditions, compare_models
from greencast.evaluation.task import ForecastTask
from greencast.files import write_atomically, write_table
from greencast.io.selection import parse_names
from greencast.models.model_sets import create_models
from greencast.papers.ipso_lstm.closing_claims_study import run_closing_study, summarise_folds
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.profiles import PROFILES
from greencast.preprocessing.cleaning import clean_table, infer_sampling_interval
from greencast.search.executors import map_concurrently
from greencast.workspace import leaderboard_study as study
from greencast.workspace.benchmarks import describe_machine, write_results
from greencast.workspace.leaderboard_study import BenchmarkRows
from greencast.workspace.user_dataset import select_default_covariates

OUTPUT_DIRECTORY, RUN_DIRECTORY = Path("outputs/benchmarks"), Path("outputs/runs/bench-leaderboard")
README_PATH = Path("README.md")
TARGETS = ["temperature", "humidity", "co2"]
MIN_DAYS, MIN_LONG_SITE_DAYS = 30, 200
LEARNERS = ["ridge", "lightgbm", "gru"]  # Of the covariate and transfer studies.
SOURCE_SITE = "knudjepsen2015"  # A training site with a whole year.
COVARIATE_HORIZON = 6
STORED_COLUMNS = ["MAE", "RMSE", "RMSE_ratio", "p_value", "row_count", "fit_seconds", "predict_milliseconds"]
STORED_COLUMNS += ["parameter_count", "size_kilobytes", "information"]


def count_days(series: pd.Series) -> int:
    return int(series.resample("h").count().astype(bool).sum()) // 24


def load_site(paths: Sequence[Path]) -> pd.DataFrame:
    """Return the compartment with the most days of temperature, joined with its CO₂ and actuator states."""
    tables = {path: corpus.load_compartment(path) for path in paths}
    path = max(paths, key=lambda path: (count_days(tables[path]["temperature"]), tables[path].shape[1]))
    if not (controls_path := path.parents[1] / "controls" / path.name).exists():
        return tables[path]
    controls = clean_table(pd.read_csv(controls_path, index_col="time", parse_dates=True).astype(float))
    return tables[path].join(controls, how="outer")


def list_targets(table: pd.DataFrame) -> list[str]:
    return [name for name in TARGETS if name in table and count_days(table[name]) >= MIN_DAYS]


def to_rows(table: pd.DataFrame, **labels: str) -> BenchmarkRows:
    rows = json.loads(table.filter(STORED_COLUMNS).reset_index().to_json(orient="records"))
    return [labels | row for row in rows]


class Benchmark:
    """Each method scores one site, and saves its predictions. Finished folds are cached in `run_directory`."""

    def __init__(self, methods: Sequence[str], fold_count: int, run_directory: Path) -> None:
        self.models = create_models(methods, interval=False)
        self.learners = {label: self.models[label] for label in LEARNERS if label in self.models}
        self.comparison = Comparison(fold_count, cache_directory=run_directory / "folds", progress=False)
        self.run_directory = run_directory

    def save_predictions(self, forecasts: pd.DataFrame, site: str, name: str) -> None:
        write_table(self.run_directory / "predictions" / f"{site}_{name.replace(' ', '')}.csv", forecasts)
        print(f"{site}: {name} done", flush=True)

    def score_models(self, site: str, table: pd.DataFrame) -> BenchmarkRows:
        rows = []
        for label, (step, horizon, stride) in study.BENCHMARK_TASKS.items():
            task = ForecastTask([name for name in list_targets(table) if horizon > 1 or name != "co2"], horizon, step)
            if infer_sampling_interval(table["temperature"].dropna().index) <= task.step_length:
                comparison = replace(self.comparison, origin_stride=stride)
                forecasts = comparison.run_models(drop_unusable_models(self.models, task), table, task)
                self.save_predictions(forecasts, site, label)
                rows += to_rows(compare_models(forecasts, baseline=study.BASELINE), site=site, task=label)
        return rows

    def score_covariates(self, site: str, table: pd.DataFrame) -> BenchmarkRows:
        """Only sites with actuator states are scored, so that every set of covariates has the same sites."""
        if "vent_lee" not in table:
            return []
        ladder = study.build_input_ladder(table, "temperature", select_default_covariates(table, "temperature"))
        forecasts = self.comparison.run_input_sets(
            self.learners, table, ForecastTask(horizon=COVARIATE_HORIZON), ladder
        )
        self.save_predictions(forecasts, site, "covariates")
        return to_rows(compare_conditions(forecasts, "inputs"), site=site)

    def score_transfer(self, site: str, table: pd.DataFrame, source: pd.DataFrame) -> BenchmarkRows:
        forecasts = self.comparison.run_transfer(self.learners, table, ForecastTask(horizon=24), {SOURCE_SITE: source})
        self.save_predictions(forecasts, site, "transfer")
        return to_rows(compare_conditions(forecasts, "trained_on"), site=site)

    def score_closing_claims(self, site: str, table: pd.DataFrame) -> BenchmarkRows:
        if count_days(table["temperature"]) < MIN_LONG_SITE_DAYS:
            return []
        task, profile = Task.of(table, "temperature", None), PROFILES["default"]
        forecasts = run_closing_study(task, self.comparison.fold_count, profile, self.run_directory / "folds")
        self.save_predictions(forecasts, site, "closing_claims")
        folds = summarise_folds(forecasts, task, profile).assign(site=site)
        return list(json.loads(folds.convert_dtypes().to_json(orient="records")))  # Counts stay exact as integers.


def run_benchmark(benchmark: Benchmark, site_names: Sequence[str] = ()) -> dict[str, BenchmarkRows]:
    """Return each study's rows. The paper's networks were not designed on the corpus, so they run on all its sites."""
    test_sites = corpus.list_sites("test")
    all_sites = test_sites | corpus.list_sites("training")
    if unknown := [name for name in site_names if name not in all_sites]:
        raise InputError(f"--sites should name some of {', '.join(all_sites)}; got {unknown[0]!r}.")
    if study.BASELINE not in benchmark.models:
        raise InputError(f"--methods should include {study.BASELINE}, the baseline.")
    source = load_site(all_sites[SOURCE_SITE]) if SOURCE_SITE in all_sites else None

    def score_site(site: str) -> dict[str, BenchmarkRows]:
        table = load_site(all_sites[site])
        rows = {"closing_claims": benchmark.score_closing_claims(site, table)}
        if site in test_sites and "temperature" in list_targets(table):
            rows["models"] = benchmark.score_models(site, table)
            rows["covariates"] = benchmark.score_covariates(site, table)
            rows["transfer"] = [] if source is None else benchmark.score_transfer(site, table, source)
        return rows

    sites = map_concurrently(score_site, site_names or all_sites)
    sections = ["models", "covariates", "transfer", "closing_claims"]
    return {section: [row for rows in sites for row in rows.get(section, [])] for section in sections}


def update_readme(path: Path, results: dict[str, Any]) -> None:
    text = path.read_text(encoding="utf-8")
    start, end = text.index(study.README_START) + len(study.README_START), text.index(study.README_END)
    write_atomically(path, (text[:start] + study.render_readme_table(results) + text[end:]).encode())


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", type=parse_names, default=list(study.BENCHMARK_METHODS), metavar="A,B")
    parser.add_argument("--sites", type=parse_names, default=[], metavar="A,B", help="by default all")
    parser.add_argument("--folds", type=int, default=study.BENCHMARK_FOLD_COUNT, metavar="N")
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"by default {OUTPUT_DIRECTORY} for a full run")
    parser.add_argument("--cache", type=Path, default=RUN_DIRECTORY, metavar="DIR", help="for folds and predictions")
    options = parser.parse_args(arguments)
    if corpus.get_corpus_directory() is None:
        sys.exit("Set GREENCAST_CORPUS to the corpus's directory; docs/training.md describes it.")
    differences = [*options.sites, *[options.folds] * (options.folds != study.BENCHMARK_FOLD_COUNT)]
    cache_key = study.compute_leaderboard_key(options.methods, *differences)
    is_published = cache_key == study.compute_leaderboard_key() and not options.out
    try:
        benchmark = Benchmark(options.methods, options.folds, options.cache)
        for model in benchmark.models.values():  # A missing extra would otherwise drop its model from the table.
            model.validate_task(ForecastTask())
        sections = run_benchmark(benchmark, options.sites)
    except InputError as error:
        sys.exit(error.message)
    results = {name: {"fingerprint": cache_key, "rows": rows} for name, rows in sections.items()}
    path = (OUTPUT_DIRECTORY if is_published else options.out or options.cache) / "leaderboard.json"
    write_results(path, {"machine": describe_machine("keras", "lightgbm"), **results})
    stored = json.loads(path.read_text(encoding="utf-8"))
    if is_published:
        update_readme(README_PATH, stored)
    print(study.render_readme_table(stored) if sections["models"] else "", path, sep="")


if __name__ == "__main__":
    main()
