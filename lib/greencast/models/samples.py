"""From readings to the arrays that a model learns from. Only future covariates are read after an origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.evaluation.task import ForecastTask
from greencast.preprocessing.resampling import floor_to_step, resample_observed, resample_steps
from greencast.preprocessing.windows import average_valid, build_windows, compute_seasonal_lags, take_or_nan

MAX_FILL_STEPS = 3  # An input holds its last value over a gap of up to this many steps.
SEASONAL_DAYS = 7
ANOMALY_HALF_LIFE = pd.Timedelta(hours=4)


@dataclass(eq=False)
class Steps:
    """A task's cleaned `readings`, and their statistics per step on one grid. An origin is an index into that grid."""

    task: ForecastTask
    readings: pd.DataFrame

    @classmethod
    def from_table(cls, table: pd.DataFrame, task: ForecastTask, timezone: str | None = "") -> Self:
        """`timezone` is that of a fitted model's training table, which fixes the meaning of the time of day."""
        readings = task.select_columns(table)
        if timezone != "" and (timezone is None) != (readings.index.tz is None):
            raise InputError(
                t"The model was fitted in time zone {timezone}, and this table has {readings.index.tz}. "
                t"Read both with the same {Parameter('timezone')}."
            )
        return cls(task, readings.tz_convert(timezone) if timezone and timezone != str(readings.index.tz) else readings)

    @cached_property
    def means(self) -> pd.DataFrame:
        return resample_steps(self.readings, self.task.step_length)

    @cached_property
    def observed(self) -> pd.DataFrame:
        return resample_observed(self.readings[list(self.task.targets)], self.task.step_length)

    @cached_property
    def filled_means(self) -> pd.DataFrame:
        return self.means.ffill(limit=MAX_FILL_STEPS)

    @cached_property
    def last_readings(self) -> pd.DataFrame:
        return resample_steps(self.readings, self.task.step_length, "last").ffill(limit=MAX_FILL_STEPS)

    @cached_property
    def late_means(self) -> pd.DataFrame:
        """The mean of the readings in the last third of each step."""
        times, step = self.readings.index, self.task.step_length
        is_late = pd.Series(times - floor_to_step(times, step) >= step * 2 / 3, times)
        return resample_steps(self.readings.where(is_late, axis="index"), step)

    def has_inputs(self, target: str) -> np.ndarray:
        """Return, per step, whether `target` has a reading or, for horizon 0, whether any of its covariates has."""
        columns = [target] if self.task.horizon else self.task.list_covariates(target)
        return self.means[columns].notna().to_numpy().any(axis=1)

    def get_labels(self, target: str, origins: np.ndarray) -> np.ndarray:
        """Return (origins, horizons): the observed values of `target`, NaN where there is none."""
        return take_or_nan(self.observed[target].to_numpy(), origins[:, None] + self.task.horizons)

    def take_previous_days(self, values: np.ndarray, origins: np.ndarray, offsets: np.ndarray | int) -> np.ndarray:
        """Return (origins, horizons, SEASONAL_DAYS): `values` at origin + offset, on the days known at each horizon."""
        period = self.task.steps_per_day
        lags = compute_seasonal_lags(self.task.horizons, period)[:, None] + period * np.arange(SEASONAL_DAYS)
        return take_or_nan(values, origins[:, None, None] + np.reshape(offsets, (-1, 1)) - lags)


class Samples(NamedTuple):
    """A model's inputs at some origins, unscaled, with NaN where a value is missing."""

    windows: np.ndarray  # (origins, lookback, features): the history
    horizon_features: np.ndarray  # (origins, horizons, features): what is known of each forecast step
    reference: np.ndarray  # (origins, horizons or 1): the model learns the target minus this
    feature_names: tuple[str, ...] = ()

    def select_rows(self, rows: np.ndarray) -> Samples:
        return Samples(self.windows[rows], self.horizon_features[rows], self.reference[rows], self.feature_names)

    def flatten(self, column: int) -> np.ndarray:
        """Return (origins, features): the window and the features of the horizon at index `column`."""
        return np.hstack([self.windows.reshape(len(self.windows), -1), self.horizon_features[:, column]])


def build_series_table(steps: Steps, target: str) -> pd.DataFrame:
    """Return the step means of `target` and its covariates, for a model that reads whole series.

    The last column is how far the target's last reading in each step lies from its mean, which the default inputs
    have too.
    """
    table = steps.means[_list_inputs(steps.task, target)]
    return table.assign(**{f"{target}: last minus mean": steps.last_readings[target] - steps.means[target]})


def build_paper_windows(steps: Steps, target: str, origins: np.ndarray, lookback: int) -> Samples:
    """Return the IPSO-LSTM paper's inputs: windows of step means, those of `target` first."""
    task = steps.task
    windows = build_windows(steps.filled_means[_list_inputs(task, target)].to_numpy(), origins, lookback)
    future = take_or_nan(steps.filled_means[list(task.future_covariates)].to_numpy(), origins[:, None] + task.horizons)
    return Samples(windows, future, np.zeros((len(origins), 1)))


