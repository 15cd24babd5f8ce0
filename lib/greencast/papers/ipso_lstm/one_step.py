"""The IPSO-LSTM paper's task: one series' last day of hourly values in, the next hour out.

Days are counted in origins that can be scored, so a gap shortens neither a fold nor its training period.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from greencast.errors import InputError
from greencast.evaluation.splits import Fold, find_scorable_origins, split_holdout, split_rolling_origin
from greencast.evaluation.task import MAX_STEP, ForecastTask
from greencast.preprocessing.cleaning import HOUR, infer_sampling_interval
from greencast.preprocessing.resampling import resample_observed

TEST_DAYS, DAYS, MIN_STUDY_DAYS = 6, 90, 12


@dataclass(frozen=True, eq=False)
class Task:
    """A series as a study runs it: cleaned readings, what is forecast, and the test folds, earliest first."""

    table: pd.DataFrame
    forecast_task: ForecastTask
    origins: pd.DatetimeIndex  # All that can be scored, from the end of the table's first day.
    folds: Sequence[Fold] = ()

    @classmethod
    def of(cls, table: pd.DataFrame, target: str, days: int | None = DAYS, inputs: Sequence[str] = ()) -> Self:
        """Return the paper's split: the last `days` (None for all), of which six are tested.

        `inputs` are past covariates. A logger that is read less often than hourly is forecast one reading ahead.
        """
        task = ForecastTask([target], past_covariates=[name for name in inputs if name != target])
        readings = task.select_columns(table)
        step = max(infer_sampling_interval(readings[target].dropna().index).round("h"), HOUR)
        if step > MAX_STEP:
            raise InputError(f"{target} is read every {step / HOUR:.0f} hours; the studies need 6 or fewer.")
        task = replace(task, step=f"{step // HOUR}h", clean=False)
        origins = find_scorable_origins(readings, task)[task.steps_per_day - 1 :]
        if (day_count := len(origins) // task.steps_per_day) < MIN_STUDY_DAYS:
            raise InputError(f"{target} has {day_count} days after its first; the studies need {MIN_STUDY_DAYS}.")
        if (unique_count := readings[target].nunique()) < 3:
            raise InputError(f"target={target!r} has {unique_count} distinct values; at least 3 are required.")
        return cls(readings, task, origins, [Fold(origins[-TEST_DAYS * task.steps_per_day :])]).limit_days(days)

    @property
    def target(self) -> str:
        return self.forecast_task.targets[0]

    @property
    def days(self) -> int:
        """The days that the first fold spans, with its training period."""
        return (len(self.training_origins) + len(self.folds[0].origins)) // self.forecast_task.steps_per_day

    @property
    def training_origins(self) -> pd.DatetimeIndex:
        """Those of the first fold."""
        fold = self.folds[0]
        start = fold.train_start + self._window_span if fold.train_start else self.origins[0]
        return self.origins[(self.origins >= start) & (self.origins < fold.origins[0])]

    @property
    def validation_fold(self) -> Fold:
        """What a search is scored on: the six days before the first fold, or a fifth of its training period."""
        fold = split_holdout(self.training_origins, TEST_DAYS * self.forecast_task.steps_per_day)
        return fold._replace(train_start=self.folds[0].train_start)

    @property
    def history(self) -> pd.Series:
        """The values that the first fold is trained on."""
        return self._get_labels(self.training_origins)

    @property
    def test(self) -> pd.Series:
        """The values that the first fold is tested on."""
        return self._get_labels(self.folds[0].origins)

    @property
    def _window_span(self) -> pd.Timedelta:
        return (self.forecast_task.steps_per_day - 1) * self.forecast_task.step_length

    def split_folds(self, fold_count: int, days: int | None = DAYS) -> Self:
        """Return the task with up to `fold_count` test folds in its later half, each spanning `days`."""
        folds = split_rolling_origin(self.origins, self.forecast_task.steps_per_day, fold_count, TEST_DAYS, 0.5)
        return replace(self, folds=folds).limit_days(days)

    def limit_days(self, days: int | None) -> Self:
        """Return the task with each fold spanning at most `days`. As in the paper, they include its test days."""
        if not days:
            return self
        folds = []
        for fold in self.folds:
            first = self.origins[self.origins <= fold.origins[-1]][-days * self.forecast_task.steps_per_day :][0]
            folds.append(fold._replace(train_start=first - self._window_span))
        return replace(self, table=self.table[folds[0].train_start :], folds=folds)

    def _get_labels(self, origins: pd.DatetimeIndex) -> pd.Series:
        step = self.forecast_task.step_length
        return resample_observed(self.table[[self.target]], step)[self.target][origins + step]
