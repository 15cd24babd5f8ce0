"""Adapters that turn a scikit-learn or Keras regressor into a forecast model."""

import copy
import math
import os
import pickle
import sys
import threading
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from greencast.errors import InputError, Parameter, require_extra
from greencast.evaluation.task import ForecastTask, ModelSize
from greencast.models.base import State
from greencast.models.lstm.lstm_model import build_sequences
from greencast.models.regression import PAPER_LOOKBACK, DivergenceError, RegressionModel
from greencast.models.samples import Samples
from greencast.models.tabular import TabularModel
from greencast.search.space import Integer, Space

with require_extra("train", "Wrapping a regressor"):
    from sklearn.base import BaseEstimator, RegressorMixin, clone

SEQUENCE_ATTRIBUTES = ("cell", "forward_layer", "kernel_size", "pool_size")  # Of layers that run along the steps.
STEPS_PER_EXECUTION = 16
KERAS_SPACE: Space = {"regressor__epochs": Integer(5, 100, log=True), "regressor__batch_size": Integer(32, 192)}
_seed_lock = threading.Lock()  # Keras has one seed for the whole process.


class Keras(RegressorMixin, BaseEstimator):
    """A Keras `model` as a scikit-learn regressor. Each fit rebuilds it for the inputs' shape, with fresh weights.

    A model that is not compiled is trained by Adam on the mean squared error.
    """

    def __init__(self, model: Any, epochs: int = 100, batch_size: int = 128, random_state: int = 0) -> None:
        self.model = model
        self.epochs = epochs
        self.batch_size = batch_size
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        """Learn `y`, (rows,) or (rows, outputs), from `x`, (rows, features) or (rows, steps, features)."""
        import keras

        with _seed_lock:
            keras.utils.set_random_seed(self.random_state)
            self.fitted_ = self._build_model(x)
            labels = np.reshape(y, (len(y), -1))
            if (output_count := math.prod(self.fitted_.output_shape[1:])) != labels.shape[1]:
                raise InputError(
                    f"The Keras model should output one number per row, or one per horizon; it outputs {output_count}."
                )
            if self.model.compiled:
                self.fitted_.compile_from_config(self.model.get_compile_config())
            else:
                self.fitted_.compile("adam", "mse", steps_per_execution=STEPS_PER_EXECUTION)
            labels = labels.reshape(-1, *self.fitted_.output_shape[1:])
            self.fitted_.fit(self._reshape_inputs(x), labels, self.batch_size, self.epochs, verbose=0)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        predicted = np.asarray(self.fitted_(self._reshape_inputs(x))).reshape(len(x), -1)
        return predicted[:, 0] if predicted.shape[1] == 1 else predicted

    def count_outputs(self, x: np.ndarray) -> int:
        return math.prod(self._build_model(x).output_shape[1:])

    def get_declared_shape(self) -> tuple[int | None, ...]:
        """Return the shape of one row of the model's input; empty if it declares none."""
        shape = getattr(self.model, "input_shape", None) or (None,)
        if not isinstance(shape, tuple) or len(shape) > 3:
            raise InputError(
                f"The Keras model should have one input, of (steps, features) or (features,); got {shape}."
            )
        return shape[1:]

    def reads_sequences(self) -> bool:
        if shape := self.get_declared_shape():
            return len(shape) == 2
        for layer in self.model.layers:
            if hasattr(layer, "target_shape"):  # A Reshape layer makes its own sequence.
                return False
            if getattr(layer.input_spec, "ndim", None) == 3 or any(
                hasattr(layer, name) for name in SEQUENCE_ATTRIBUTES
            ):
                return True
        return False

    def _build_model(self, x: np.ndarray) -> Any:
        import keras

        shape = self._reshape_inputs(x[:1]).shape[1:]
        try:
            inputs = keras.Input(shape)
            is_graph = isinstance(self.model, keras.Sequential) or self.get_declared_shape()
            model = keras.models.clone_model(self.model, inputs if is_graph else None)
            model = model if is_graph else keras.Model(inputs, model(inputs))
            if 0 in (size for layer in model.layers for size in getattr(layer.output, "shape", ())):
                raise ValueError("a layer's window is longer than its input")
        except (ValueError, TypeError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                t"The Keras model cannot take inputs of shape {shape}: {reason} {Parameter('lookback')} sets the steps."
            ) from None
        return model

    def _reshape_inputs(self, x: np.ndarray) -> np.ndarray:
        """Windows are flattened for a model of flat rows. A flat row is one step, or for a convolution the sequence."""
        rows = np.asarray(x, np.float32)
        if not self.reads_sequences():
            return rows.reshape(len(rows), -1)
        rows = rows.reshape(len(rows), -1, rows.shape[-1])
        has_window = any(hasattr(layer, "kernel_size") or hasattr(layer, "pool_size") for layer in self.model.layers)
        return rows.swapaxes(1, 2) if rows.shape[1] == 1 and has_window else rows


