"""Indexing a series of steps: sliding windows and seasonal lags."""

import numpy as np


def take_or_nan(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `values[indices]`, with NaN for indices before the first row or after the last."""
    selected = values[indices.clip(0, len(values) - 1)]
    selected[(indices < 0) | (indices >= len(values))] = np.nan
    return selected


def build_windows(values: np.ndarray, origins: np.ndarray, lookback: int) -> np.ndarray:
    """Return the `lookback` rows of `values` (steps, ...) that end at each origin: (origins, lookback, ...)."""
    return take_or_nan(values, origins[:, None] + np.arange(1 - lookback, 1))


def compute_seasonal_lags(horizons: np.ndarray, period: int) -> np.ndarray:
    """Return, for each horizon, the shortest multiple of `period` that reaches back to the origin or before it."""
    return period * np.maximum(-(-horizons // period), 1)


def average_valid(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Return the mean of the values that are not NaN; NaN, without a warning, where there is none."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)
