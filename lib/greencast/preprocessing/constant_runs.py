"""Causal detection of stuck sensors: runs of one value that are too long for the sensor's own history."""

import numpy as np

MIN_STUCK_HOURS = 4
MAX_STUCK_HOURS = 48
MIN_STUCK_READINGS = 12
SATURATED_HUMIDITY = 95.0
COARSE_RESOLUTION = 0.45  # Half or whole degrees, or whole percent.
# Temperature and humidity seldom repeat together, so a much shorter run of both is evidence of a fault.
MIN_FROZEN_SECONDS = 3600
MIN_FROZEN_REPEATS = 3
MIN_HISTORY_RUNS, MAX_HISTORY_RUNS = 48, 2000
DAY_SECONDS = 86400
HISTORY_DAYS = 14
# The temperature is expected to move in hours whose range (°C) exceeds these on the calmest and on the median day.
MIN_DAILY_RANGES = (0.3, 2.0)
MIN_COARSE_DAILY_RANGES = (3.0, 4.0)


def find_last_run(values: np.ndarray) -> int:
    """Return the index from which `values` are constant."""
    return int(np.flatnonzero(values != values[-1]).max(initial=-1)) + 1


def estimate_resolution(values: np.ndarray) -> float:
    """Return the smallest change between consecutive `values`, or infinity if they are constant."""
    changes = np.abs(np.diff(values))
    return float(changes.min(where=changes > 1e-6, initial=np.inf))


def detect_stuck_sensor(seconds: np.ndarray, values: np.ndarray, temperature: np.ndarray | None) -> np.ndarray:
    """Flag constant runs that are too long for the sensor's history or, for humidity, for `temperature`'s range."""
    is_stuck = np.zeros(len(values), bool)
    if len(values) <= MIN_STUCK_READINGS:
        return is_stuck
    firsts, lasts = _find_run_bounds(values)
    runs = np.flatnonzero(lasts - firsts >= MIN_STUCK_READINGS)
    for run in runs[seconds[lasts[runs]] - seconds[firsts[runs]] > MIN_STUCK_HOURS * 3600]:
        rows = slice(firsts[run], lasts[run] + 1)
        earlier = firsts[max(run - 200, 0) : run + 1]
        hours = (seconds[rows] - seconds[rows.start]) / 3600
        if values[rows.start] < SATURATED_HUMIDITY:  # Saturated air does stay constant.
            is_stuck[rows] = hours > _compute_max_constant_hours(seconds[earlier], values[earlier])
        if temperature is not None:
            temperature_range = np.fmax.accumulate(temperature[rows]) - np.fmin.accumulate(temperature[rows])
            is_stuck[rows] |= (hours > 24) & (temperature_range > 8)
        is_stuck[rows.start : rows.start + MIN_STUCK_READINGS] = False
    return is_stuck


def detect_frozen_logger(seconds: np.ndarray, temperature: np.ndarray, humidity: np.ndarray) -> np.ndarray:
    """Flag rows that repeat both values for an hour, and four times as long as the third longest earlier run.

    A coarse thermometer and saturated air are exempt: a calm night holds them constant.
    """
    is_frozen = np.zeros(len(seconds), bool)
    if len(seconds) <= MIN_HISTORY_RUNS:
        return is_frozen
    firsts, lasts = _find_run_bounds(temperature, humidity)
    repeat_counts = lasts - firsts
    runs = np.flatnonzero(repeat_counts >= MIN_FROZEN_REPEATS)
    is_long = seconds[lasts[runs]] - seconds[firsts[runs]] >= MIN_FROZEN_SECONDS
    runs = runs[is_long & (runs >= MIN_HISTORY_RUNS) & (humidity[firsts[runs]] < SATURATED_HUMIDITY)]
    # Three recent runs of a quarter of the length rule a run out. This skips nearly all of a coarse sensor's runs.
    lengths = repeat_counts[runs]
    is_typical = np.zeros(len(runs), bool)
    is_typical[3:] = 4 * np.minimum.reduce([lengths[:-3], lengths[1:-2], lengths[2:-1]]) >= lengths[3:]
    is_typical[3:] &= runs[3:] - runs[:-3] <= MAX_HISTORY_RUNS
    for run in runs[~is_typical]:
        earlier = slice(max(run - MAX_HISTORY_RUNS, 0), run)
        if estimate_resolution(temperature[firsts[earlier]]) > COARSE_RESOLUTION:
            continue
        typical_count = int(_get_third_largest(repeat_counts[earlier]))
        rows = slice(firsts[run] + max(4 * typical_count + 1, MIN_FROZEN_REPEATS), lasts[run] + 1)
        is_frozen[rows] = seconds[rows] - seconds[firsts[run]] >= MIN_FROZEN_SECONDS
    return is_frozen


