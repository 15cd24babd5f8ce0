"""A table of readings as arrays of hourly statistics."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.preprocessing.cleaning import HOUR, floor_to_hour, is_step_complete, to_epoch_seconds
from greencast.preprocessing.windows import take_or_nan
from greencast.schema import list_variables

TARGETS, WEATHER, SETPOINTS = map(list_variables, ("target", "weather", "setpoint"))
COVARIATES = WEATHER + SETPOINTS  # Those whose future values can be known.
SENSORS = TARGETS + COVARIATES
MEAN, LOW, HIGH, LAST, LATE = range(5)  # Statistics of an hour's readings; LATE is the mean of its last 20 minutes.
MAX_HORIZON_HOURS = 72
MIN_CONTEXT_HOURS = 24
MAX_WEATHER_STEP_HOURS = 6


class HourlyData(NamedTuple):
    """A house's readings up to its last complete hour, with NaN where there is none."""

    times: pd.DatetimeIndex  # These hours, and MAX_HORIZON_HOURS more.
    values: np.ndarray  # (hours, SENSORS, statistics)
    partial_hour: np.ndarray  # (TARGETS, statistics) of the next hour, with its elapsed fraction as LATE.

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> HourlyData:
        start = floor_to_hour(table.index[0])
        seconds = compute_elapsed_seconds(table.index, start)
        columns = dict(zip(table.columns.tolist(), table.to_numpy(float).T, strict=True))
        readings = np.array([columns.get(name, np.full(len(table), np.nan)) for name in SENSORS]).T
        hour_count = int(seconds[-1] // 3600)
        hour_count += is_step_complete(table, start + (hour_count + 1) * HOUR)
        if not hour_count:
            raise InputError("The readings do not cover one complete hour.")
        is_partial = seconds >= 3600 * hour_count
        return cls(
            pd.date_range(start, periods=hour_count + MAX_HORIZON_HOURS, freq="h"),
            aggregate_hourly(seconds, readings, hour_count + 1)[:-1],
            aggregate_partial_hour(seconds[is_partial] % 3600, readings[is_partial, : len(TARGETS)], 1)[0],
        )

    def get_series(self, name: str, statistic: int = MEAN) -> np.ndarray:
        return self.values[:, SENSORS.index(name), statistic]

    def get_targets(self, indices: np.ndarray) -> np.ndarray:
        """Return (*indices.shape, TARGETS, statistics), with NaN for hours outside the readings."""
        return take_or_nan(self.values[:, : len(TARGETS)], indices)

    def align_covariates(self, weather: pd.DataFrame | None, setpoints: pd.DataFrame | None) -> np.ndarray:
        """Return (times, COVARIATES). Weather steps of up to six hours are interpolated, and setpoints are held."""
        covariates = np.full((len(self.times), len(COVARIATES)), np.nan, np.float32)
        if weather is not None:
            margin = MAX_WEATHER_STEP_HOURS
            seconds = self._compute_offsets(weather, "weather") + 3600 * margin
            hour_count = len(self.times) + 2 * margin
            mask = (seconds >= 0) & (seconds < 3600 * hour_count)
            hourly = aggregate_hourly(seconds[mask], weather.reindex(columns=WEATHER).to_numpy(float)[mask], hour_count)
            covariates[:, : len(WEATHER)] = _interpolate_gaps(hourly[..., MEAN])[margin:-margin]
        if setpoints is not None:
            grid = np.arange(0, 3600 * len(self.times), 300)
            rows = np.searchsorted(self._compute_offsets(setpoints, "setpoints"), grid, side="right") - 1
            active = take_or_nan(setpoints.reindex(columns=SETPOINTS).ffill().to_numpy(float), rows)
            covariates[:, len(WEATHER) :] = aggregate_hourly(grid, active, len(self.times))[..., MEAN]
        return covariates

    def fill_covariates(self, covariates: np.ndarray) -> HourlyData:
        """Return a copy whose missing covariates come from the past rows of a result of `align_covariates`."""
        values = self.values.copy()
        measured = values[:, len(TARGETS) :, MEAN]
        np.copyto(measured, covariates[: len(values)], where=np.isnan(measured))
        return self._replace(values=values)

    def find_origins(self, target: str) -> np.ndarray:
        """Return the indices of the hours at which `target` has enough history for a forecast."""
        return np.flatnonzero(has_enough_history(self.get_series(target)))

    def _compute_offsets(self, table: pd.DataFrame, name: str) -> np.ndarray:
        if (table.index.tz is None) != (self.times.tz is None):
            raise InputError(
                t"One of the {name} and the logger file states a UTC offset and the other does not. "
                t"Name the greenhouse's time zone with {Parameter('timezone')}."
            )
        return compute_elapsed_seconds(table.index, self.times[0])


def pad_to_origins(table: pd.DataFrame, origins: pd.DatetimeIndex) -> pd.DataFrame:
    """Append an empty row if necessary, so that the last origin counts as a complete hour even within a gap."""
    end = origins[-1:] + HOUR
    return table if table.index[-1] >= end[0] else pd.concat([table, table.reindex(end)])


def aggregate_hourly(seconds: np.ndarray, readings: np.ndarray, count: int, dtype: type = np.float32) -> np.ndarray:
    """Return (count, columns, statistics) of (rows, columns) `readings` at sorted `seconds` from an hour's start."""
    result: np.ndarray = np.full((count, readings.shape[1], 5), np.nan, dtype)
    hours = seconds // 3600
    is_after_minute_40 = seconds % 3600 >= 40 * 60
    for column, values in enumerate(readings.T):
        mask = ~np.isnan(values)
        if not mask.any():
            continue
        values, hour, is_late = (array[mask] for array in (values, hours, is_after_minute_40))
        first = np.flatnonzero(np.concatenate([[True], hour[1:] != hour[:-1]]))
        last = np.append(first[1:], len(hour)) - 1
        is_late[last] = True
        statistics = [
            np.add.reduceat(values, first) / (last - first + 1),
            np.minimum.reduceat(values, first),
            np.maximum.reduceat(values, first),
            values[last],
            np.add.reduceat(values * is_late, first) / np.add.reduceat(is_late, first, dtype=float),
        ]
        result[hour[first], column] = np.transpose(statistics)
    return result


def aggregate_partial_hour(seconds: np.ndarray, readings: np.ndarray, count: int) -> np.ndarray:
    """As `aggregate_hourly`, with the fraction of the hour that had elapsed at the last reading as LATE."""
    result = aggregate_hourly(seconds, readings, count, float)
    elapsed = np.where(np.isnan(readings), np.nan, seconds[:, None] % 3600 / 3600)
    result[..., LATE] = aggregate_hourly(seconds, elapsed, count)[..., LAST]
    return result


def has_enough_history(hourly: np.ndarray) -> np.ndarray:
    """Return which hours (axis 0) have a value in the last day, and MIN_CONTEXT_HOURS in the last three weeks."""
    total = np.cumsum(~np.isnan(hourly), axis=0)
    last_day, last_weeks = np.stack([total, total])
    last_day[24:] -= total[:-24]
    last_weeks[24 * 21 :] -= total[: -24 * 21]
    return (last_day > 0) & (last_weeks >= MIN_CONTEXT_HOURS)


def compute_elapsed_seconds(times: pd.Index, start: pd.Timestamp) -> np.ndarray:
    return to_epoch_seconds(times) - int(start.timestamp())


def _interpolate_gaps(hourly: np.ndarray) -> np.ndarray:
    rows = np.arange(len(hourly))
    for column in hourly.T:
        if len(observed := np.flatnonzero(~np.isnan(column))) > 1:
            mask = np.r_[np.inf, np.diff(observed), np.inf][np.searchsorted(observed, rows)] <= MAX_WEATHER_STEP_HOURS
            column[mask] = np.interp(rows[mask], observed, column[observed])
    return hourly
