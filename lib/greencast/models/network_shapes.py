"""The dimensions of the GRU, the TCN and the Transformer, which their Keras and NumPy forms share."""

from typing import NamedTuple

import numpy as np

KERNEL_SIZE = 3
EXPANSION_FACTOR = 2  # Of the Transformer's feed-forward layers.
NORM_EPSILON = 1e-3


class NetworkShape(NamedTuple):
    architecture: str
    step_count: int
    feature_count: int
    output_count: int
    units: int
    dense_units: int
    layer_count: int = 1
    head_count: int = 1

    def list_dilations(self) -> list[int]:
        """Return the TCN's dilations 1, 2, 4..., as few as give a receptive field of `step_count` steps."""
        dilations = [1]
        while 1 + (KERNEL_SIZE - 1) * sum(dilations) < self.step_count:
            dilations.append(2 * dilations[-1])
        return dilations

    def list_query_counts(self) -> list[int]:
        """Return how many tokens each Transformer block updates. Only the last token of the last block is read."""
        return [self.step_count] * (self.layer_count - 1) + [1]

    def build_position_encoding(self) -> np.ndarray:
        """Return (steps, units): sines and cosines of the lag, at wavelengths in geometric progression."""
        channels = np.arange(self.units)
        angles = np.arange(self.step_count)[::-1, None] / 100 ** (channels // 2 * 2 / self.units)
        return np.sin(angles + channels % 2 * np.pi / 2).astype(np.float32)
