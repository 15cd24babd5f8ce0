"""Sensor fault detection and hourly resampling.

Detection is causal: appending readings changes no earlier decision. Faults become NaN and nothing is imputed.
"""

import numpy as np
import pandas as pd

from greencast.preprocessing import constant_runs
from greencast.preprocessing.spikes import MAX_STEP, detect_spikes
from greencast.schema import DEFAULT_BOUNDS, find_variable

HOUR = pd.Timedelta(hours=1)
ERROR_CODES = [-9999, -999, -999.9, -99.9, 6999, 7999, 9999, 999.9, 65535]
# The lower ends of common sensors' scales, in °C, which they read when disconnected. Air reaches them only gradually.
RANGE_LIMITS = [-40, -45, -46.85, -50]
MAX_STEP_TO_ZERO = 4.0  # °C
FAULT_REASONS = ["", "outage written as zeros", "impossible value", "edge of an outage", "spike", "stuck sensor"]
_OUTAGE, _IMPOSSIBLE, _EDGE, _SPIKE, _STUCK = range(1, 6)


def clean_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with faulty readings set to NaN."""
    return mask_faults(table, detect_faults(table))


def mask_faults(table: pd.DataFrame, faults: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with NaN where `faults` is non-zero, and with humidity clipped to 100%."""
    values = np.where(faults.to_numpy().T > 0, np.nan, table.to_numpy(float).T)
    for column, name in zip(values, table.columns.tolist(), strict=True):
        if name in ("humidity", "outside_humidity"):
            np.minimum(column, 100, out=column)
    return pd.DataFrame(values.T, table.index, table.columns, copy=False)


def detect_faults(table: pd.DataFrame, zero: float = 0.0) -> pd.DataFrame:
    """Return each reading's index into FAULT_REASONS, 0 if it is valid. `zero` is the logger's zero, in °C."""
    names = table.columns.tolist()
    values = table.to_numpy(float)
    faults = np.asfortranarray(is_out_of_bounds(values, names) * np.int8(_IMPOSSIBLE))
    is_large = np.abs(values) > 99.8
    faults[is_large] |= np.isin(values[is_large], ERROR_CODES) * np.int8(_IMPOSSIBLE)
    inside = {name: names.index(name) for name in MAX_STEP if name in names}
    if "temperature" in inside:
        columns = list(inside.values())
        faults[_find_range_limits(values[:, columns[0]]), columns[0]] = _IMPOSSIBLE
        is_outage = _detect_outages(values[:, columns], faults[:, columns[0]], zero)
        faults[is_outage] = np.where(np.isin(values[is_outage], [0, zero]), _OUTAGE, faults[is_outage])
        masked = np.where(faults[:, columns], np.nan, values[:, columns])
        edges = np.ix_(_find_outage_edges(masked, is_outage, zero), columns)
        faults[edges] = np.where(np.isnan(values[edges]), 0, _EDGE)
    seconds = to_epoch_seconds(table.index)
    readings = {name: np.where(faults[:, column], np.nan, values[:, column]) for name, column in inside.items()}
    temperature = None
    for name, column in inside.items():
        rows = np.flatnonzero(~np.isnan(readings[name]))
        series = seconds[rows], readings[name][rows]
        humidity = readings["humidity"][rows] if name == "temperature" and "humidity" in readings else None
        faults[rows[detect_spikes(*series, MAX_STEP[name], humidity)], column] = _SPIKE
        is_stuck = constant_runs.detect_stuck_sensor(*series, None if temperature is None else temperature[rows])
        faults[rows[is_stuck], column] = _STUCK
        temperature = np.where(faults[:, column], np.nan, values[:, column])
    if len(inside) == 2:
        rows = np.flatnonzero(~np.isnan(readings["temperature"] + readings["humidity"]))
        is_frozen = constant_runs.detect_frozen_logger(seconds[rows], *(series[rows] for series in readings.values()))
        # A few equal rows of an hourly log raise a sensor alert, but only `detect_stuck_sensor` removes them.
        rows = rows[is_frozen]
        faults[np.ix_(rows[seconds[rows] - seconds[rows - 1] <= 1800], list(inside.values()))] = _STUCK
    return pd.DataFrame(faults, table.index, table.columns, copy=False)


def is_out_of_bounds(values: np.ndarray, columns: list[str]) -> np.ndarray:
    """Compare `values`, of shape (..., len(columns)), with the schema's bounds. Capitalised columns are unbounded."""
    bounds = [variable.bounds if variable else DEFAULT_BOUNDS for variable in map(find_variable, columns)]
    low, high = np.where([name[:1].islower() for name in columns], np.transpose(bounds), [[-np.inf], [np.inf]])
    return (values < low) | (values > high)


def infer_sampling_interval(times: pd.Index) -> pd.Timedelta:
    """Return the median interval between `times`, or one hour if there are fewer than two."""
    return pd.Timedelta(np.median(np.diff(times.asi8)), times.unit) if len(times) > 1 else HOUR


