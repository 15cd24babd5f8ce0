"""The LSTM on TensorFlow and Keras. For the same seed it equals the Numba backend up to rounding."""

import os
from functools import lru_cache
from threading import RLock
from typing import Any

import numpy as np

from greencast.errors import require_extra
from greencast.models.lstm.architecture import (
    PREDICTION_CHUNK_ROWS,
    LstmHyperparameters,
    LstmTrainer,
    Weights,
    pack_weights,
)

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its start-up notice ignores the log level.
with require_extra("keras", "The LSTM's Keras backend"):
    import keras
    import tensorflow as tf

_GRAPH_LOCK = RLock()  # Trainers share the variables of a traced model. TensorFlow parallelises each call itself.


def build_keras_model(
    step_count: int, feature_count: int, output_count: int, hyperparameters: LstmHyperparameters
) -> keras.Model:
    """Return a compiled, untrained model that maps (rows, step_count, feature_count) to (rows, output_count)."""
    lstm = keras.layers.LSTM(int(hyperparameters.units))
    dense = keras.layers.Dense(int(hyperparameters.dense_units), activation="leaky_relu")
    model = keras.Sequential([keras.Input((step_count, feature_count)), lstm, dense, keras.layers.Dense(output_count)])
    model.compile(keras.optimizers.Adam(float(hyperparameters.learning_rate)), "mse")
    model.optimizer.build(model.trainable_weights)
    return model


def to_keras_model(weights: Weights, step_count: int) -> keras.Model:
    """Return a compiled model with the trained `weights`, for windows of `step_count` steps."""
    units, dense_units = weights.dense_kernel.shape
    hyperparameters = LstmHyperparameters(units=units, dense_units=dense_units)
    model = build_keras_model(step_count, len(weights.kernel), len(weights.output_bias), hyperparameters)
    model.set_weights(weights)
    return model


@lru_cache(maxsize=16)
def _trace_model(step_count: int, features: int, units: int, dense_units: int, outputs: int) -> tuple[Any, Any, Any]:
    """Return a model, its training step and its forward pass. Cached, since tracing costs more than an epoch."""
    model = build_keras_model(step_count, features, outputs, LstmHyperparameters(units=units, dense_units=dense_units))
    windows, targets = tf.TensorSpec((None, step_count, features)), tf.TensorSpec((None, outputs))
    train_step = tf.function(model.train_step, autograph=False).get_concrete_function((windows, targets))
    return model, train_step, tf.function(model, autograph=False).get_concrete_function(windows)


class KerasTrainer(LstmTrainer):
    """An `LstmTrainer` on Keras's layers and optimiser."""

    def _train_epoch(self, row_order: np.ndarray, batch_size: int, update_count: int) -> None:
        with _GRAPH_LOCK:
            model, train_step, _ = _trace_model(self._windows.shape[1], *self._sizes)
            weights, *moments = map(self._unpack_weights, self._state)
            model.set_weights(weights)
            # Adam's variables: the update count, the learning rate, then both moments of each weight array.
            interleaved = [moment for pair in zip(*moments, strict=True) for moment in pair]
            model.optimizer.set_weights(
                [np.int64(update_count), np.float32(self.hyperparameters.learning_rate), *interleaved]
            )
            for rows in np.split(row_order, range(batch_size, len(row_order), batch_size)):
                train_step((tf.constant(self._windows[rows]), tf.constant(self._targets[rows])))
            interleaved = [variable.numpy() for variable in model.optimizer.variables[2:]]
            for index, arrays in enumerate([model.get_weights(), interleaved[::2], interleaved[1::2]]):
                self._state[index] = pack_weights(Weights(*arrays))

    def _predict_windows(self, windows: np.ndarray) -> np.ndarray:
        with _GRAPH_LOCK:
            model, _, run_forward_pass = _trace_model(windows.shape[1], *self._sizes)
            model.set_weights(self.get_weights())
            chunks = np.split(windows, range(PREDICTION_CHUNK_ROWS, len(windows), PREDICTION_CHUNK_ROWS))
            return np.concatenate([run_forward_pass(tf.constant(chunk)).numpy() for chunk in chunks])
