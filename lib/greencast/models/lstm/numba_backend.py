"""The default LSTM backend: float32 Numba kernels that run on one thread and release the GIL."""

import numpy as np

from greencast.models.lstm import kernels
from greencast.models.lstm.architecture import LstmTrainer


class NumbaTrainer(LstmTrainer):
    """An `LstmTrainer` on the compiled kernels."""

    def _train_epoch(self, row_order: np.ndarray, batch_size: int, update_count: int) -> None:
        data = self._windows, self._targets
        learning_rate = float(self.hyperparameters.learning_rate)
        kernels.train_epoch(self._state, update_count, self._sizes, data, row_order, batch_size, learning_rate)

    def _predict_windows(self, windows: np.ndarray) -> np.ndarray:
        return kernels.predict(self._state[0], self._sizes, windows)
