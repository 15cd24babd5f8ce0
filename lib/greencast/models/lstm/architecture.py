"""The network that both backends train: LSTM → dense (leaky ReLU) → dense (linear). Requires only NumPy.

The paper names no activation. A ReLU layer of five units dies under some seeds and predicts a constant.
"""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np

LEAKY_RELU_SLOPE = 0.2
PREDICTION_CHUNK_ROWS = 512


class LstmHyperparameters(NamedTuple):
    """The five hyperparameters that the IPSO-LSTM paper tunes. The defaults are its untuned LSTM."""

    epochs: int = 100
    batch_size: int = 128
    units: int = 50
    dense_units: int = 20
    learning_rate: float = 0.001


class Weights(NamedTuple):
    """Weights in Keras's order and layout (gates i, f, c, o), so `model.set_weights(weights)` loads them."""

    kernel: np.ndarray  # (features, 4 × units)
    recurrent_kernel: np.ndarray  # (units, 4 × units)
    bias: np.ndarray  # (4 × units,)
    dense_kernel: np.ndarray  # (units, dense_units)
    dense_bias: np.ndarray  # (dense_units,)
    output_kernel: np.ndarray  # (dense_units, outputs)
    output_bias: np.ndarray  # (outputs,)


class Checkpoint(NamedTuple):
    """A picklable snapshot of training, from which either backend resumes."""

    epoch_count: int
    state: np.ndarray  # (3, parameters): the packed weights, and Adam's first and second moments
    shuffle_rng: np.random.Generator


def predict_with_weights(weights: Weights, windows: np.ndarray) -> np.ndarray:
    """Run the forward pass in float32: `windows` (rows, steps, features) → (rows, outputs)."""
    windows = _validate_windows(windows, len(weights.kernel))
    predictions = np.empty((len(windows), len(weights.output_bias)), np.float32)
    for start in range(0, len(windows), PREDICTION_CHUNK_ROWS):
        chunk = windows[start : start + PREDICTION_CHUNK_ROWS]
        state = cell = np.zeros((len(chunk), len(weights.recurrent_kernel)), np.float32)
        for inputs in chunk.swapaxes(0, 1):
            gates = np.hsplit(inputs @ weights.kernel + state @ weights.recurrent_kernel + weights.bias, 4)
            input_gate, forget_gate, output_gate = (0.5 * np.tanh(0.5 * gates[index]) + 0.5 for index in (0, 1, 3))
            cell = forget_gate * cell + input_gate * np.tanh(gates[2])
            state = output_gate * np.tanh(cell)
        hidden = state @ weights.dense_kernel + weights.dense_bias
        hidden = np.maximum(hidden, LEAKY_RELU_SLOPE * hidden)
        predictions[start : start + len(chunk)] = hidden @ weights.output_kernel + weights.output_bias
    return predictions


def pack_weights(weights: Weights) -> np.ndarray:
    """Concatenate the three layers, each a matrix (outputs, inputs + 1) with the bias last, into a float32 vector."""
    layers = (weights.recurrent_kernel, weights.kernel, weights.bias), weights[3:5], weights[5:]
    return np.concatenate([np.vstack(layer).T.ravel() for layer in layers], dtype=np.float32)


