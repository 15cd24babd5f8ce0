"""The training loop, with checkpoints."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from greencast.files import write_atomically
from training.batches import build_batch
from training.config import TrainingConfig
from training.network import QuantileNetwork, compute_quantile_loss

CHECKPOINT_STEPS = 500


class Pretrainer:
    """Resumes from `checkpoint_path` if it exists. TensorFlow uses a GPU if one is available."""

    def __init__(self, config: TrainingConfig, checkpoint_path: Path) -> None:
        self.config, self.checkpoint_path = config, checkpoint_path
        keras.utils.set_random_seed(config.seed)
        self.network = QuantileNetwork(config.width, config.depth, config.decoder_width)
        self.network(build_batch(config._replace(houses=1), 0)[0])
        decay = config.weight_decay
        self.optimiser = keras.optimizers.Muon(
            weight_decay=decay, adam_weight_decay=decay, adam_beta_2=0.98, global_clipnorm=1.0, exclude_layers=["last"]
        )
        self.optimiser.build(self.network.trainable_variables)
        self._compiled_train_step = tf.function(self._train_step, jit_compile=True)
        self._compiled_call = tf.function(self.network.call, jit_compile=True)
        if checkpoint_path.exists():
            with np.load(checkpoint_path) as checkpoint:
                for variable, value in zip(self._variables, checkpoint.values(), strict=True):
                    variable.assign(value)

    @property
    def step(self) -> int:
        return int(self.optimiser.iterations.numpy())

    def predict(self, arrays: dict[str, np.ndarray]) -> np.ndarray:
        return self._compiled_call(arrays).numpy()

    def train_until(self, end_step: int) -> list[float]:
        """Train up to `end_step` and return each step's loss. A background thread prefetches the next batch."""
        losses: list[float] = []
        start_time = time.perf_counter()
        with ThreadPoolExecutor(1) as executor:
            next_batch = executor.submit(build_batch, self.config, self.step)
            for step in range(self.step, end_step):
                arrays, targets = next_batch.result()
                next_batch = executor.submit(build_batch, self.config, step + 1)
                self.optimiser.learning_rate = self.config.compute_learning_rate(step)
                losses.append(float(self._compiled_train_step(arrays, targets)))
                if not np.isfinite(losses[-1]):
                    raise FloatingPointError(f"The loss of step {step} is {losses[-1]}.")
                if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == end_step:
                    self._save_checkpoint()
                    loss = np.mean(losses[-CHECKPOINT_STEPS:])
                    minutes = (time.perf_counter() - start_time) / 60
                    print(f"step {step + 1} of {self.config.steps}: loss {loss:.4f}, {minutes:.1f} min", flush=True)
        return losses

    @property
    def _variables(self) -> list[keras.Variable]:
        return [*self.network.trainable_variables, *self.optimiser.variables]

    def _train_step(self, arrays: dict[str, tf.Tensor], targets: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = compute_quantile_loss(targets, self.network(arrays))
        gradients = tape.gradient(loss, self.network.trainable_variables)
        self.optimiser.apply([tf.convert_to_tensor(gradient) for gradient in gradients])
        return loss

    def _save_checkpoint(self) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, *(variable.numpy() for variable in self._variables))
        write_atomically(self.checkpoint_path, buffer.getvalue())
