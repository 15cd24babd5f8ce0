"""The LSTM as a forecast model, with an output for each horizon. Prediction needs only NumPy."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from greencast.caching import compute_cache_key
from greencast.errors import InputError, Parameter
from greencast.evaluation.splits import Fold
from greencast.evaluation.task import ForecastTask
from greencast.models.base import State
from greencast.models.lstm.architecture import LstmHyperparameters, Weights, predict_with_weights
from greencast.models.regression import RegressionModel
from greencast.models.samples import Samples, Steps

MIN_COST_UNITS = 48  # A search gains little time below this size, and would trade accuracy for it.
HORIZON_BIN_COUNT = 3
UNTUNED = LstmHyperparameters()


@dataclass(kw_only=True, eq=False)
class LstmPredictor(RegressionModel):
    """What the untuned and the tuned LSTM share.

    Args:
        backend: "numba" or "keras". They agree to rounding.
        shrinkage: With the default preprocessing, the factor on the network's correction to the linear forecast.
    """

    cache_component: ClassVar[str | None] = "lstm"

    max_rows: int = 10_000
    backend: str = "numba"
    shrinkage: float = 0.4

    def get_output_factor(self) -> float:
        return self.shrinkage if self.preprocessing == "default" else 1.0

    def predict_learner(self, samples: Samples, state: State) -> np.ndarray:
        weights = Weights(*(state["arrays"][name] for name in Weights._fields))
        return predict_with_weights(weights, build_sequences(samples)) * self.get_output_factor()


@dataclass(kw_only=True, eq=False)
class LstmModel(LstmPredictor):
    """LSTM → dense → outputs, trained by Adam on the MSE. The defaults are the IPSO-LSTM paper's untuned network."""

    name: ClassVar[str] = "lstm"
    stepwise_names: ClassVar[tuple[str, ...]] = LstmHyperparameters._fields  # What `create_objective` can vary.

    epochs: int = UNTUNED.epochs
    batch_size: int = UNTUNED.batch_size
    units: int = UNTUNED.units
    dense_units: int = UNTUNED.dense_units
    learning_rate: float = UNTUNED.learning_rate

    def get_network_hyperparameters(self) -> LstmHyperparameters:
        self.validate_counts("epochs", "batch_size", "units", "dense_units")
        if not (isinstance(self.learning_rate, int | float) and self.learning_rate > 0):
            raise InputError(f"learning_rate should be a positive number; got {self.learning_rate!r}.")
        return LstmHyperparameters(*(getattr(self, name) for name in LstmHyperparameters._fields))

    def fit_learner(self, samples: Samples, labels: np.ndarray, state: State) -> None:
        hyperparameters = self.get_network_hyperparameters()
        trainer = import_trainer(self.backend)(
            *self._build_training_arrays(samples, labels), hyperparameters, self.seed
        )
        state["arrays"] |= trainer.train_to(self.epochs).get_weights()._asdict()

    def create_objective(self, table: pd.DataFrame, task: ForecastTask, fold: Fold) -> LstmObjective:
        """Return the validation RMSE of the task's one target on `fold`, as an objective for successive halving."""
        (target,), training = task.targets, Steps.from_table(fold.select_training_rows(table, task), task)
        origins = self.select_origins(training, target)
        samples, labels, state = self.prepare_training(training, target, origins, len(training.means))
        steps = Steps.from_table(table, task)
        origins = steps.means.index.get_indexer(fold.origins)
        origins = origins[(origins >= 0) & steps.has_inputs(target)[origins]]
        validation = self.build_samples(steps, target, origins)
        scaled = self.scale_samples(validation, state)
        residuals = steps.get_labels(target, origins) - self.predict_samples(validation, state, use_learner=False)
        scale = np.array(state["scalers"]["target"]["scale"]) * self.get_output_factor()
        arrays = *self._build_training_arrays(samples, labels), build_sequences(scaled), residuals, scale
        return LstmObjective(*arrays, self.get_network_hyperparameters(), self.seed, self.backend)

    def _build_training_arrays(self, samples: Samples, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every output needs a label. A missing one is a residual of zero or, for the level, interpolated."""
        if self.preprocessing == "paper" and np.isnan(labels).any():
            labels = pd.DataFrame(labels.T).interpolate(limit_direction="both").to_numpy().T
        return build_sequences(samples), np.nan_to_num(labels).astype(np.float32)


@dataclass(frozen=True, eq=False)
class LstmObjective:
    """A `search.Stepwise` objective: the validation RMSE after each epoch, in the target's unit."""

    sequences: np.ndarray
    labels: np.ndarray
    validation_sequences: np.ndarray
    validation_labels: np.ndarray  # In the target's unit, with NaN where nothing was observed.
    output_scale: np.ndarray
    defaults: LstmHyperparameters
    seed: int
    backend: str
    budget: str = "epochs"

    def fingerprint(self) -> str:
        return compute_cache_key("lstm", self)

    def cost(self, parameters: dict[str, Any]) -> float:
        """Proportional to the measured time of an epoch, which the batch size hardly changes, from MIN_COST_UNITS."""
        return float((max(self.defaults._replace(**parameters).units, MIN_COST_UNITS) + 8) ** 2)

    def compute_rmse(self, outputs: np.ndarray) -> float:
        """Return the RMSE of a network's `outputs` for `validation_sequences`, over the observed labels."""
        errors = outputs * self.output_scale - self.validation_labels
        return float(np.sqrt(np.mean(errors[~np.isnan(self.validation_labels)] ** 2)))

    def advance(self, parameters: dict[str, Any], state: Any, steps: int) -> tuple[list[float], Any]:
        losses, checkpoint = (list(state[0]), state[1]) if state else ([], None)
        hyperparameters = self.defaults._replace(**parameters)
        trainer = import_trainer(self.backend)(self.sequences, self.labels, hyperparameters, self.seed, checkpoint)
        while len(losses) < steps and math.isfinite(sum(losses)):
            losses.append(self.compute_rmse(trainer.train_to(len(losses) + 1).predict(self.validation_sequences)))
        losses += [math.inf] * (steps - len(losses))
        return losses, (losses, trainer.get_checkpoint()) if steps < hyperparameters.epochs else None


def build_sequences(samples: Samples) -> np.ndarray:
    """Return (origins, lookback, features): each window with the horizon features, averaged in bins, at every step."""
    horizon_count = samples.horizon_features.shape[1]
    edges = np.unique(np.geomspace(1, horizon_count, HORIZON_BIN_COUNT).round().astype(int))
    binned = np.hstack([part.mean(axis=1) for part in np.split(samples.horizon_features, edges[:-1], axis=1)])
    return np.dstack([samples.windows, binned[:, None].repeat(samples.windows.shape[1], axis=1)]).astype(np.float32)


def import_trainer(backend: str) -> Any:
    if backend == "numba":
        from greencast.models.lstm.numba_backend import NumbaTrainer

        return NumbaTrainer
    if backend == "keras":
        from greencast.models.lstm.keras_backend import KerasTrainer

        return KerasTrainer
    raise InputError(t"{Parameter('backend')} should be numba or keras; got {backend!r}.")
