"""The network: a causal encoder of the history, and a decoder that predicts quantiles per origin and horizon.

The median is a weighted sum of the terms from `build_network_inputs` and of attention over earlier days, with weights
that the decoder predicts. It therefore extrapolates to levels outside the training range.

Checkpoints store variables in the order in which layers are assigned. Muon leaves layers whose names contain "last" or
"embedding" to Adam.
"""

from itertools import accumulate, pairwise
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from scipy.stats import norm

from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS
from greencast.models.pretrained.network_inputs import (
    ATTENTION_SERIES,
    CONTEXT_DAYS,
    COVARIATE_TERM_COUNT,
    QUANTILE_LEVELS,
    TARGET_TERM_COUNT,
)

Tensor = Any
BLOCK_LAGS = [(0, 1, 2, 3), (0, 2, 6, 23), (0, 1, 12, 18), (0, 3, 8, 22), (0, 1, 4, 16)]  # hours
HALF_LIVES = np.array([1.0, 3.5, 14.0])  # days
HEAD_COUNT, KEY_WIDTH, VALUE_WIDTH = 4, 16, 16
NORMAL_QUANTILES = 1.2 * norm.ppf(QUANTILE_LEVELS)
# The output layer's parts for one target, in the order that `_compute_quantiles` unpacks.
OUTPUT_SIZES = [TARGET_TERM_COUNT, COVARIATE_TERM_COUNT, HEAD_COUNT, 1, 1, *[len(QUANTILE_LEVELS)] * 3]


def to_tensor(values: Any) -> Tensor:
    return ops.convert_to_tensor(values, "float32")


def apply_rms_norm(x: Tensor) -> Tensor:
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + 1e-5)


def create_dense(units: int, name: str | None = None, zero_init: bool = False) -> layers.Layer:
    return layers.Dense(units, name=name, kernel_initializer="zeros" if zero_init else "glorot_uniform")


