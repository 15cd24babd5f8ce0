"""A forecast as quantiles of each hour's mean, lowest and highest reading.

Prediction intervals, probabilities and the extremes of a period all derive from these, so they are consistent. Between
and beyond the levels, a quantile is linear in the logit of its level, which gives exponential tails.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.models.pretrained.hourly import HIGH, LATE, LOW, MAX_HORIZON_HOURS, MEAN, TARGETS, HourlyData
from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS
from greencast.models.pretrained.risks import RISKS, Thresholds

STATISTICS = ("mean", "low", "high")
LOWER, MEDIAN, UPPER = (QUANTILE_LEVELS.tolist().index(level) for level in (0.05, 0.5, 0.95))
LOGITS = np.log(QUANTILE_LEVELS / (1 - QUANTILE_LEVELS))
NUGGET = 0.03  # The share of the error variance that is independent between hours.
CORRELATION_HOURS = 18.0  # The time constant of the rest.
PATH_COUNT = 400
MAX_RATE_RATIO = 1.5  # Of the temperature's rate of change in the rest of an hour to that in its elapsed part.
MIN_RANGE = 0.2  # °C


class Distribution(NamedTuple):
    """Values are in °C and %, and NaN for a target that has too few readings at that origin."""

    hourly_data: HourlyData
    origins: np.ndarray  # Row indices of `hourly_data`.
    quantiles: np.ndarray  # (origins, horizons, TARGETS, STATISTICS, QUANTILE_LEVELS)
    predicted: np.ndarray  # (origins, horizons, TARGETS): the median of the mean, unless the model is of format 1

    @property
    def target_indices(self) -> np.ndarray:
        """(origins, horizons) row indices of `hourly_data`."""
        return self.origins[:, None] + np.arange(1, self.quantiles.shape[1] + 1)

    @property
    def observed(self) -> np.ndarray:
        """(origins, horizons, TARGETS, STATISTICS)."""
        return self.hourly_data.get_targets(self.target_indices)[..., : len(STATISTICS)]

    def select_origins(self, index: np.ndarray) -> Distribution:
        return Distribution(self.hourly_data, self.origins[index], self.quantiles[index], self.predicted[index])

    def truncate_horizon(self, horizon: int) -> Distribution:
        return self._replace(quantiles=self.quantiles[:, :horizon], predicted=self.predicted[:, :horizon])

    def get_prediction_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the bounds of the hourly mean's 90% interval, extended where necessary to contain `predicted`."""
        mean = self.quantiles[:, :, :, MEAN]
        return np.minimum(mean[..., LOWER], self.predicted), np.maximum(mean[..., UPPER], self.predicted)

    def compute_risk_probability(self, risk: str, thresholds: Thresholds) -> np.ndarray:
        """Return the (origins, horizons) probability that a reading within the hour crosses the risk's threshold."""
        target, extreme = RISKS[risk]
        quantiles = self.quantiles[:, :, TARGETS.index(target), extreme]
        return compute_exceedance_probability(quantiles, getattr(thresholds, risk), extreme)

    def sample_paths(self, target: str, statistic: int, span: slice) -> np.ndarray:
        """Return (origins, PATH_COUNT, hours) sample paths over a `span` of horizons."""
        quantiles = self.quantiles[:, span, TARGETS.index(target), statistic]
        return (_compute_path_weights()[: quantiles.shape[1]] @ quantiles.transpose(1, 2, 0)).T

    def compute_extreme_quantiles(self, target: str, extreme: int, span: slice) -> np.ndarray:
        """Return (origins, QUANTILE_LEVELS) of the LOW or HIGH `extreme` of all readings in a `span` of horizons."""
        reduce = np.min if extreme == LOW else np.max
        sampled = np.quantile(reduce(self.sample_paths(target, extreme, span), axis=-1), QUANTILE_LEVELS, axis=-1).T
        return reduce([sampled, reduce(self.quantiles[:, span, TARGETS.index(target), extreme], axis=1)], axis=0)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per origin, time, target and statistic, and a column per quantile level."""
        origins, horizons, targets, statistics = np.indices(self.quantiles.shape[:4]).reshape(4, -1)
        keys = {
            "origin": self.hourly_data.times[self.origins[origins]],
            "time": self.hourly_data.times[self.target_indices[origins, horizons]],
            "target": np.take(TARGETS, targets),
            "statistic": np.take(STATISTICS, statistics),
        }
        index = pd.MultiIndex.from_arrays(list(keys.values()), names=list(keys))
        return pd.DataFrame(self.quantiles.reshape(-1, len(QUANTILE_LEVELS)), index, QUANTILE_LEVELS, float).dropna()


def enforce_quantile_constraints(quantiles: np.ndarray, partial_hour: np.ndarray) -> np.ndarray:
    """Sort `quantiles`, enforce low ≤ mean ≤ high, and make horizon 1 consistent with the `partial_hour`'s readings."""
    result = np.sort(quantiles).astype(float)
    result[:, :, 1] = result[:, :, 1].clip(0, 100)
    first = result[:, 0]
    # The network predicts the typical range for the time of day, even when the partial hour's range contradicts it.
    temperature = partial_hour[:, 0]
    elapsed = np.maximum(temperature[:, LATE], 1e-6)
    max_excess = MAX_RATE_RATIO * (temperature[:, HIGH] - temperature[:, LOW] + MIN_RANGE) * (1 - elapsed) / elapsed
    for extreme, sign in [(LOW, -1), (HIGH, 1)]:
        excess = sign * (first[:, 0, extreme, MEDIAN] - temperature[:, extreme])
        first[:, 0, extreme] -= sign * np.fmax(excess - max_excess, 0)[:, None]
    observed = np.moveaxis(partial_hour[..., None], 2, 0)
    first[:, :, LOW] = np.fmin(first[:, :, LOW], observed[LOW])
    first[:, :, HIGH] = np.fmax(first[:, :, HIGH], observed[HIGH])
    # The mean is bounded by the rest of the hour staying at the low, or at the high.
    bounds = [observed[LATE] * observed[MEAN] + (1 - observed[LATE]) * first[:, :, side] for side in (LOW, HIGH)]
    first[:, :, MEAN] = np.fmin(np.fmax(first[:, :, MEAN], bounds[0]), bounds[1])
    result[:, :, :, LOW] = np.minimum(result[:, :, :, LOW], result[:, :, :, MEAN])
    result[:, :, :, HIGH] = np.maximum(result[:, :, :, HIGH], result[:, :, :, MEAN])
    return result


