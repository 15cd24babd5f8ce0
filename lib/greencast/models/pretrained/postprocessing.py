"""Wider temperature tails after a level shift, such as a heating failure.

Such hours are too rare in any training set to rely on the network. While the latest temperature is over MIN_DEVIATION
outside its 7-day range for that time of day, the quantiles on that side must allow the deviation to persist or grow.
"""

import numpy as np

from greencast.models.pretrained.hourly import HIGH, LAST, LOW, HourlyData
from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS
from greencast.preprocessing.windows import take_or_nan

SEASONAL_LAGS = 24 * np.arange(1, 8)
MIN_DEVIATION = 2.0  # °C
HALF_LIFE_HOURS = 12.0
TAIL_FACTORS = np.array([1.5, 1.25, 1.1, 0.7])  # Of the deviation, from the outermost quantile level inward.


def widen_tails_after_level_shift(
    quantiles: np.ndarray, hourly: HourlyData, origins: np.ndarray, partial_hour: np.ndarray
) -> np.ndarray:
    """Return a widened copy of the (origins, horizons, TARGETS, mean/low/high, QUANTILE_LEVELS) `quantiles`."""
    temperature = hourly.values[:, 0]
    is_partial = ~np.isnan(partial_hour[:, 0, LAST])
    latest = np.where(is_partial, partial_hour[:, 0, LAST], temperature[origins, LAST])
    nearby = take_or_nan(temperature, (origins + is_partial)[:, None, None] - SEASONAL_LAGS[:, None] + [-1, 0, 1])
    result = quantiles.copy()
    horizons = np.arange(quantiles.shape[1])
    for extreme, sign in [(LOW, -1), (HIGH, 1)]:
        # Multiplied by the sign, higher is more extreme on both sides.
        daily = np.fmax.reduce(sign * nearby[..., extreme], axis=-1)
        maximum, minimum = (ufunc.reduce(daily, axis=-1) for ufunc in (np.fmax, np.fmin))
        for row in np.flatnonzero(sign * latest - maximum > np.maximum(MIN_DEVIATION, (maximum - minimum) / 2)):
            days = take_or_nan(temperature[:, : HIGH + 1], origins[row] + 1 + horizons[:, None] % 24 - SEASONAL_LAGS)
            counts = (~np.isnan(days)).sum(axis=1)
            seasonal_mean = sign * np.nansum(days, axis=1) / np.where(counts, counts, np.nan)
            # A house without heating does not follow its programme upward, although the sun later warms it.
            reference = np.nanmean(daily[row])
            seasonal_mean += (reference - seasonal_mean).clip(0) * 0.5 ** (2 * horizons[:, None] / HALF_LIFE_HOURS)
            deviation = (sign * latest[row] - reference) * 0.5 ** (horizons / HALF_LIFE_HOURS)
            floor = (seasonal_mean[..., None] + deviation[:, None, None] * TAIL_FACTORS)[int(is_partial[row]) :]
            tail = np.arange(len(QUANTILE_LEVELS))[::-sign][: len(TAIL_FACTORS)]
            view = result[row, int(is_partial[row]) :, 0]
            view[..., tail] = sign * np.fmax(sign * view[..., tail], floor)
    return result
