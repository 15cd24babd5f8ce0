"""ONNX Runtime, on one thread and without its telemetry."""

from typing import Any


def create_session(onnx_model: bytes) -> Any:
    import onnxruntime  # Imported after `greencast/__init__.py` has set ORT_DISABLE_TELEMETRY.

    onnxruntime.disable_telemetry_events()  # For Windows builds, which ignore that variable.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx_model, options, providers=["CPUExecutionProvider"])
