"""The forward pass, backpropagation and Adam, compiled by Numba.

The batch is the last axis everywhere, so each gate is one contiguous vector whatever the network's size. Parameters
have the layout of `pack_weights`: the LSTM matrix's rows are the gates i, f, c, o, and its columns are the state, the
features and the bias. `sizes` is (features, units, dense units, outputs).
"""

import numpy as np
from numpy import float32 as f32

from greencast.models.lstm.architecture import LEAKY_RELU_SLOPE
from greencast.models.lstm.matmul import (
    LANES,
    allocate_matrix,
    compile_helper,
    compile_kernel,
    multiply_matrices,
    transpose_matrix,
)

type Sizes = tuple[int, int, int, int]
type Array = np.ndarray

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # Keras's defaults for Adam.
MAX_CHUNK_ROWS = 96  # Windows per forward pass, so that their activations stay in the CPU cache.
ONE = f32(1)


@compile_kernel
def tanh(x: f32) -> f32:
    """A minimax rational approximation on [-8, 8], within 5e-7. Unlike the C library's, it vectorises."""
    x = f32(-8) if x < f32(-8) else x
    x = f32(8) if x > f32(8) else x
    s = x * x
    numerator = ((s + f32(258.21783)) * s + f32(11310.096)) * s + f32(87501.07)
    denominator = ((f32(0.021518378) * s + f32(20.88382)) * s + f32(2083.887)) * s + f32(40477.02)
    return x * numerator / (denominator * s + f32(87501.086))


@compile_helper
def _split_layers(parameters: Array, sizes: Sizes) -> tuple[Array, Array, Array]:
    features, units, dense_units, outputs = sizes
    lstm_end = 4 * units * (units + features + 1)
    dense_end = lstm_end + dense_units * (units + 1)
    lstm, dense, output = parameters[:lstm_end], parameters[lstm_end:dense_end], parameters[dense_end:]
    return lstm.reshape(4 * units, -1), dense.reshape(dense_units, -1), output.reshape(outputs, -1)


@compile_helper
def _fill_array(array: Array, value: float) -> Array:
    flat = array.reshape(-1)
    for k in range(len(flat)):  # Unlike slice assignment, a loop vectorises and compiles quickly.
        flat[k] = value
    return array


@compile_helper
def _copy_matrix(source: Array, out: Array) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = source[row, column]


@compile_helper
def _apply_leaky_slope(values: Array, inputs: Array) -> None:
    for row in range(len(values)):
        for k in range(values.shape[1]):
            values[row, k] *= ONE if inputs[row, k] > 0 else f32(LEAKY_RELU_SLOPE)


@compile_helper
def _step_forward(activations: Array, previous_cell: Array, state: Array) -> None:
    """Activate the gates in rows 0-3 of `activations`, write the cell and its tanh to rows 4-5, and write `state`."""
    i, f, c, o = activations[0], activations[1], activations[2], activations[3]  # Unpacking would not vectorise.
    cell, cell_tanh = activations[4], activations[5]
    for gate in (i, f, o):
        for k in range(len(gate)):
            gate[k] = f32(0.5) * tanh(f32(0.5) * gate[k]) + f32(0.5)
    for k in range(len(cell)):
        c[k] = tanh(c[k])
        cell[k] = f[k] * previous_cell[k] + i[k] * c[k]
    for k in range(len(cell)):
        cell_tanh[k] = tanh(cell[k])
        state[k] = o[k] * cell_tanh[k]


@compile_helper
def _step_backward(activations: Array, previous_cell: Array, state_gradient: Array, cell_gradient: Array) -> None:
    """Replace the gate activations by the gradients of their inputs, and move `cell_gradient` one step back."""
    for k in range(len(previous_cell)):
        i, f, c, o = activations[0, k], activations[1, k], activations[2, k], activations[3, k]
        cell_tanh = activations[5, k]
        tanh_gradient = state_gradient[k] * o
        gradient = cell_gradient[k] + tanh_gradient * (ONE - cell_tanh * cell_tanh)
        activations[1, k] = gradient * f * previous_cell[k] * (ONE - f)
        activations[0, k] = gradient * i * c * (ONE - i)
        activations[2, k] = gradient * i * (ONE - c * c)
        activations[3, k] = tanh_gradient * cell_tanh * (ONE - o)
        cell_gradient[k] = gradient * f


@compile_helper
def _run_forward(parameters: Array, sizes: Sizes, windows: Array, rows: Array, slot_count: int) -> tuple[Array, ...]:
    """Return the predictions (outputs, padded rows), and the values that backpropagation requires.

    Step t reads slot t and writes slot t + 1, modulo `slot_count`: 2 for prediction, steps + 1 for training.
    """
    features, units, dense_units, outputs = sizes
    lstm, dense, output = _split_layers(parameters, sizes)
    hidden, predictions = allocate_matrix(dense_units + 1, len(rows)), allocate_matrix(outputs, len(rows))
    width = hidden.shape[1]
    inputs = allocate_matrix(slot_count * lstm.shape[1], width).reshape(slot_count, -1, width)
    activations = allocate_matrix(slot_count * 6 * units, width).reshape(slot_count, 6, -1)
    _fill_array(inputs[0], 0.0)
    _fill_array(activations[0, 4], 0.0)
    for t in range(windows.shape[1]):
        old, new = t % slot_count, (t + 1) % slot_count
        _fill_array(inputs[old, -1], 1.0)
        step_inputs = inputs[old, units:]
        for k in range(width):
            row = rows[min(k, len(rows) - 1)]
            for feature in range(features):
                step_inputs[feature, k] = windows[row, t, feature]
        start = 0 if t else units  # The initial state is zero.
        multiply_matrices(lstm[:, start:], inputs[old, start:], activations[new].reshape(-1, width), False)
        _step_forward(activations[new], activations[old, 4], inputs[new].reshape(-1))
    dense_inputs = inputs[windows.shape[1] % slot_count]
    _fill_array(dense_inputs[units], 1.0)
    _fill_array(hidden[-1], 1.0)
    multiply_matrices(dense, dense_inputs, hidden, False)
    _apply_leaky_slope(hidden, hidden)
    multiply_matrices(output, hidden, predictions, False)
    return predictions, hidden, inputs, activations


