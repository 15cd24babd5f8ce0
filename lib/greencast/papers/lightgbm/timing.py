"""Training times of the six models on equal rows, in processor seconds on one thread."""

from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.splits import Fold
from greencast.evaluation.task import ForecastTask, clone_model
from greencast.papers.lightgbm.lightgbm_study import Results, backtest_stage, build_validation_folds, run_jobs
from greencast.papers.lightgbm.problems import Stage
from greencast.papers.profiles import Profile
from greencast.search.executors import open_executor

REPEAT_COUNT = 3
MAX_REPEATED_RATIO = 3  # Timing noise cannot change the rank of a fit this many times as long as LightGBM's.


def time_cross_validation(results: Results, stage: Stage, profile: Profile) -> pd.DataFrame:
    """Return the `seconds` of all fits in a cross-validation, per `model` and number of `folds`."""

    def time_job(job: tuple[str, int]) -> float:
        table, folds = build_validation_folds(stage, profile.max_tuning_rows, job[1])
        return _submit_fits(results[stage.name, job[0], "with"].model, table, stage.task, folds)

    jobs = product(dict.fromkeys(label for _, label, _ in results), profile.timed_fold_counts)
    return pd.Series(run_jobs(time_job, jobs, "timing")).rename_axis(["model", "folds"]).reset_index(name="seconds")


def time_full_fits(results: Results, stage: Stage, profile: Profile, cache_directory: Path | None = None) -> pd.Series:
    """Return the `seconds` of one fit on all training rows, by `model` and `features`.

    A model that was tested after a fit on fewer rows is fitted again, so that the times compare.
    """
    max_rows = profile.max_training_rows

    def time_job(job: tuple[str, str]) -> float:
        result = results[stage.name, *job]
        if result.model.max_rows == max_rows:
            return result.fit_seconds
        models = {job[0]: clone_model(result.model, max_rows=max_rows)}
        forecasts = backtest_stage(models, stage, max_rows, cache_directory=cache_directory, record_times=True)
        return float(forecasts["fit_seconds"].iloc[0])

    jobs = dict.fromkeys(key[1:] for key in results)
    return pd.Series(run_jobs(time_job, jobs, "timing"), name="seconds").rename_axis(["model", "features"])


def repeat_full_fits(results: Results, stage: Stage, profile: Profile, first_seconds: pd.Series) -> pd.DataFrame:
    """Return seconds with the features, (REPEAT_COUNT, models).

    A model far slower than LightGBM retains its time from `first_seconds`, which is from `time_full_fits`.
    """
    table = stage.subsample_labels(profile.max_training_rows).table

    def time_job(job: tuple[int, str]) -> float:
        if (seconds := first_seconds[job[1], "with"]) > MAX_REPEATED_RATIO * first_seconds["LightGBM", "with"]:
            return float(seconds)
        model = clone_model(results[stage.name, job[1], "with"].model, max_rows=profile.max_training_rows)
        return _submit_fits(model, table, stage.task, [Fold(stage.test_origins[:1])])

    jobs = product(range(REPEAT_COUNT), first_seconds.index.unique("model"))
    return pd.Series(run_jobs(time_job, jobs, "timing")).unstack()


def _submit_fits(model: Any, table: pd.DataFrame, task: ForecastTask, folds: list[Fold]) -> float:
    with open_executor(None if model.trains_in_worker else 0) as executor:
        return executor.submit(_time_fits, model, table, task, folds).result()


def _time_fits(model: Any, table: pd.DataFrame, task: ForecastTask, folds: list[Fold]) -> float:
    for module in ["lightgbm", "sklearn.cluster", "sklearn.neural_network", "sklearn.svm"]:
        import_module(module)  # Otherwise a new worker's first fit would include the import.
    forecasts = run_backtest({"": model}, table, task, folds=folds, workers=0, progress=None, record_times=True)
    return float(forecasts.groupby("fold")["fit_seconds"].first().sum())
