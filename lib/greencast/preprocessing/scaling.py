"""Scalers that scikit-learn fits and NumPy applies, so that a saved model predicts without scikit-learn."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from greencast.errors import require_extra


class Scaler(NamedTuple):
    """x' = (x − offset) / scale along the last axis. A missing value becomes `fill`, in scaled units."""

    offset: list[float]
    scale: list[float]
    fill: float = 0.0

    def transform(self, values: ArrayLike) -> np.ndarray:
        return np.nan_to_num((np.asarray(values) - self.offset) / self.scale, nan=self.fill, copy=False)

    def inverse_transform(self, scaled: ArrayLike) -> np.ndarray:
        return np.asarray(scaled, float) * self.scale + self.offset


def fit_scaler(values: np.ndarray, is_min_max: bool = False) -> Scaler:
    """Fit a standard scaler, or one to [0, 1], to each feature on the last axis of `values`. NaN is ignored."""
    with require_extra("train", "Fitting this model"):
        from sklearn.preprocessing import MinMaxScaler, StandardScaler

    if not values.size:
        return Scaler([], [])
    rows = values.reshape(-1, values.shape[-1])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A feature may be all NaN.
        fitted = (MinMaxScaler() if is_min_max else StandardScaler()).fit(rows)
    offset, scale = (fitted.data_min_, 1 / fitted.scale_) if is_min_max else (fitted.mean_, fitted.scale_)
    # A spread of rounding errors counts as none.
    return Scaler(np.nan_to_num(offset).tolist(), np.where(scale > 1e-9, scale, 1).tolist(), 0.5 * is_min_max)