def is_last_run_implausible(seconds: np.ndarray, temperature: np.ndarray) -> bool:
    """Return whether `temperature` ends in a constant run that is unlike its previous HISTORY_DAYS.

    The run must outlast the third longest earlier one, either fourfold or through hours of the day in which the
    temperature moved on every earlier day. That is enough for an alert, but too little to remove readings.
    """
    first = find_last_run(temperature)
    duration = seconds[-1] - seconds[first]
    rows = slice(seconds.searchsorted(seconds[first] - HISTORY_DAYS * DAY_SECONDS), first)
    history_seconds = seconds[rows]
    history = temperature[rows]
    if duration < MIN_FROZEN_SECONDS or len(history) < 24:
        return False
    firsts, lasts = _find_run_bounds(history)
    if len(firsts) < 3:
        return False
    interval = duration / (len(temperature) - 1 - first)
    typical_duration = max(_get_third_largest(history_seconds[lasts] - history_seconds[firsts]), interval / 2)
    resolution = estimate_resolution(history)
    is_coarse = resolution > COARSE_RESOLUTION
    if duration <= typical_duration or np.ptp(np.quantile(history, [0.05, 0.95])) < 4 * resolution:
        return False
    if duration > 4 * typical_duration and duration >= (DAY_SECONDS if is_coarse else 2 * MIN_FROZEN_SECONDS):
        return True
    offsets = DAY_SECONDS * np.arange(1, HISTORY_DAYS + 1)
    windows = history_seconds.searchsorted([seconds[first] - offsets, seconds[-1] + 1 - offsets]).T
    ranges = [np.ptp(history[start:stop]) for start, stop in windows if stop - start > 1]
    min_range, min_median_range = MIN_COARSE_DAILY_RANGES if is_coarse else MIN_DAILY_RANGES
    return bool(len(ranges) >= 2 and min(ranges) > min_range and np.median(ranges) >= min_median_range)


def _find_run_bounds(*series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last index of each run in which all of the non-empty `series` are constant."""
    is_change = np.logical_or.reduce([values[1:] != values[:-1] for values in series])
    boundaries = np.flatnonzero(np.concatenate([[True], is_change, [True]]))
    return boundaries[:-1], boundaries[1:] - 1


def _get_third_largest(values: np.ndarray) -> float:
    """Return an upper bound of `values` that two earlier faults do not raise."""
    return float(np.partition(values, -3)[-3])


def _compute_max_constant_hours(seconds: np.ndarray, values: np.ndarray) -> float:
    """Return how long a sensor may stay constant, from the times and values of its earlier changes."""
    if len(values) <= 20:
        return np.inf
    run_hours = np.sort(np.diff(seconds)) / 3600
    tail_count = (len(values) - 1) // 20
    resolution = np.sort(np.abs(np.diff(values)))[tail_count]
    is_coarse = resolution > COARSE_RESOLUTION
    is_steady = np.ptp(np.sort(values)[tail_count:-tail_count]) < 6 * resolution
    if run_hours[-3] > 2 * MIN_STUCK_HOURS or (is_steady and (is_coarse or run_hours[-3] > 1)):
        return np.inf
    limit = max(50 * run_hours.mean(), 4 * run_hours[-3], MIN_STUCK_HOURS)
    return MAX_STUCK_HOURS if is_coarse else min(limit, MAX_STUCK_HOURS)
