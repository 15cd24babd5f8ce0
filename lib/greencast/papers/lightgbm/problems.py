"""The LightGBM study's problem: estimate a target from the other sensors at the same time, in several test stages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.datasets.public import IFLYTEK_SENSORS, Competition
from greencast.errors import InputError
from greencast.evaluation.task import MAX_STEP, ForecastTask
from greencast.papers.lightgbm.preparation import correct_pressure
from greencast.preprocessing import cleaning, features
from greencast.preprocessing.resampling import floor_to_step, resample_steps

PAPER_SPLIT = "the paper's split"
MIN_DAYS, MAX_TRAINING_DAYS, MAX_TEST_DAYS, STAGE_COUNT = 12, 40, 10, 3
MIN_STEP, MAX_FILL_TIME = pd.Timedelta("1min"), pd.Timedelta("6h")


class Stage(NamedTuple):
    """A `table` with a row per step of `task` and no missing covariate. Rows before `test_times` are for training."""

    name: str
    table: pd.DataFrame
    task: ForecastTask
    test_times: pd.DatetimeIndex  # As logged, not floored to the step.
    test_days: int

    @property
    def target(self) -> str:
        return self.task.targets[0]

    @property
    def sensors(self) -> list[str]:
        return list(self.task.past_covariates)

    @property
    def feature_step(self) -> pd.Timedelta:
        return max(self.task.step_length, features.HALF_HOUR)

    @property
    def test_origins(self) -> pd.DatetimeIndex:
        return floor_to_step(self.test_times, self.task.step_length)

    def select_labels(self, max_rows: int | None = None) -> pd.Series:
        """Return the training labels, or at most `max_rows` evenly spaced ones."""
        labels = self.table.loc[self.table.index < self.test_origins[0], self.target].dropna()
        return labels.iloc[:: -(-len(labels) // (max_rows or len(labels)))]

    def subsample_labels(self, max_rows: int) -> Stage:
        """Return the stage with NaN for all but `max_rows` training labels. Features still use every row."""
        labels, times = self.table[self.target], self.table.index
        is_retained = times.isin(self.select_labels(max_rows).index) | (times >= self.test_origins[0])
        return self._replace(table=self.table.assign(**{self.target: labels.where(is_retained)}))

    def build_features(self, times: pd.Index, window: str = "matched") -> pd.DataFrame:
        """Return (times, features), as the models build them."""
        return features.build_features(self.table[self.sensors], times, self.feature_step, window)


class Problem(NamedTuple):
    """Each stage selects its own features and hyperparameters. Models learn the target minus any `reference` sensor."""

    stages: list[Stage]
    primary_index: int  # Of the stage that is shown in full.
    reference: str | None
    is_paper_dataset: bool = False

    @property
    def primary(self) -> Stage:
        return self.stages[self.primary_index]


def build_competition_problem(competition: Competition) -> Problem:
    """Return the paper's split, two stages within its training days, and one within the second round."""

    def build_stage(name: str, table: pd.DataFrame, start: pd.Timestamp, test_days: int, stride: int) -> Stage:
        sensors = correct_pressure(table[IFLYTEK_SENSORS], table.loc[table.index < start, IFLYTEK_SENSORS])
        return _build_stage(name, sensors, table["temperature"], MIN_STEP, table[start:].index[::stride], test_days)

    train, test, second_round = competition
    day_6, day_11 = (train.index[0] + pd.Timedelta(days=days) for days in (5, 10))
    stages = [
        build_stage("days 6-10", train[:day_11], day_6, 5, 30),
        build_stage("days 11-20", train, day_11, 10, 30),
        build_stage(PAPER_SPLIT, pd.concat([train, test]), test.index[0], 10, 1),
        build_stage("round 2", second_round, second_round.index[0] + pd.Timedelta(days=5), 5, 30),
    ]
    return Problem(stages, 2, "outside_temperature", is_paper_dataset=True)


def build_table_problem(table: pd.DataFrame, target: str, covariates: Sequence[str]) -> Problem:
    """Return three stages that end with `table`. Without `covariates`, the input is the target's own earlier value."""
    cleaned = cleaning.clean_table(table.filter(dict.fromkeys([target, *covariates, "temperature", "humidity"])))
    labels = cleaned[target].dropna()
    step = max(cleaning.infer_sampling_interval(labels.index).round("min"), MIN_STEP)
    if step > MAX_STEP:
        raise InputError(f"{target} has a reading every {step}; the studies need one at least every 6 hours.")
    feature_step = max(step, features.HALF_HOUR)
    sensors = _fill_forward(cleaned[[name for name in covariates if name != target]], max(MAX_FILL_TIME, 2 * step))
    reference = f"outside_{target}" if f"outside_{target}" in sensors else None
    if sensors.columns.empty:
        reference = f"earlier_{target}"
        earlier = features.get_lagged_values(labels.to_frame(), labels.index, feature_step)
        sensors = pd.DataFrame(earlier, labels.index, [reference]).dropna()
    times = labels.index.intersection(sensors.index)
    samples, per_day = select_first_per_step(times, feature_step), round(pd.Timedelta(days=1) / feature_step)
    if (days := len(samples) // per_day) < MIN_DAYS:
        raise InputError(f"{target} has {days} days beside its inputs; the studies need {MIN_DAYS}.")
    test_days, stages = min(days // (2 * STAGE_COUNT), MAX_TEST_DAYS), []
    for index in range(STAGE_COUNT):
        first = len(samples) - (STAGE_COUNT - index) * test_days * per_day
        test_times = samples[first : first + test_days * per_day]
        rows = times[(times >= samples[max(first - MAX_TRAINING_DAYS * per_day, 0)]) & (times <= test_times[-1])]
        stages.append(_build_stage(f"stage {index + 1}", sensors.loc[rows], labels[rows], step, test_times, test_days))
    return Problem(stages, STAGE_COUNT - 1, reference)


def select_first_per_step(times: pd.DatetimeIndex, step: pd.Timedelta) -> pd.DatetimeIndex:
    """Return the first of `times` in each `step`."""
    return times[~floor_to_step(times, step).duplicated()] if len(times) else times


def _build_stage(
    name: str, sensors: pd.DataFrame, labels: pd.Series, step: pd.Timedelta, test_times: pd.DatetimeIndex, days: int
) -> Stage:
    task = ForecastTask([str(labels.name)], 0, f"{step // MIN_STEP}min", past_covariates=list(sensors), clean=False)
    table = resample_steps(pd.concat([sensors, labels], axis="columns", sort=False), step).dropna(how="all")
    return Stage(name, table, task, select_first_per_step(test_times, step), days)


def _fill_forward(table: pd.DataFrame, max_age: pd.Timedelta) -> pd.DataFrame:
    """Rows in which a sensor's last reading is older than `max_age` are dropped."""
    seconds = cleaning.to_epoch_seconds(table.index)[:, None]
    last_seconds = np.maximum.accumulate(np.where(table.notna(), seconds, -np.inf))
    return table.ffill()[(seconds - last_seconds <= max_age.total_seconds()).all(axis=1)]