def to_epoch_seconds(times: pd.Index) -> np.ndarray:
    """Return whole seconds since 1970, in UTC if `times` are timezone-aware."""
    return times.asi8 // {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[times.unit]


def floor_to_hour(time: pd.Timestamp) -> pd.Timestamp:
    """Return the start of the hour. Unlike `Timestamp.floor`, this works in the hour that daylight saving repeats."""
    return time - pd.Timedelta(minutes=time.minute, seconds=time.second, microseconds=time.microsecond)


def resample_hourly(table: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of the readings in [t, t + 1 h), labelled t, up to the last complete hour."""
    hourly = table.resample("h", origin=floor_to_hour(table.index[0])).mean()
    return hourly if is_step_complete(table, hourly.index[-1] + HOUR) else hourly.iloc[:-1]


def is_step_complete(table: pd.DataFrame, end: pd.Timestamp) -> bool:
    """Return whether `table` extends to within one sampling interval of `end`, by its last 25 temperatures."""
    column = table["temperature"] if "temperature" in table else table.iloc[:, 0]
    times = table.index[np.flatnonzero(~np.isnan(column.to_numpy(float)))[-25:]]
    return bool(table.index[-1] + infer_sampling_interval(times) >= end)


def _find_range_limits(temperature: np.ndarray) -> np.ndarray:
    """Return the rows that equal one of RANGE_LIMITS, unless the last other reading was within a step of it."""
    rows = np.flatnonzero(temperature < max(RANGE_LIMITS) + 0.06)
    rows = rows[(np.abs(temperature[rows, None] - RANGE_LIMITS) < 0.06).any(axis=1)]
    if not len(rows):
        return rows
    others = pd.Series(temperature, copy=True)
    others.iloc[rows] = np.nan
    return rows[~(np.abs(others.ffill().to_numpy()[rows] - temperature[rows]) <= MAX_STEP["temperature"])]


def _detect_outages(inside: np.ndarray, temperature_faults: np.ndarray, zero: float) -> np.ndarray:
    """Flag zero temperatures with zero humidity, or with no humidity unless the last reading was near zero.

    A coarse sensor reads exactly zero throughout a frost, so for it any step that is no spike counts as near.
    Zeros that start the table are compared with the first reading after them.
    """
    temperature = inside[:, 0]
    if not (is_zero := np.abs(temperature - zero) < 1e-6).any():
        return is_zero
    humidity = inside[:, 1] if inside.shape[1] > 1 else np.full(len(inside), np.nan)
    is_outage = is_zero & ((humidity == 0) | np.isnan(humidity))
    rows = np.flatnonzero(is_zero & np.isnan(humidity))
    others = np.flatnonzero(~is_zero & ~np.isnan(temperature) & (temperature_faults == 0))
    if len(rows) and len(others):
        previous = np.maximum(others.searchsorted(rows) - 1, 0)
        steps = np.abs(temperature[others[previous]] - zero)
        is_real = steps <= MAX_STEP_TO_ZERO
        for index in np.unique(previous[~is_real & (steps <= MAX_STEP["temperature"])]):
            history = temperature[others[max(index - 200, 0) : index + 1]]
            is_real[previous == index] = constant_runs.estimate_resolution(history) > constant_runs.COARSE_RESOLUTION
        is_outage[rows[is_real]] = False
    return is_outage


def _find_outage_edges(inside: np.ndarray, is_outage: np.ndarray, zero: float) -> np.ndarray:
    """Return the rows that average readings with an outage's zeros.

    Before an outage, both sensors fall by the same ratio. After one, both are far below their earlier values.
    """
    rows = np.flatnonzero(~np.isnan(inside[:, 0]))
    if len(rows) < 4:
        return rows[:0]
    values = inside[rows] - [zero, 0][: inside.shape[1]]
    follows_outage = np.diff(np.cumsum(is_outage)[rows], prepend=0) > 0
    candidates = np.flatnonzero(follows_outage | (values[:, 0] < 0.85 * np.roll(values[:, 0], 1)))
    reference = _compute_trailing_median(values, candidates)
    reference[candidates == 0] = values[1]  # A table that starts with an outage has no earlier reading.
    ratios = values[candidates] / np.where(reference > 8, reference, np.nan)
    has_humidity = inside.shape[1] == 2
    is_low = (ratios < (0.85 if has_humidity else 0.65)).all(axis=1)
    is_proportional = has_humidity & (np.ptp(ratios, axis=1) < 0.03) & (ratios[:, 0] < 0.75) & (candidates > 0)
    return rows[candidates[is_low & (follows_outage[candidates] | is_proportional)]]


def _compute_trailing_median(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.sort([values[np.maximum(rows - lag, 0)] for lag in (1, 2, 3)], axis=0)[1]
