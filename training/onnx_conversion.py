"""Convert a trained network to ONNX, which runs without TensorFlow."""

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from greencast.models.pretrained import runtime
from training.network import QuantileNetwork

OPSET = 17
TOLERANCE = 2e-3


def convert_to_onnx(network: QuantileNetwork, arrays: dict[str, np.ndarray]) -> bytes:
    """Return a graph for one house and any number of rows, verified against `network` on the example `arrays`."""
    row_count = len(arrays["now"])
    shapes = {name: [None if size == row_count else size for size in array.shape] for name, array in arrays.items()}
    signature = [tf.TensorSpec(shape, arrays[name].dtype, name=name) for name, shape in shapes.items()]

    @tf.function(input_signature=signature)
    def compute_outputs(*inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return network.compute_outputs(dict(zip(shapes, inputs, strict=True)))

    model, _ = tf2onnx.convert.from_function(compute_outputs, signature, opset=OPSET)
    onnx.checker.check_model(model)
    graph: bytes = model.SerializeToString()
    outputs = runtime.create_session(graph).run(None, arrays)
    for actual, expected in zip(outputs, network.compute_outputs(arrays), strict=True):
        np.testing.assert_allclose(actual, expected, atol=TOLERANCE, rtol=TOLERANCE)
    return graph