def compute_exceedance_probability(quantiles: np.ndarray, threshold: float, extreme: int) -> np.ndarray:
    """Return the probability of a value below (LOW) or above (HIGH) `threshold`, from quantiles on the last axis."""
    values, threshold = (quantiles, threshold) if extreme == LOW else (-quantiles[..., ::-1], -threshold)
    segment = (values < threshold).sum(axis=-1, keepdims=True).clip(1, len(QUANTILE_LEVELS) - 1) - 1
    below, above = (np.take_along_axis(values, index, -1) for index in (segment, segment + 1))
    logit = LOGITS[segment] + (threshold - below) / np.maximum(above - below, 1e-9) * np.diff(LOGITS)[segment]
    return 1 / (1 + np.exp(-logit[..., 0].clip(-30, 30)))


@cache
def _compute_path_weights() -> np.ndarray:
    """Return (hours, PATH_COUNT, QUANTILE_LEVELS) weights that map quantiles to the paths of a Gaussian copula."""
    lag = np.abs(np.subtract.outer(*[np.arange(MAX_HORIZON_HOURS)] * 2))
    cholesky = np.linalg.cholesky(np.where(lag, (1 - NUGGET) * np.exp(-lag / CORRELATION_HOURS), 1))
    normal = np.random.default_rng(0).standard_normal((PATH_COUNT // 2, MAX_HORIZON_HOURS)) @ cholesky.T
    level = (np.r_[normal, -normal].T.argsort().argsort() + 0.5) / PATH_COUNT
    logit = np.log(level / (1 - level))
    segment = np.searchsorted(LOGITS, logit).clip(1, len(QUANTILE_LEVELS) - 1) - 1
    fraction = ((logit - LOGITS[segment]) / np.diff(LOGITS)[segment])[..., None]
    one_hot = np.eye(len(QUANTILE_LEVELS))
    return (1 - fraction) * one_hot[segment] + fraction * one_hot[segment + 1]