class EncoderBlock(layers.Layer):
    """A causal convolution over `lags`, then gated exponential moving averages of the same hour on earlier days."""

    def __init__(self, width: int, lags: tuple[int, ...]) -> None:
        super().__init__()
        self.width, self.lags = width, lags
        self.lag_input = create_dense(2 * width)
        self.lag_output = create_dense(width, zero_init=True)
        self.seasonal_input = create_dense(width)
        self.seasonal_gate = create_dense(3 * width // 2)
        self.seasonal_output = create_dense(width, zero_init=True)
        self.daily_output = create_dense(width, zero_init=True)
        day_lags = np.subtract.outer(np.arange(CONTEXT_DAYS), np.arange(CONTEXT_DAYS))
        self.decay_kernels = np.tril(0.5 ** (np.abs(day_lags) / HALF_LIVES[:, None, None])).astype(np.float32)

    def call(self, state: Tensor) -> Tensor:
        """Map (houses, hours, width) to the same shape."""
        hours = 24 * CONTEXT_DAYS
        half = self.width // 2
        hourly_shape, daily_shape = (-1, hours, 2 * half), (-1, CONTEXT_DAYS, 24, 2 * half)
        padded = ops.pad(apply_rms_norm(state), [(0, 0), (24, 0), (0, 0)])
        lagged = ops.concatenate([padded[:, 24 - lag : 24 - lag + hours] for lag in self.lags], -1)
        state = state + self.lag_output(ops.relu(self.lag_input(lagged)))
        normalised = apply_rms_norm(state)
        projected = self.seasonal_input(normalised)
        weights = ops.sigmoid(projected[..., :half]) + 0.01
        weighted = ops.concatenate([weights, weights * projected[..., half:]], -1)
        weighted = ops.reshape(weighted, (-1, CONTEXT_DAYS, 24 * 2 * half))
        totals = [ops.reshape(ops.matmul(to_tensor(kernel), weighted), hourly_shape) for kernel in self.decay_kernels]
        means = [total[..., half:] / total[..., :half] for total in totals]
        daily_means = ops.mean(ops.reshape(ops.concatenate(means[1:], -1), daily_shape), axis=2)
        previous_day = ops.pad(self.daily_output(daily_means), [(0, 0), (1, 0), (0, 0)])[:, :CONTEXT_DAYS, None]
        state = state + self.seasonal_output(ops.concatenate(means, -1) * ops.sigmoid(self.seasonal_gate(normalised)))
        return ops.reshape(ops.reshape(state, daily_shape) + previous_day, hourly_shape)


class QuantileNetwork(keras.Model):
    """Maps `NetworkInputs.arrays` to normalised quantiles: (houses, 24, rows, TARGETS, mean/low/high, levels)."""

    def __init__(self, width: int, depth: int, decoder_width: int) -> None:
        super().__init__(autocast=False)
        self.history_projection = create_dense(width, "first")
        self.blocks = [EncoderBlock(width, lags) for lags in BLOCK_LAGS[:depth]]
        self.origin_projection = create_dense(2 * decoder_width)
        self.seasonal_projection = create_dense(2 * decoder_width)
        self.direct_projection = create_dense(2 * decoder_width)
        self.horizon_embedding = layers.Embedding(
            MAX_HORIZON_HOURS, 2 * decoder_width, embeddings_initializer="zeros", name="embedding"
        )
        self.key_projection = create_dense(KEY_WIDTH)
        self.value_projection = create_dense(VALUE_WIDTH)
        self.query_projection = create_dense(HEAD_COUNT * KEY_WIDTH)
        self.recency_projection = create_dense(HEAD_COUNT, "last_recency", zero_init=True)
        self.attention_projection = create_dense(decoder_width)
        self.hidden_layer = create_dense(decoder_width)
        self.output_layer = create_dense(2 * sum(OUTPUT_SIZES), "last", zero_init=True)

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.compute_outputs(inputs)[0]

    def compute_outputs(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the quantiles and the last hidden layer's activations."""
        encoded = self.history_projection(ops.moveaxis(inputs["history"], 0, -1))
        for block in self.blocks:
            encoded = block(encoded)
        encoded = apply_rms_norm(encoded)
        state = self.direct_projection(ops.moveaxis(inputs["direct"], 0, -1))
        state = state + self.horizon_embedding(inputs["horizon"])
        state = state + self.seasonal_projection(ops.take(encoded, inputs["then"], axis=1))
        state = state + self.origin_projection(ops.take(encoded, inputs["now"], axis=1))[:, None]
        activation, gate = ops.split(state, 2, axis=-1)
        state = ops.silu(activation) * (1 + gate)
        readings, values = self._apply_attention(inputs, encoded, state)
        context = ops.concatenate([readings * ops.rsqrt(1 + 0.1 * readings * readings), values], -1)
        context = ops.reshape(context, (*ops.shape(state)[:3], HEAD_COUNT * (len(ATTENTION_SERIES) + VALUE_WIDTH)))
        state = state + ops.silu(self.attention_projection(ops.concatenate([state, context], -1)))
        hidden = ops.silu(self.hidden_layer(state))
        return self._compute_quantiles(inputs, self.output_layer(hidden), readings), hidden

    def _apply_attention(self, inputs: dict[str, Tensor], encoded: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Attend to the same hour on earlier days. Return readings and values, each (houses, 24, rows, heads, _)."""

        def group_by_hour(hourly: Tensor) -> Tensor:
            return ops.swapaxes(ops.reshape(hourly, (-1, CONTEXT_DAYS, 24, hourly.shape[-1])), 1, 2)

        house_count, _, row_count, _ = ops.shape(state)
        flat_shape, head_shape = (house_count, 24, row_count * HEAD_COUNT), (house_count, 24, row_count, HEAD_COUNT)
        queries = ops.reshape(self.query_projection(state), (*flat_shape, KEY_WIDTH))
        logits = ops.matmul(queries, ops.swapaxes(group_by_hour(self.key_projection(encoded)), 2, 3)) / KEY_WIDTH**0.5
        logits = ops.reshape(logits, (*head_shape, CONTEXT_DAYS))
        recency = self.recency_projection(state) + to_tensor([0.3, 0.8, 1.4, 2.5])
        logits = logits - recency[..., None] * inputs["age"][:, :, None] + inputs["unseen"][:, :, None]  # causal mask
        attention = ops.reshape(ops.softmax(logits), (*flat_shape, CONTEXT_DAYS))
        readings = ops.matmul(attention, group_by_hour(ops.moveaxis(inputs["recalled"], 0, -1)))
        values = ops.matmul(attention, group_by_hour(self.value_projection(encoded)))
        base, scale = (ops.moveaxis(inputs[name], 0, -1)[:, :, :, None] for name in ("base", "scale"))
        readings = (ops.reshape(readings, (*head_shape, len(ATTENTION_SERIES))) - base) / scale
        return readings, ops.reshape(values, (*head_shape, VALUE_WIDTH))

    def _compute_quantiles(self, inputs: dict[str, Tensor], output: Tensor, readings: Tensor) -> Tensor:
        output = ops.reshape(output, (*ops.shape(output)[:3], 2, sum(OUTPUT_SIZES)))
        target_weights, covariate_weights, head_weights, shift, log_width, level_offsets, low, high = (
            output[..., start:end] for start, end in pairwise([0, *accumulate(OUTPUT_SIZES)])
        )
        scales = ops.transpose(inputs["sizes"], (2, 3, 4, 1, 0))
        terms = [
            target_weights * ops.transpose(inputs["own_terms"], (2, 3, 4, 1, 0)) / 2,
            covariate_weights * ops.moveaxis(inputs["shared_terms"], 0, -1)[:, :, :, None] / 2,
            (head_weights + 0.5 / HEAD_COUNT) * ops.swapaxes(readings[..., :2], 3, 4),
            shift * scales[..., :1],
        ]
        median = ops.sum(ops.concatenate(terms, -1), axis=-1, keepdims=True)
        width = scales[..., :1] * ops.exp(ops.clip(log_width, -5, 6))
        mean = median + width * (to_tensor(NORMAL_QUANTILES) + level_offsets * to_tensor(abs(NORMAL_QUANTILES) / 2))
        below, above = (ops.softplus(1.5 * offset + 0.55) for offset in (low, high))
        return ops.stack([mean, mean - scales[..., 1:2] * below, mean + scales[..., 2:] * above], axis=-2)


def compute_quantile_loss(targets: Tensor, quantiles: Tensor) -> Tensor:
    """Return the pinball loss, weighted toward the median and tails. The last axis of `targets` is (value, weight)."""
    level_weights = to_tensor([2, 1.5, 1, 1, 3, 1, 1, 1.5, 2]) / 14
    residuals = targets[..., :1] - quantiles
    losses = ops.relu(residuals) + (to_tensor(QUANTILE_LEVELS) - 1) * residuals
    return ops.sum(losses * level_weights * targets[..., 1:])
