"""Chronos-2, a general pretrained forecaster: an optional ensemble member, and the benchmark's reference."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from greencast.errors import require_extra
from greencast.models.pretrained.hourly import HIGH, LAST, LOW, MEAN, TARGETS

CONTEXT_HOURS = 1024


class ChronosInputs(NamedTuple):
    """The series that the pretrained network reads, one per row."""

    targets: np.ndarray  # (TARGETS, hours)
    past_covariates: np.ndarray  # (series, hours): COVARIATES, and each target's lowest, highest and last reading
    future_covariates: np.ndarray  # (series, horizons), NaN where unknown

    @classmethod
    def from_hourly(cls, values: np.ndarray, future_covariates: np.ndarray) -> ChronosInputs:
        """Build from `HourlyData.values` up to the origin, and the (horizons, COVARIATES) after it."""
        values = values[-CONTEXT_HOURS:]
        targets = values[:, : len(TARGETS)]
        # With one reading an hour, the other statistics only repeat the mean.
        is_subhourly = np.nansum(targets[..., HIGH] - targets[..., LOW]) > 0
        statistics = np.where(is_subhourly, targets[..., [LOW, HIGH, LAST]], np.nan).reshape(len(values), -1)
        past = np.c_[values[:, len(TARGETS) :, MEAN], statistics].T
        future = np.pad(future_covariates, [(0, 0), (0, statistics.shape[1])], constant_values=np.nan).T
        is_observed = ~np.isnan(past).all(axis=1)
        return cls(targets[..., MEAN].T, past[is_observed], future[is_observed])


@cache
def load_pipeline() -> Any:
    with require_extra("chronos", "Chronos-2"):
        from chronos import Chronos2Pipeline
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def predict_quantiles(inputs: ChronosInputs, levels: list[float]) -> np.ndarray:
    """Return (horizons, TARGETS, levels) quantiles of the hourly means, NaN for a target without readings."""
    targets, past, future = inputs
    is_observed = ~np.isnan(targets).all(axis=1)
    series = {
        "target": targets[is_observed],
        "past_covariates": {str(index): row for index, row in enumerate(past)},
        "future_covariates": {str(index): row for index, row in enumerate(future) if not np.isnan(row).all()},
    }
    quantiles = np.full((len(targets), future.shape[1], len(levels)), np.nan, np.float32)
    quantiles[is_observed] = np.asarray(load_pipeline().predict_quantiles([series], future.shape[1], levels)[0][0])
    return quantiles.swapaxes(0, 1)
