"""The GRU, the TCN and the Transformer as Keras models, and their training loop."""

import os
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from greencast.errors import require_extra
from greencast.models.network_shapes import EXPANSION_FACTOR, KERNEL_SIZE, NORM_EPSILON, NetworkShape

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its start-up notice ignores the log level.
with require_extra("keras", "Training a GRU, TCN or Transformer"):
    import keras
    import tensorflow as tf

MAX_UNROLLED_STEPS = 8
_graph_lock = Lock()  # Fits share the variables of a traced model.


def build_network(shape: NetworkShape) -> keras.Model:
    """Return an untrained model that maps (rows, steps, features) to (rows, outputs)."""
    inputs = keras.Input((shape.step_count, shape.feature_count))
    if shape.architecture == "gru":
        encoded = keras.layers.GRU(shape.units, unroll=shape.step_count <= MAX_UNROLLED_STEPS, name="gru")(inputs)
    else:
        add_blocks = _add_convolution_blocks if shape.architecture == "tcn" else _add_attention_blocks
        encoded = add_blocks(keras.layers.Dense(shape.units, name="embedding")(inputs), shape)[:, -1]
    hidden = keras.layers.Dense(shape.dense_units, "leaky_relu", name="dense")(encoded)
    return keras.Model(inputs, keras.layers.Dense(shape.output_count, name="output")(hidden))


def get_layer_weights(model: keras.Model) -> dict[str, list[np.ndarray]]:
    return {layer.name: layer.get_weights() for layer in model.layers if layer.weights}


def train_network(
    shape: NetworkShape,
    sequences: np.ndarray,
    labels: np.ndarray,
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
) -> dict[str, list[np.ndarray]]:
    """Learn `labels` (rows, outputs) from `sequences`, and return each layer's weights. A NaN label has no loss."""
    rng = np.random.default_rng(seed)
    labels = labels.astype(np.float32)
    with _graph_lock:
        model, train_step = _trace_network(shape)
        _reset_variables(model, rng)
        for epoch in range(epochs):
            model.optimizer.learning_rate = learning_rate * (1 + np.cos(np.pi * epoch / epochs)) / 2
            for rows in np.array_split(rng.permutation(len(labels)), -(-len(labels) // batch_size)):
                train_step((tf.constant(sequences[rows]), tf.constant(labels[rows])))
        return get_layer_weights(model)


def _reset_variables(model: keras.Model, rng: np.random.Generator) -> None:
    """Draw Keras's default initial weights from `rng`, but zero the output layer, and clear Adam's state."""
    random_initializers = {
        "kernel": keras.initializers.GlorotUniform,
        "recurrent_kernel": keras.initializers.Orthogonal,
    }
    for variable in [*model.weights, *model.optimizer.variables]:
        if variable.name in random_initializers and not variable.path.startswith("output/"):
            variable.assign(random_initializers[variable.name](seed=int(rng.integers(2**31)))(variable.shape))
        else:
            variable.assign(np.full(variable.shape, variable.name == "gamma", variable.dtype))


@lru_cache(maxsize=8)
def _trace_network(shape: NetworkShape) -> tuple[keras.Model, Any]:
    """Return a compiled model and its training step. Cached, since tracing costs as much as a fit."""
    model = build_network(shape)
    model.compile(keras.optimizers.Adam(), _compute_masked_mse)
    model.optimizer.build(model.trainable_weights)
    batch = tf.TensorSpec((None, shape.step_count, shape.feature_count)), tf.TensorSpec((None, shape.output_count))
    return model, tf.function(model.train_step, autograph=False).get_concrete_function(batch)


def _compute_masked_mse(labels: Any, predicted: Any) -> Any:
    errors = keras.ops.where(keras.ops.isnan(labels), 0.0, predicted - labels)
    return keras.ops.mean(keras.ops.square(errors), axis=-1)


def _add_convolution_blocks(hidden: Any, shape: NetworkShape) -> Any:
    for dilation in shape.list_dilations():
        options = {"padding": "causal", "dilation_rate": dilation, "activation": "relu"}
        hidden += keras.layers.Conv1D(shape.units, KERNEL_SIZE, name=f"convolution_{dilation}", **options)(hidden)
    return hidden


def _add_attention_blocks(hidden: Any, shape: NetworkShape) -> Any:
    hidden += shape.build_position_encoding()
    head_width = shape.units // shape.head_count
    for block, query_count in enumerate(shape.list_query_counts()):
        tokens = keras.layers.LayerNormalization(epsilon=NORM_EPSILON, name=f"attention_norm_{block}")(hidden)
        attention = keras.layers.MultiHeadAttention(shape.head_count, head_width, name=f"attention_{block}")
        hidden = hidden[:, -query_count:] + attention(tokens[:, -query_count:], tokens)
        tokens = keras.layers.LayerNormalization(epsilon=NORM_EPSILON, name=f"feedforward_norm_{block}")(hidden)
        expanded = keras.layers.Dense(EXPANSION_FACTOR * shape.units, "relu", name=f"expansion_{block}")(tokens)
        hidden += keras.layers.Dense(shape.units, name=f"projection_{block}")(expanded)
    return hidden