def build_default_samples(steps: Steps, target: str, origins: np.ndarray, lookback: int) -> Samples:
    """Return the default inputs, which docs/models.md lists."""
    task, names = steps.task, _list_inputs(steps.task, target)
    means, last = steps.filled_means[names].to_numpy(), steps.last_readings[names].to_numpy()
    times = steps.means.index
    day_angles = 2 * np.pi * (times.hour + times.minute / 60).to_numpy() / 24
    channels = [means, np.diff(means, axis=0, prepend=np.nan), last - means, np.sin(day_angles), np.cos(day_angles)]
    future_angles = day_angles[origins, None] + 2 * np.pi * task.horizons * (task.step_length / pd.Timedelta(days=1))
    future = [wave(harmonic * future_angles) for harmonic in (1, 2) for wave in (np.sin, np.cos)]
    reference = np.zeros((len(origins), 1))
    if task.horizon:
        reference, seasonal_terms = _build_seasonal_terms(steps, means[:, 0], last[:, 0], origins)
        future += seasonal_terms
        channels.append(last[:, 0] - steps.late_means[target].to_numpy())
        channels.append(means[:, 0] - _average_previous_days(means[:, 0], task.steps_per_day))
        for name in task.future_covariates:
            values = steps.filled_means[name].to_numpy()
            change = take_or_nan(values, origins[:, None] + task.horizons) - values[origins, None]
            seasonal_change = steps.take_previous_days(values, origins, task.horizons)
            seasonal_change -= steps.take_previous_days(values, origins, 0)
            future += [change, np.diff(change, prepend=0), seasonal_change[..., 0], average_valid(seasonal_change)]
            future.append(np.nancumsum(change, axis=1) / task.horizons)
    return Samples(build_windows(np.column_stack(channels), origins, lookback), np.dstack(future), reference)


def estimate_volatility(steps: Steps, target: str, origins: np.ndarray) -> np.ndarray:
    """Return (origins, horizons): the mean size of unseasonal changes lately, and at each forecast's time of day."""
    if not steps.task.horizon:
        return np.ones((len(origins), 1))
    period = steps.task.steps_per_day
    changes = steps.means[target].diff().to_numpy()
    sizes = np.abs(changes - np.nan_to_num(_average_previous_days(changes, period)))
    seasonal = average_valid(steps.take_previous_days(sizes, origins, steps.task.horizons))
    recent = [_average_recent(sizes, origins, count) for count in (3, period)]
    return average_valid(np.dstack(np.broadcast_arrays(seasonal, seasonal, *recent)))


def _build_seasonal_terms(
    steps: Steps, means: np.ndarray, last: np.ndarray, origins: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the reference forecast, and how far each of its simple alternatives lies from it.

    The reference starts as the last reading plus the change on previous days, and decays to their level.
    """

    def average_days(values: np.ndarray) -> list[np.ndarray]:
        return [average_valid(values[..., :day_count]) for day_count in (1, 3, SEASONAL_DAYS)]

    horizons, latest = steps.task.horizons, last[origins, None]
    previous = steps.take_previous_days(means, origins, horizons)
    levels = average_days(previous - latest[..., None])
    changes_from_last = previous - steps.take_previous_days(last, origins, 0)
    changes = average_days(changes_from_last) + average_days(previous - steps.take_previous_days(means, origins, 0))
    weight = 0.5 ** (horizons * (steps.task.step_length / ANOMALY_HALF_LIFE))
    shift = weight * np.nan_to_num(changes[1:3]).mean(axis=0) + (1 - weight) * np.nan_to_num(levels[1:]).mean(axis=0)
    analogue = _average_similar_days(steps, means, last, origins, changes_from_last)
    amplitudes = [shift * _estimate_amplitude(steps, means, origins, count) for count in (3, 12)]
    return latest + shift, [shift, *amplitudes, *(term - shift for term in [*levels, *changes, analogue])]


def _average_similar_days(
    steps: Steps, means: np.ndarray, last: np.ndarray, origins: np.ndarray, changes: np.ndarray
) -> np.ndarray:
    """Average `changes` (origins, horizons, days), weighting each day by how much it resembled the origin."""
    differences = np.diff(means, prepend=np.nan)
    distances = np.zeros_like(changes)
    for values, lag, weight in [(last, 0, 1), (means, 0, 0.5), (differences, 0, 1), (differences, 1, 0.5)]:
        at_origin = take_or_nan(values, origins - lag)[:, None, None]
        distances += weight * (steps.take_previous_days(values, origins, -lag) - at_origin) ** 2
    weights = 1 / (distances + 0.15 * average_valid(distances)[..., None] + 1e-9) + 0 * changes
    return average_valid(weights * changes) / average_valid(weights)


def _estimate_amplitude(steps: Steps, means: np.ndarray, origins: np.ndarray, count: int) -> np.ndarray:
    """Return (origins, 1): by what share the last `count` changes exceeded those of previous days."""
    changes = np.diff(means, prepend=np.nan)
    seasonal = _average_previous_days(changes, steps.task.steps_per_day)
    excess = _average_recent((changes - seasonal) * seasonal, origins, count)
    power, daily_power = (_average_recent(seasonal**2, origins, size) for size in (count, steps.task.steps_per_day))
    return (excess / (power + 0.3 * daily_power + 1e-9)).clip(-2, 2)


def _average_recent(values: np.ndarray, origins: np.ndarray, count: int) -> np.ndarray:
    return pd.Series(values).rolling(count, min_periods=1).mean().to_numpy()[origins, None]


def _list_inputs(task: ForecastTask, target: str) -> list[str]:
    return [target] * bool(task.horizon) + task.list_covariates(target)


def _average_previous_days(values: np.ndarray, period: int) -> np.ndarray:
    return average_valid(
        take_or_nan(values, np.arange(len(values))[:, None] - period * np.arange(1, SEASONAL_DAYS + 1))
    )
