"""A GRU, a temporal convolutional network and a small Transformer. Keras trains them, and NumPy predicts.

Each reads the LSTM's inputs and ends as the LSTM does: encoder → dense (leaky ReLU) → an output per horizon.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax

from greencast.errors import InputError
from greencast.models.base import State
from greencast.models.lstm.architecture import LEAKY_RELU_SLOPE, PREDICTION_CHUNK_ROWS
from greencast.models.lstm.lstm_model import build_sequences
from greencast.models.network_shapes import KERNEL_SIZE, NORM_EPSILON, NetworkShape
from greencast.models.regression import RegressionModel
from greencast.models.samples import Samples

type Layers = dict[str, list[np.ndarray]]  # Each layer's weights by its name, in Keras's order and layout.


@dataclass(kw_only=True, eq=False)
class SequenceNetwork(RegressionModel):
    """Trained by Adam on the MSE, with a cosine decay of the learning rate. Subclasses implement `encode_sequences`.

    Args:
        units: The width of the encoder.
        shrinkage: With the default preprocessing, the factor on the network's correction to the linear forecast.
    """

    cache_component: ClassVar[str | None] = "networks"
    backend: ClassVar[str] = "keras"
    required_extra: ClassVar[tuple[str, str] | None] = "keras", "tensorflow"

    max_rows: int = 10_000
    epochs: int = 15
    batch_size: int = 64
    units: int = 32
    dense_units: int = 16
    learning_rate: float = 0.003
    shrinkage: float = 0.4

    def encode_sequences(self, sequences: np.ndarray, layers: Layers, shape: NetworkShape) -> np.ndarray:
        """Map `sequences` (rows, steps, features) to the encoder's output at the last step, (rows, units)."""
        raise NotImplementedError

    def build_shape(self, sequences: np.ndarray, output_count: int) -> NetworkShape:
        self.validate_counts("epochs", "batch_size", "units", "dense_units")
        _, step_count, feature_count = sequences.shape
        return NetworkShape(self.name, step_count, feature_count, output_count, int(self.units), int(self.dense_units))

    def fit_learner(self, samples: Samples, labels: np.ndarray, state: State) -> None:
        for name in ["learning_rate", "shrinkage"]:
            if not (isinstance(value := getattr(self, name), Real) and float(value) > 0):
                raise InputError(f"{name} should be a positive number; got {value!r}.")
        sequences = build_sequences(samples)
        shape = self.build_shape(sequences, labels.shape[1])
        from greencast.models.keras_training import train_network

        options: dict[str, Any] = {name: getattr(self, name) for name in ["epochs", "batch_size", "learning_rate"]}
        for name, weights in train_network(shape, sequences, labels, seed=int(self.seed), **options).items():
            state["arrays"] |= {f"{name}.{index}": array for index, array in enumerate(weights)}

    def predict_learner(self, samples: Samples, state: State) -> np.ndarray:
        layers: Layers = {}
        for key, array in state["arrays"].items():
            layers.setdefault(key.partition(".")[0], []).append(array)
        outputs = self.run_forward_pass(build_sequences(samples), layers)
        return outputs * (self.shrinkage if self.preprocessing == "default" else 1.0)

    def run_forward_pass(self, sequences: np.ndarray, layers: Layers) -> np.ndarray:
        """Map `sequences` (rows, steps, features) to scaled outputs (rows, horizons)."""
        shape = self.build_shape(sequences, len(layers["output"][1]))
        chunks = np.split(sequences, range(PREDICTION_CHUNK_ROWS, len(sequences), PREDICTION_CHUNK_ROWS))
        encoded = np.concatenate([self.encode_sequences(chunk, layers, shape) for chunk in chunks])
        hidden = _apply_dense(encoded, layers["dense"])
        return _apply_dense(np.maximum(hidden, LEAKY_RELU_SLOPE * hidden), layers["output"])


