"""Linear models, with coefficients of their own for each horizon."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from greencast.errors import InputError
from greencast.models.base import State
from greencast.models.regression import SKIP_PENALTY, fit_linear
from greencast.models.samples import Samples
from greencast.models.tabular import TabularModel

PAPER_PENALTY = 0.01  # For inputs in [0, 1].


@dataclass(kw_only=True, eq=False)
class LinearModel(TabularModel):
    """Least squares. With the default preprocessing, the skip connection is the whole model."""

    name: ClassVar[str] = "linear"
    trains_in_worker: ClassVar[bool] = False

    def get_skip_penalty(self) -> float:
        return 0.0

    def fit_learner(self, samples: Samples, labels: np.ndarray, state: State) -> None:
        if "skip" not in state["arrays"]:
            state["arrays"]["skip"] = fit_linear(samples, labels, self.get_skip_penalty())

    def predict_learner(self, samples: Samples, state: State) -> np.ndarray:
        return np.zeros(samples.horizon_features.shape[:2])


@dataclass(kw_only=True, eq=False)
class RidgeModel(LinearModel):
    """Ridge regression. `alpha` is the penalty; None selects one for the preprocessing."""

    name: ClassVar[str] = "ridge"
    has_paper_windows: ClassVar[bool] = True

    alpha: float | None = None

    def get_skip_penalty(self) -> float:
        if not (self.alpha is None or (isinstance(self.alpha, Real) and self.alpha >= 0)):
            raise InputError(f"alpha should be a number from 0, or None; got {self.alpha!r}.")
        default = SKIP_PENALTY if self.preprocessing == "default" else PAPER_PENALTY
        return default if self.alpha is None else self.alpha
