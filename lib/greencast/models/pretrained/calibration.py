"""Calibration of the prediction interval's width for one house."""

from collections.abc import Sequence

import numpy as np

from greencast.evaluation.metrics import COVERAGE
from greencast.models.pretrained.distribution import LOWER, MEDIAN, UPPER, Distribution
from greencast.models.pretrained.hourly import MEAN

CALIBRATION_DAYS = 28
PRIOR_DAYS = 10  # The weight of the prior, a scale of 1, in days of observations.
SCALE_BOUNDS = (0.7, 1.6)


def fit_interval_scales(backtest: Distribution, days_per_origin: float) -> tuple[float, ...]:
    """Return each target's factor on the interval width that gives 90% coverage in `backtest`, shrunk toward 1."""
    mean = backtest.quantiles[:, :, :, MEAN]
    residuals = backtest.observed[..., MEAN] - mean[..., MEDIAN]
    half_widths = np.where(residuals > 0, mean[..., UPPER], mean[..., LOWER]) - mean[..., MEDIAN]
    scales = []
    for ratios in np.moveaxis(np.abs(residuals) / (np.abs(half_widths) + 1e-3), -1, 0):
        ratios = ratios[~np.isnan(ratios)]
        days = len(ratios) / residuals.shape[1] * days_per_origin
        scale = np.clip(np.quantile(ratios, COVERAGE), *SCALE_BOUNDS) if len(ratios) else 1.0
        scales.append(round(float(scale ** (days / (days + PRIOR_DAYS))), 4))
    return tuple(scales)


def scale_quantiles(quantiles: np.ndarray, scales: Sequence[float]) -> np.ndarray:
    """Multiply each quantile's distance from the median by its target's entry in `scales`."""
    median = quantiles[..., [MEDIAN]]
    return median + (quantiles - median) * np.reshape(scales, (-1, 1, 1))
