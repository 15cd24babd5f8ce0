"""Pretraining of the forecaster's network. This package is not in the wheel; docs/training.md describes the method."""

import greencast  # noqa: F401  Disables ONNX Runtime's telemetry, which must precede the import of tf2onnx.