@dataclass(kw_only=True, eq=False)
class GruModel(SequenceNetwork):
    """A gated recurrent unit (Cho et al., 2014), with the reset gate applied after the recurrent product."""

    name: ClassVar[str] = "gru"

    def encode_sequences(self, sequences: np.ndarray, layers: Layers, shape: NetworkShape) -> np.ndarray:
        kernel, recurrent_kernel, (input_bias, recurrent_bias) = layers["gru"]
        state = np.zeros((len(sequences), shape.units), np.float32)
        for inputs in sequences.swapaxes(0, 1):
            from_inputs = np.hsplit(inputs @ kernel + input_bias, 3)
            from_state = np.hsplit(state @ recurrent_kernel + recurrent_bias, 3)
            update_gate = expit(from_inputs[0] + from_state[0])
            reset_gate = expit(from_inputs[1] + from_state[1])
            state = update_gate * state + (1 - update_gate) * np.tanh(from_inputs[2] + reset_gate * from_state[2])
        return state


@dataclass(kw_only=True, eq=False)
class TcnModel(SequenceNetwork):
    """Residual causal convolutions (after Bai et al., 2018), whose dilation doubles until they span the window."""

    name: ClassVar[str] = "tcn"

    def encode_sequences(self, sequences: np.ndarray, layers: Layers, shape: NetworkShape) -> np.ndarray:
        hidden = _apply_dense(sequences, layers["embedding"])
        for dilation in shape.list_dilations():
            kernel, bias = layers[f"convolution_{dilation}"]
            padded = np.pad(hidden, [(0, 0), ((KERNEL_SIZE - 1) * dilation, 0), (0, 0)])
            taps = [padded[:, tap * dilation :][:, : shape.step_count] @ kernel[tap] for tap in range(KERNEL_SIZE)]
            hidden = hidden + np.maximum(sum(taps) + bias, 0)
        return hidden[:, -1]


@dataclass(kw_only=True, eq=False)
class TransformerModel(SequenceNetwork):
    """A pre-norm Transformer encoder (Vaswani et al., 2017) with a token per step and sinusoidal positions.

    Args:
        layer_count: The number of encoder blocks.
        head_count: The attention heads of a block, each `units // head_count` wide.
    """

    name: ClassVar[str] = "transformer"

    layer_count: int = 1
    head_count: int = 2

    def build_shape(self, sequences: np.ndarray, output_count: int) -> NetworkShape:
        shape = super().build_shape(sequences, output_count)
        self.validate_counts("layer_count", "head_count")
        if self.head_count > self.units:
            raise InputError(f"head_count should be at most units={self.units}; got {self.head_count}.")
        return shape._replace(layer_count=int(self.layer_count), head_count=int(self.head_count))

    def encode_sequences(self, sequences: np.ndarray, layers: Layers, shape: NetworkShape) -> np.ndarray:
        hidden = _apply_dense(sequences, layers["embedding"]) + shape.build_position_encoding()
        for block, query_count in enumerate(shape.list_query_counts()):
            tokens = _normalize_layer(hidden, layers[f"attention_norm_{block}"])
            attended = _apply_attention(tokens[:, -query_count:], tokens, layers[f"attention_{block}"])
            hidden = hidden[:, -query_count:] + attended
            tokens = _normalize_layer(hidden, layers[f"feedforward_norm_{block}"])
            expanded = np.maximum(_apply_dense(tokens, layers[f"expansion_{block}"]), 0)
            hidden = hidden + _apply_dense(expanded, layers[f"projection_{block}"])
        return hidden[:, -1]


def _apply_dense(inputs: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    return inputs @ weights[0] + weights[1]


def _normalize_layer(inputs: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    deviations = inputs - inputs.mean(axis=-1, keepdims=True)
    return deviations / np.sqrt(inputs.var(axis=-1, keepdims=True) + NORM_EPSILON) * weights[0] + weights[1]


def _apply_attention(query_tokens: np.ndarray, tokens: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """`weights` are the kernel and bias of the query, key, value and output projections."""
    query, key, value = (
        (np.tensordot(inputs, weights[2 * index], 1) + weights[2 * index + 1]).swapaxes(1, 2)
        for index, inputs in enumerate([query_tokens, tokens, tokens])
    )  # Each is (rows, heads, steps, head width).
    attended = softmax(query @ key.swapaxes(2, 3) / key.shape[-1] ** 0.5, axis=-1) @ value
    return np.tensordot(attended.swapaxes(1, 2), weights[6], 2) + weights[7]