@dataclass(kw_only=True, eq=False)
class RegressorModel(TabularModel):
    """Fits a clone of `regressor` for each horizon, with `seed` as every `random_state` in it.

    A Keras model with an output per horizon is fitted once. The regressor's own hyperparameters are `regressor__NAME`.
    """

    name: ClassVar[str] = "regressor"
    cache_component: ClassVar[str | None] = None
    trains_in_worker: ClassVar[bool] = False
    has_paper_windows: ClassVar[bool] = True

    regressor: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = {f"regressor__{name}": value for name, value in self.regressor.get_params().items()} if deep else {}
        return super().get_params() | nested

    def set_params(self, **hyperparameters: Any) -> Self:
        super().set_params(**hyperparameters)
        nested = {name.partition("__")[2]: vars(self).pop(name) for name in hyperparameters if "__" in name}
        self.regressor = clone(self.regressor).set_params(**nested)
        return self

    @property
    def backend(self) -> str:
        return "keras" if isinstance(self.regressor, Keras) else "scikit-learn"

    def get_search_space(self) -> Space:
        return KERAS_SPACE if self.backend == "keras" else {}

    def get_default_lookback(self, task: ForecastTask) -> int:
        """A Keras model of sequences gets the steps that it declares, or 24, which leaves room for its kernels."""
        lookback = super().get_default_lookback(task)
        if self.backend != "keras" or not self.regressor.reads_sequences():
            return lookback
        declared_steps = next(iter(self.regressor.get_declared_shape()), None)
        return declared_steps or (lookback if self.preprocessing == "paper" else PAPER_LOOKBACK)

    def fit_learner(self, samples: Samples, labels: np.ndarray, state: State) -> None:
        seeds = {name: self.seed for name in self.regressor.get_params() if name.endswith("random_state")}
        is_joint = self.backend == "keras" and self.regressor.count_outputs(build_sequences(samples)) > 1
        state["is_joint"] = is_joint
        state["regressors"] = []
        for column, values in enumerate([labels] if is_joint else labels.T):
            rows = ~np.isnan(values).reshape(len(values), -1).any(axis=1)
            inputs = self._build_inputs(samples, column, is_joint)
            state["regressors"].append(clone(self.regressor).set_params(**seeds).fit(inputs[rows], values[rows]))

    def predict_learner(self, samples: Samples, state: State) -> np.ndarray:
        outputs = np.column_stack(
            [
                fitted.predict(self._build_inputs(samples, column, state["is_joint"]))
                for column, fitted in enumerate(state["regressors"])
            ]
        )
        if not np.isfinite(outputs).all():
            raise DivergenceError(f"{self.regressor!r} predicts values that are not finite. Lower its learning rate.")
        return outputs

    def measure_size(self, target: str) -> ModelSize:
        """A scikit-learn regressor has no common count of parameters, and its bytes are those of its pickle."""
        skip, regressors = super().measure_size(target), self.states_[target]["regressors"]
        if self.backend == "keras":
            count = sum(regressor.fitted_.count_params() for regressor in regressors)
            return ModelSize(skip.parameter_count + count, skip.byte_count + 4 * count)
        try:
            return ModelSize(math.nan, skip.byte_count + len(pickle.dumps(regressors)))
        except pickle.PicklingError, TypeError, AttributeError:
            return ModelSize(math.nan, math.nan)

    def save(self, directory: str | os.PathLike[str], *, replace: bool = False) -> None:
        raise InputError("A wrapped regressor cannot be saved, since saved models hold no pickle. Use a built-in one.")

    def _build_inputs(self, samples: Samples, column: int, is_joint: bool) -> np.ndarray:
        if is_joint:
            return build_sequences(samples)
        if self.backend != "keras":
            return samples.flatten(column)
        return np.dstack([samples.windows, samples.horizon_features[:, [column] * samples.windows.shape[1]]])


def wrap_regressor(regressor: Any, seed: int = 0, **hyperparameters: Any) -> RegressionModel:
    """Return a scikit-learn regressor or a Keras model as a ForecastModel. `hyperparameters` are as for `ridge`."""
    if "keras" in sys.modules and isinstance(regressor, sys.modules["keras"].Model):
        regressor = Keras(regressor)
    if not (hasattr(regressor, "get_params") and hasattr(regressor, "predict")) or isinstance(regressor, type):
        raise InputError(f"Expected a Keras model or a scikit-learn regressor, such as Ridge(); got {regressor!r}.")
    return RegressorModel(regressor=regressor, seed=seed).set_params(**hyperparameters)
