"""Folds that respect time: rolling-origin folds for tests, and blocked folds for cross-validation."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter, require_extra
from greencast.evaluation.task import ForecastTask
from greencast.preprocessing.resampling import resample_observed

MIN_DAYS, MIN_TEST_DAYS, MAX_HOLDOUT_DAYS = 4, 2, 28
SPREAD_TRAINING_DAYS = 28  # Before the first of spread folds, or a third of a shorter record.


class Fold(NamedTuple):
    """Origins to forecast from, and the rows to train on: [train_start, train_end).

    Training starts with the table and ends before the first forecast step, unless stated. A `seed` replaces the
    model's own in this fold.
    """

    origins: pd.DatetimeIndex
    train_start: pd.Timestamp | None = None
    train_end: pd.Timestamp | None = None
    seed: int | None = None

    def select_training_rows(self, table: pd.DataFrame, task: ForecastTask) -> pd.DataFrame:
        """Return the training rows of `table`. Targets within the forecast steps are never among them."""
        start = self.origins[0] + task.horizons[0] * task.step_length
        end = self.origins[-1] + (task.horizon + 1) * task.step_length
        rows = table[table.index < (self.train_end or start)].loc[self.train_start :]
        is_tested = (rows.index >= start) & (rows.index < end)
        return rows.assign(**{target: rows[target].mask(is_tested) for target in task.targets})

    def select_known_rows(self, table: pd.DataFrame, task: ForecastTask) -> pd.DataFrame:
        """Return what is known at the last origin: the readings up to it, and the future covariates after it."""
        end = self.origins[-1] + task.step_length
        rows = table[table.index < end + bool(task.future_covariates) * task.horizon * task.step_length]
        unknown = rows.columns.difference(task.future_covariates)
        return rows.assign(**{name: rows[name].mask(rows.index >= end) for name in unknown if isinstance(name, str)})


def find_scorable_origins(table: pd.DataFrame, task: ForecastTask) -> pd.DatetimeIndex:
    """Return the origins at which a target has a reading, and one in the first forecast step."""
    is_observed = resample_observed(task.select_columns(table)[list(task.targets)], task.step_length).notna()
    is_scorable = is_observed & is_observed.shift(-task.horizons[0], fill_value=False)
    return pd.DatetimeIndex(is_observed.index[is_scorable.any(axis="columns")])


def split_rolling_origin(
    origins: pd.DatetimeIndex, steps_per_day: int, fold_count: int, test_days: int, min_train_share: float = 1 / 3
) -> list[Fold]:
    """Split off `fold_count` consecutive folds of `test_days` each, which end with the last of `origins`.

    Days are counted in origins, so a gap shortens no fold. To leave `min_train_share` of the days before the first
    fold, the folds shrink to two days, and then become fewer.
    """
    with require_extra("train", "Splitting folds"):
        from sklearn.model_selection import TimeSeriesSplit

    for parameter, count in [
        (Parameter("fold_count", flag="--folds"), fold_count),
        (Parameter("test_days"), test_days),
    ]:
        if not isinstance(count, Integral) or count < 1:
            raise InputError(t"{parameter} should be a whole number from 1; got {count!r}.")
    if (days := len(origins) // steps_per_day) < MIN_DAYS:
        raise InputError(f"The table has {days} days of readings at this step; a backtest needs {MIN_DAYS}.")
    available_days = int(days * (1 - min_train_share) + 1e-9)
    test_days = min(max(available_days // fold_count, MIN_TEST_DAYS), test_days)
    fold_count, test_size = min(fold_count, available_days // test_days), test_days * steps_per_day
    if fold_count == 1:  # TimeSeriesSplit makes at least two.
        return [Fold(origins[-test_size:])]
    return [Fold(origins[test]) for _, test in TimeSeriesSplit(fold_count, test_size=test_size).split(origins)]


def split_test_folds(
    table: pd.DataFrame, task: ForecastTask, fold_count: int, test_days: int, spread: bool = False
) -> list[Fold]:
    """Return the rolling-origin folds of `table`. With `spread`, the same number and length are evenly spaced."""
    origins = find_scorable_origins(table, task)
    folds = split_rolling_origin(origins, task.steps_per_day, fold_count, test_days)
    if not spread or len(folds) == 1:
        return folds
    size = len(folds[0].origins)
    first_start = min(SPREAD_TRAINING_DAYS * task.steps_per_day, len(origins) // 3)
    starts = np.linspace(first_start, len(origins) - size, len(folds)).round().astype(int)
    return [Fold(origins[start : start + size]) for start in starts]


def split_holdout(origins: pd.DatetimeIndex, max_size: int) -> Fold:
    """Hold out the last fifth of `origins`, or the last `max_size` if that is less."""
    if len(origins) < 10:
        raise InputError(f"The table has only {len(origins)} usable steps, too few to hold any out for validation.")
    return Fold(origins[-min(len(origins) // 5, max_size) :])


def split_blocked(origins: pd.DatetimeIndex, fold_count: int) -> list[Fold]:
    """Split `origins` into consecutive validation folds, each of which trains on the rows before and after it."""
    with require_extra("train", "Splitting folds"):
        from sklearn.model_selection import KFold

    train_end = origins[-1] + np.diff(origins.to_numpy()).max()
    return [Fold(origins[test], train_end=train_end) for _, test in KFold(fold_count).split(origins)]