@compile_helper
def _add_weight_gradient(output_gradient: Array, inputs: Array, buffer: Array, total: Array, start: int) -> None:
    """total += output_gradient @ inputs.T from column `start` on, transposing into `buffer` (rows, padded inputs)."""
    transpose_matrix(inputs[start:], buffer[:, start:])
    multiply_matrices(output_gradient[:, : len(buffer)], buffer[:, start:], total[:, start:], True)


@compile_kernel
def predict(parameters: Array, sizes: Sizes, windows: Array) -> Array:
    """Map `windows` (rows, steps, features) to predictions (rows, outputs)."""
    predictions = np.empty((len(windows), sizes[3]), f32)
    for start in range(0, len(windows), MAX_CHUNK_ROWS):
        end = min(start + MAX_CHUNK_ROWS, len(windows))
        chunk_predictions = _run_forward(parameters, sizes, windows, np.arange(start, end), np.intp(2))[0]
        _copy_matrix(chunk_predictions.T, predictions[start:end])
    return predictions


@compile_kernel
def compute_gradient(parameters: Array, sizes: Sizes, windows: Array, targets: Array, batch: Array) -> Array:
    """Return the gradient of the MSE over the row indices in `batch`, in the layout of `parameters`."""
    _, units, dense_units, outputs = sizes
    layers = _split_layers(parameters, sizes)
    sums = [_fill_array(allocate_matrix(len(layer), layer.shape[1]), 0.0) for layer in layers]
    kernels = [np.empty(shape, f32) for shape in ((units, 4 * units), (units, dense_units), (dense_units, outputs))]
    for index in range(3):
        _copy_matrix(layers[index].T, kernels[index])
    chunk_count = -(-len(batch) // MAX_CHUNK_ROWS)
    chunk_size = -(-len(batch) // (16 * chunk_count)) * 16  # Whole vectors, and equal on every CPU.
    padded_buffer = _fill_array(allocate_matrix(chunk_size, max(layers[0].shape[1], dense_units + 1)), 0.0)
    for start in range(0, len(batch), chunk_size):
        rows = batch[start : start + chunk_size]
        buffer = padded_buffer[: len(rows)]
        errors, hidden, inputs, activations = _run_forward(parameters, sizes, windows, rows, windows.shape[1] + 1)
        for j in range(outputs):
            for k in range(len(rows)):
                errors[j, k] = (errors[j, k] - targets[rows[k], j]) * 2 / (len(batch) * outputs)
        hidden_gradient, state_gradient = allocate_matrix(dense_units, len(rows)), allocate_matrix(units, len(rows))
        multiply_matrices(kernels[2], errors, hidden_gradient, False)
        _apply_leaky_slope(hidden_gradient, hidden)
        multiply_matrices(kernels[1], hidden_gradient, state_gradient, False)
        _add_weight_gradient(errors, hidden, buffer, sums[2], np.intp(0))
        _add_weight_gradient(hidden_gradient, inputs[-1, : units + 1], buffer, sums[1], np.intp(0))
        cell_gradient = _fill_array(allocate_matrix(units, len(rows)), 0.0).reshape(-1)
        for t in range(windows.shape[1] - 1, -1, -1):
            _step_backward(activations[t + 1], activations[t, 4], state_gradient.reshape(-1), cell_gradient)
            gate_gradient = activations[t + 1, :4].reshape(4 * units, -1)
            _add_weight_gradient(gate_gradient, inputs[t], buffer, sums[0], 0 if t else units // LANES * LANES)
            if t:
                multiply_matrices(kernels[0], gate_gradient, state_gradient, False)
    gradient = np.empty(len(parameters), f32)
    for index, layer in enumerate(_split_layers(gradient, sizes)):
        _copy_matrix(sums[index], layer)
    return gradient


@compile_kernel
def train_epoch(
    state: Array, update_count: int, sizes: Sizes, data: tuple[Array, Array], order: Array, batch_size: int, rate: float
) -> None:
    """Run Adam at learning `rate` over the rows of `data` (windows, targets) in `order`. Updates `state` in place."""
    parameters, first_moment, second_moment = state[0], state[1], state[2]
    for start in range(0, len(order), batch_size):
        gradient = compute_gradient(parameters, sizes, data[0], data[1], order[start : start + batch_size])
        update_count += 1
        step_size = f32(rate * np.sqrt(1 - BETA_2**update_count) / (1 - BETA_1**update_count))
        for k in range(len(parameters)):
            first_moment[k] += (gradient[k] - first_moment[k]) * f32(1 - BETA_1)
            second_moment[k] += (gradient[k] * gradient[k] - second_moment[k]) * f32(1 - BETA_2)
            parameters[k] -= step_size * first_moment[k] / (np.sqrt(second_moment[k]) + f32(EPSILON))
