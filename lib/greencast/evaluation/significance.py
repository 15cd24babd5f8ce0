"""Tests of equal forecast accuracy, and their correction for multiple comparisons."""

import math

import numpy as np
import pandas as pd
from scipy import special

MIN_BANDWIDTH = pd.Timedelta(days=1)  # Errors follow the daily cycle.
BANDWIDTH_HORIZONS = 3  # Bartlett weights understate the variance if they end where the forecasts' overlap does.
MIN_ORIGINS_PER_LAG = 3


def compute_diebold_mariano(differences: np.ndarray, lag_count: int, overlap: int = 1) -> tuple[float, float]:
    """Return the Diebold-Mariano (1995) statistic and two-sided p-value for a mean loss difference of zero.

    The variance is Newey and West's, and the small-sample correction that of Harvey, Leybourne and Newbold (1997).

    Args:
        differences: One model's loss minus another's at each origin, in time order.
        lag_count: The autocovariances that get a Bartlett weight.
        overlap: The forecast horizon, counted in origins.

    Returns:
        NaN for both if there are fewer than MIN_ORIGINS_PER_LAG origins per lag.
    """
    count, mean = len(differences), float(np.mean(differences))
    if count < MIN_ORIGINS_PER_LAG * max(lag_count, overlap):
        return math.nan, math.nan
    # The squared moving sums add up to the Bartlett-weighted autocovariances.
    moving_sums = np.convolve(differences - mean, np.ones(lag_count + 1))
    variance = (moving_sums**2).sum() / (lag_count + 1) / count**2
    if not variance:
        return (math.copysign(math.inf, mean), 0.0) if mean else (0.0, 1.0)
    correction = (count + 1 - 2 * overlap + overlap * (overlap - 1) / count) / count
    statistic = mean * math.sqrt(correction / variance)
    return statistic, float(2 * special.stdtr(count - 1, -abs(statistic)))


def select_bandwidth(origins: pd.DatetimeIndex, lead_time: pd.Timedelta) -> tuple[int, int]:
    """Return `lag_count` and `overlap` for sorted `origins` whose forecasts reach `lead_time` ahead."""
    if len(origins) < 2:
        return 1, 1
    spacing = max((origins[1:] - origins[:-1]).median(), pd.Timedelta(seconds=1))
    lag_count = max(max(MIN_BANDWIDTH, BANDWIDTH_HORIZONS * lead_time) / spacing, len(origins) ** (1 / 3))
    return math.ceil(lag_count), max(math.ceil(lead_time / spacing), 1)


def adjust_holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's (1979) adjusted p-values, which bound the chance of any false rejection. NaN stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
