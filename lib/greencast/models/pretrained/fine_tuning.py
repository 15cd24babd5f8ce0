"""Fine-tuning for one house: a robust ridge readout of the network's last layer, which shifts the quantiles.

IPSO selects the penalty of each feature group and the half-life of the sample weights on validation days. The readout
is accepted only if it beats the untuned network on the last quarter of the days, which the search does not see.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from greencast.errors import require_extra
from greencast.models.pretrained.distribution import LOWER, MEDIAN, UPPER
from greencast.models.pretrained.hourly import MEAN, TARGETS
from greencast.models.pretrained.inference import ForecastInputs, NetworkOutput
from greencast.models.pretrained.network_inputs import TARGET_TERM_COUNT

MIN_DAYS = 21
HORIZON_HOURS = 24
HARMONIC_COUNT = 4
# Base-10 logarithms of the three penalties and of the half-life in days.
SEARCH_SPACE = {"layer": (1.5, 5.5), "terms": (1.5, 5.5), "clock": (1.0, 5.5), "half_life": (0.7, 2.5)}
INITIAL_PENALTY = 1000.0
MIN_IMPROVEMENT = 0.005
MIN_STANDARD_ERRORS = 1.3


class ReadoutSamples(NamedTuple):
    """One row per origin and horizon of one target."""

    features: np.ndarray
    half_widths: np.ndarray  # Of the prediction interval.
    residuals: np.ndarray  # Observed minus median, divided by the half-width.
    origin_days: np.ndarray

    def select_days(self, start: float, end: float) -> ReadoutSamples:
        """Return the rows with an origin from day `start` on and all 24 horizons observed by day `end`."""
        mask = (self.origin_days >= start) & (self.origin_days + 1 <= end)
        return ReadoutSamples(*(array[mask] for array in self))

    def compute_errors(self, coefficients: np.ndarray) -> np.ndarray:
        return np.abs(self.residuals - self.features @ coefficients) * self.half_widths


def build_readout_features(output: NetworkOutput, hour_of_day: np.ndarray) -> np.ndarray:
    """Return (origins, horizons, features): the network's features, harmonics of `hour_of_day` and a constant."""
    angles = hour_of_day[..., None] * np.arange(1, HARMONIC_COUNT + 1) * np.pi / 12
    groups = [output.features, np.sin(angles), np.cos(angles), np.ones_like(angles[..., :1])]
    return np.concatenate(groups, -1, dtype=np.float32)


def compute_half_widths(quantiles: np.ndarray) -> np.ndarray:
    return np.abs(quantiles[..., MEAN, UPPER] - quantiles[..., MEAN, LOWER]) / 2 + 1e-3


def build_samples(inputs: ForecastInputs, output: NetworkOutput, target: str) -> ReadoutSamples:
    """Return the observed hours of `target`, at the origins where it has enough history."""
    index = TARGETS.index(target)
    observed = inputs.hourly.get_targets(inputs.target_indices)[..., index, MEAN]
    half_widths = compute_half_widths(output.quantiles)[..., index]
    residuals = (observed - output.quantiles[:, :, index, MEAN, MEDIAN]) / half_widths
    mask = ~np.isnan(residuals) & np.isin(inputs.origins, inputs.hourly.find_origins(target))[:, None]
    origin_days = np.broadcast_to(inputs.origins[:, None] / 24, mask.shape)
    features = build_readout_features(output, inputs.hour_of_day)
    return ReadoutSamples(features[mask], half_widths[mask], residuals[mask], origin_days[mask])


def tune_readout(samples: ReadoutSamples, seed: int = 0) -> dict[str, Any]:
    """Return the hyperparameters ("settings"), the test improvement ("gain") and, if "kept", the "coefficients"."""
    with require_extra("train", "Tuning"):
        from greencast.search import minimize

    days = np.unique(samples.origin_days.astype(int))
    if len(days) < MIN_DAYS:
        return {"kept": False, "reason": f"it needs {MIN_DAYS} days of readings"}
    validation_start, test_start = days[[len(days) // 2, 3 * len(days) // 4]]
    validation = samples.select_days(validation_start, test_start)
    solve = _create_solver(samples.select_days(0, validation_start))

    def compute_validation_error(**hyperparameters: float) -> float:
        return float(validation.compute_errors(solve(**hyperparameters)).mean())

    best = minimize(compute_validation_error, SEARCH_SPACE, iterations=6, seed=seed, workers=0, progress=None).best
    coefficients = _create_solver(samples.select_days(0, test_start))(**best)
    test = samples.select_days(test_start, np.inf)
    day_index = np.unique(test.origin_days.astype(int), return_inverse=True)[1]
    untuned, tuned = (np.bincount(day_index, test.compute_errors(factor * coefficients)) for factor in (0, 1))
    improvement = float(1 - tuned.sum() / untuned.sum())
    standard_error = np.std(untuned - tuned, ddof=1) / np.sqrt(len(untuned)) / untuned.mean()
    result = {"settings": {name: round(10**value, 1) for name, value in best.items()}, "gain": round(improvement, 4)}
    if not improvement > max(MIN_IMPROVEMENT, MIN_STANDARD_ERRORS * standard_error):
        return result | {"kept": False, "reason": "it did not clearly win on the held-back days"}
    return result | {"kept": True, "coefficients": _create_solver(samples)(**best).round(6).tolist()}


def _create_solver(samples: ReadoutSamples) -> Callable[..., np.ndarray]:
    """One step of iteratively reweighted least squares approximates the L1 loss. Sums are held per three days."""
    x, half_widths, y, origin_days = samples
    initial = np.linalg.solve(x.T @ x + INITIAL_PENALTY * np.eye(x.shape[1]), x.T @ y.clip(-3, 3))
    weights = half_widths / half_widths.mean() / (np.abs(y - x @ initial) + 0.1)
    ages = (origin_days.max() - origin_days) // 3 * 3
    unique_ages = np.unique(ages)
    masks = ages == unique_ages[:, None]
    grams = [(x[mask].T * weights[mask]) @ x[mask] for mask in masks]
    moments = [(x[mask].T * weights[mask]) @ y[mask] for mask in masks]
    group_sizes = [len(TARGETS) * TARGET_TERM_COUNT, 2 * HARMONIC_COUNT + 1]

    def solve(layer: float, terms: float, clock: float, half_life: float) -> np.ndarray:
        recency = 0.5 ** (unique_ages / 10**half_life)
        penalty = np.repeat(10.0 ** np.array([layer, terms, clock]), [x.shape[1] - sum(group_sizes), *group_sizes])
        return np.linalg.solve(np.tensordot(recency, grams, 1) + np.diag(penalty), recency @ moments)

    return solve
