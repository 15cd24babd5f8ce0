"""The IPSO-LSTM paper's cleaning, and its comparison with the default."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.evaluation.splits import Fold
from greencast.models.samples import MAX_FILL_STEPS
from greencast.papers.ipso_lstm.lstm_study import Case, Cases, LstmStudy, Models
from greencast.papers.ipso_lstm.one_step import Task
from greencast.preprocessing.cleaning import FAULT_REASONS, clean_table
from greencast.preprocessing.resampling import resample_steps
from greencast.search.executors import map_concurrently
from greencast.simulation.sample import inject_faults

FAULT_SIZES = {"temperature": 15.0, "humidity": 50.0}


def find_outliers(series: pd.Series, reference: pd.Series) -> pd.Series:
    """Return which values lie below Q1 − 1.5 IQR or above Q3 + 1.5 IQR of the `reference` readings."""
    first, third = reference.quantile([0.25, 0.75])
    return (series < first - 1.5 * (third - first)) | (series > third + 1.5 * (third - first))


def fill_with_mean(series: pd.Series, reference: pd.Series | None = None) -> pd.Series:
    """Replace outliers and gaps by the mean. The fences and the mean are those of `reference`, by default `series`."""
    reference = series if reference is None else reference
    return series.mask(find_outliers(series, reference)).fillna(reference[~find_outliers(reference, reference)].mean())


def apply_paper_cleaning(task: Task, raw: pd.Series) -> Task:
    """Return a task of one fold on `raw` readings cleaned as in the paper, with the training period's statistics.

    As in the paper, filled steps are trained on, up to a day of them. A replaced test step is not scored.
    """
    (fold,), forecast_task = task.folds, replace(task.forecast_task, past_covariates=())
    steps = resample_steps(raw.to_frame(), forecast_task.step_length)[raw.name][fold.train_start :]
    training = steps[: fold.origins[0]]
    cleaned = fill_with_mean(steps, training).where(steps.ffill(limit=forecast_task.steps_per_day).notna())
    is_replaced = find_outliers(steps, training)[fold.origins + forecast_task.step_length].to_numpy()
    fold = fold._replace(origins=fold.origins[~is_replaced], train_end=task.test.index[0])
    return Task(cleaned.to_frame(), forecast_task, task.origins, [fold] if len(fold.origins) else [])


def backtest_paper_cleaning(
    study: LstmStudy, cases: Cases, raw: dict[str, pd.DataFrame], models: Models
) -> pd.DataFrame:
    """Return the forecast table of `models` on every other fold, with the `raw` houses cleaned as in the paper."""

    def backtest_fold(job: tuple[Case, int, Fold]) -> pd.DataFrame | None:
        case, number, fold = job
        task = apply_paper_cleaning(replace(cases[case], folds=[fold]), raw[case.house][case.target])
        return study.run_backtests({case: task}, {case: models[case]}, number) if task.folds else None

    jobs = [(case, *fold) for case in cases for fold in enumerate(cases[case].folds[::-2][::-1], start=1)]
    return pd.concat(map_concurrently(backtest_fold, jobs))


METHODS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "IQR and mean fill": fill_with_mean,
    "forward fill": pd.Series.ffill,
    "greencast": lambda series: clean_table(series.to_frame())[series.name],
}


class FaultySeries(NamedTuple):
    truth: pd.Series
    faulty: pd.Series
    fault_kinds: pd.Series


def add_faults(series: pd.Series, seed: int = 0) -> FaultySeries:
    """Inject faults only where there is a reading, so that a gap never counts as a detected fault."""
    readings = series.dropna()
    size = FAULT_SIZES.get(str(series.name), 5 * readings.std())
    return FaultySeries(readings, *inject_faults(readings, size, np.random.default_rng(seed), "5D"))


def score_on_faults(series: FaultySeries) -> pd.DataFrame:
    """Return, per method, the share of each kind of fault that it removes and the error left in the hourly values."""
    truth, faulty, fault_kinds = series
    rows = {}
    for name, method in METHODS.items():
        cleaned = method(faulty)
        recall = (cleaned != faulty).groupby(fault_kinds).mean().reindex(["spike", "error code", "stuck"])
        hourly = cleaned.resample("h").mean().ffill(limit=MAX_FILL_STEPS)
        rmse = ((hourly - truth.resample("h").mean()) ** 2).mean() ** 0.5
        rows[name] = {**recall.add_suffix(" caught"), "hourly RMSE": rmse, "hours left empty": hourly.isna().sum()}
    return pd.DataFrame(rows).T.rename_axis("recipe")


def score_on_plausible_readings(raw: pd.Series, faults: pd.Series) -> pd.DataFrame:
    """Return, per method, how many plausible readings of uncleaned `raw` it changes, and the extremes that it keeps.

    `faults` holds the default cleaning's codes for `raw`. A reading is plausible unless it is impossible or part of an
    outage, so whatever the default takes for a spike or a stuck sensor counts against it.
    """
    reasons = faults.map(FAULT_REASONS.__getitem__)
    plausible = raw[reasons.isin(["", "spike", "stuck sensor"])].dropna()
    rows = {}
    for name, method in (METHODS | {"greencast": lambda series: series.mask(faults > 0)}).items():
        unchanged = plausible[method(raw)[plausible.index] == plausible]
        changed_count = len(plausible) - len(unchanged)
        rows[name] = {
            "readings changed": changed_count,
            "lowest kept": unchanged.min(),
            "highest kept": unchanged.max(),
        }
    return pd.DataFrame(rows).T.rename_axis("recipe")
