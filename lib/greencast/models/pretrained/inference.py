"""Inference with the shipped weights. docs/model.md describes their training data."""

import hashlib
import json
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from greencast.models.pretrained import runtime
from greencast.models.pretrained.hourly import COVARIATES, TARGETS, HourlyData
from greencast.models.pretrained.network_inputs import CONTEXT_DAYS, TARGET_TERM_COUNT, build_network_inputs
from greencast.preprocessing.windows import take_or_nan

CONTEXT_HOURS = 24 * CONTEXT_DAYS
WEEK_HOURS = 24 * 7


class ForecastInputs(NamedTuple):
    """What is known at each of several sorted origins, with NaN for the rest."""

    hourly: HourlyData
    origins: np.ndarray
    future_covariates: np.ndarray  # (origins, horizons in whole days, COVARIATES)
    partial_hour: np.ndarray  # (origins, TARGETS, statistics)
    is_single_pass: bool = False  # Whether all origins share the context that ends at the last of them.

    @classmethod
    def from_hourly(
        cls,
        hourly: HourlyData,
        origins: np.ndarray,
        horizon: int,
        covariates: np.ndarray | None = None,
        use_partial_hour: bool = False,
    ) -> ForecastInputs:
        """`covariates` come from `HourlyData.align_covariates`. The partial hour applies to the last hour only."""
        indices = origins[:, None] + np.arange(1, 24 * -(-horizon // 24) + 1)
        if covariates is None:
            covariates = np.full((1, len(COVARIATES)), np.nan, np.float32)
        has_partial_hour = use_partial_hour & (origins == len(hourly.values) - 1)
        partial_hour = np.where(has_partial_hour[:, None, None], hourly.partial_hour, np.nan)
        return cls(hourly, origins, take_or_nan(covariates, indices), partial_hour)

    @property
    def target_indices(self) -> np.ndarray:
        return self.origins[:, None] + np.arange(1, self.future_covariates.shape[1] + 1)

    @property
    def hour_of_day(self) -> np.ndarray:
        return self.hourly.times.hour.to_numpy()[self.target_indices]


class NetworkOutput(NamedTuple):
    quantiles: np.ndarray  # (origins, horizons, TARGETS, mean/low/high, QUANTILE_LEVELS), in °C and %
    features: np.ndarray  # (origins, horizons, features): the inputs of the last layer, if requested


@cache
def get_weights_digest() -> str:
    """Return the identifier by which a saved model names the weights that it was calibrated for."""
    return hashlib.sha256((files(__package__) / "weights.onnx").read_bytes()).hexdigest()[:16]


def load_provenance() -> dict[str, Any]:
    """Return the training configuration and data sources of the weights."""
    return dict(json.loads((files(__package__) / "weights.json").read_bytes()))


@cache
def _get_session() -> Any:
    return runtime.create_session((files(__package__) / "weights.onnx").read_bytes())


def run_network(inputs: ForecastInputs, with_features: bool) -> NetworkOutput:
    """Run one pass per calendar week of origins.

    The context starts four weeks before the origin's week, so a backtest and a live forecast read the same hours.
    """
    hourly, origins, future, partial_hour, is_single_pass = inputs
    epoch_hours = origins + int(hourly.times[0].timestamp() // 3600)
    starts = (origins - epoch_hours % WEEK_HOURS + WEEK_HOURS - CONTEXT_HOURS).clip(0)
    if is_single_pass:
        starts[:] = max(origins[-1] + 1 - CONTEXT_HOURS, 0)
    outputs = []
    for start in np.unique(starts):
        mask = starts == start
        values = take_or_nan(hourly.values, start + np.arange(CONTEXT_HOURS))[None]
        batch = build_network_inputs(values, origins[mask] - start, future[None, mask], partial_hour[None, mask])
        quantiles, hidden = _get_session().run(None, batch.arrays)
        terms = np.moveaxis(batch.arrays["direct"][: len(TARGETS) * TARGET_TERM_COUNT], 0, -1)
        features = np.concatenate([hidden, terms], axis=-1) if with_features else hidden[..., :0]
        outputs.append((batch.restore_quantiles(quantiles)[0], batch.to_horizon_layout(features)[0]))
    return NetworkOutput(*map(np.concatenate, zip(*outputs, strict=True)))
