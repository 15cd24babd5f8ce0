"""The LightGBM paper's two feed-forward networks. The hyperparameters are those of scikit-learn's MLPRegressor."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from greencast.models.tabular import Arrays, TabularModel

BATCH_SIZE = 200  # MLPRegressor's default.


@dataclass(kw_only=True, eq=False)
class MlpNetwork(TabularModel):
    """ReLU layers, trained by Adam. `max_updates` stops training at the end of the epoch with that many batches."""

    name: ClassVar[str] = "mlp"
    fixed_options: ClassVar[dict[str, Any]] = {"activation": "relu", "max_iter": 200}

    hidden_layer_sizes: Sequence[int] = (32,)
    learning_rate_init: float = 0.003
    alpha: float = 0.3
    max_updates: int | None = None

    def fit_rows(self, x: np.ndarray, y: np.ndarray) -> Arrays:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        options = {name: getattr(self, name) for name in ["hidden_layer_sizes", "learning_rate_init", "alpha"]}
        options |= self.fixed_options
        if self.max_updates is not None:
            self.validate_counts("max_updates")
            batch_count = math.ceil(len(x) / BATCH_SIZE)
            options["max_iter"] = min(options["max_iter"], math.ceil(self.max_updates / batch_count))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = MLPRegressor(**options, random_state=self.seed).fit(x, y)
        layers = zip(fitted.coefs_, fitted.intercepts_, strict=True)
        return {f"layer_{index}": np.vstack(layer) for index, layer in enumerate(layers)}

    def predict_rows(self, x: np.ndarray, arrays: Arrays) -> np.ndarray:
        for index in range(len(arrays)):
            if index:
                x = np.maximum(x, 0) if self.fixed_options["activation"] == "relu" else (1 + np.tanh(x / 2)) / 2
            x = x @ arrays[f"layer_{index}"][:-1] + arrays[f"layer_{index}"][-1]
        return x[:, 0]


@dataclass(kw_only=True, eq=False)
class BpNetwork(MlpNetwork):
    """The classic back-propagation network: a sigmoid layer, trained by SGD with momentum."""

    name: ClassVar[str] = "bp"
    fixed_options: ClassVar[dict[str, Any]] = {"activation": "logistic", "solver": "sgd", "max_iter": 300, "tol": 1e-5}

    hidden_layer_sizes: Sequence[int] = (8,)
    learning_rate_init: float = 0.03
    alpha: float = 0.0001