class LstmTrainer(ABC):
    """Minimises the MSE with Adam on `windows` (rows, steps, features) and `targets` (rows, outputs).

    `seed` fixes the initial weights and every epoch's shuffle, so a shorter run is a prefix of a longer one.
    """

    def __init__(
        self,
        windows: np.ndarray,
        targets: np.ndarray,
        hyperparameters: LstmHyperparameters,
        seed: int,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        shapes = *windows.shape, *targets.shape
        if (windows.ndim, targets.ndim, len(windows)) != (3, 2, len(targets)) or min(
            *shapes, *hyperparameters[1:4]
        ) < 1:
            raise ValueError(f"Cannot train {hyperparameters} on windows {windows.shape} and targets {targets.shape}.")
        self.hyperparameters = hyperparameters
        self._windows, self._targets = (np.require(array, np.float32, ["C", "W"]) for array in (windows, targets))
        self._sizes = windows.shape[2], int(hyperparameters.units), int(hyperparameters.dense_units), targets.shape[1]
        features, units, dense_units, outputs = self._sizes
        self._layer_shapes = (4 * units, units + features + 1), (dense_units, units + 1), (outputs, dense_units + 1)
        self._layer_ends = np.cumsum(np.prod(self._layer_shapes, axis=1))
        self.epoch_count, self._state, self._shuffle_rng = deepcopy(checkpoint) or self._initialize_checkpoint(seed)
        if self._state.shape != (3, self._layer_ends[-1]):
            raise ValueError(f"checkpoint has {self._state.shape[-1]} parameters; expected {self._layer_ends[-1]}.")

    def train_to(self, epochs: int) -> Self:
        """Continue training until `epochs` epochs have run in total."""
        row_count = len(self._windows)
        batch_size = int(self.hyperparameters.batch_size)
        while self.epoch_count < epochs:
            update_count = self.epoch_count * -(-row_count // batch_size)
            self._train_epoch(self._shuffle_rng.permutation(row_count), batch_size, update_count)
            self.epoch_count += 1
        return self

    def predict(self, windows: np.ndarray) -> np.ndarray:
        """Map `windows` (rows, steps, features) to predictions (rows, outputs)."""
        return self._predict_windows(_validate_windows(windows, self._sizes[0]))

    def get_weights(self) -> Weights:
        return self._unpack_weights(self._state[0])

    def get_checkpoint(self) -> Checkpoint:
        return deepcopy(Checkpoint(self.epoch_count, self._state, self._shuffle_rng))

    @abstractmethod
    def _train_epoch(self, row_order: np.ndarray, batch_size: int, update_count: int) -> None:
        """Update `_state` with one pass over `row_order`, after `update_count` earlier Adam updates."""

    @abstractmethod
    def _predict_windows(self, windows: np.ndarray) -> np.ndarray: ...

    def _initialize_checkpoint(self, seed: int) -> Checkpoint:
        """Use Keras's defaults: Glorot-uniform kernels, an orthogonal recurrent kernel and a forget bias of 1."""

        def sample_glorot(fan_in: int, fan_out: int) -> np.ndarray:
            return rng.uniform(-1, 1, (fan_in, fan_out)) * np.sqrt(6 / (fan_in + fan_out))

        rng, shuffle_rng = np.random.default_rng(seed).spawn(2)
        features, units, dense_units, outputs = self._sizes
        q, r = np.linalg.qr(rng.normal(size=(4 * units, units)))
        lstm = sample_glorot(features, 4 * units), (q * np.sign(np.diag(r))).T, np.repeat([0, 1, 0, 0], units)
        dense = sample_glorot(units, dense_units), np.zeros(dense_units)
        parameters = pack_weights(Weights(*lstm, *dense, sample_glorot(dense_units, outputs), np.zeros(outputs)))
        return Checkpoint(0, np.pad([parameters], [(0, 2), (0, 0)]), shuffle_rng)

    def _unpack_weights(self, parameters: np.ndarray) -> Weights:
        layers = zip(np.split(parameters, self._layer_ends[:-1]), self._layer_shapes, strict=True)
        lstm, dense, output = (layer.reshape(shape).T.copy() for layer, shape in layers)
        units = self._sizes[1]
        return Weights(lstm[units:-1], lstm[:units], lstm[-1], dense[:-1], dense[-1], output[:-1], output[-1])


def _validate_windows(windows: np.ndarray, feature_count: int) -> np.ndarray:
    """Return `windows` as a writable C-ordered float32 array, the one type that the kernels are compiled for."""
    if windows.shape[2:] != (feature_count,):
        raise ValueError(f"Expected windows of {feature_count} features; got the shape {windows.shape}.")
    return np.require(windows, np.float32, ["C", "W"])
