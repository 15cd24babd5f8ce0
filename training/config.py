"""The hyperparameters of a pretraining run."""

from typing import NamedTuple


class TrainingConfig(NamedTuple):
    """The defaults produced the shipped weights. The field names are command-line options and keys of weights.json."""

    steps: int = 19_000
    seed: int = 0
    houses: int = 8  # per batch
    origins: int = 54  # per house
    width: int = 64
    depth: int = 3
    decoder_width: int = 96
    learning_rate: float = 0.003
    weight_decay: float = 0.03
    recorded_share: float = 0.6  # The fraction of simulated houses that use recorded weather.
    drills_from: int = 12_000  # The step from which rare cases are oversampled.
    real_sites: str = "training"  # Or one fold of the corpus, to validate on the other.
    real_share: float = 0.4  # The fraction of a batch that is real houses, in the last `real_steps` steps.
    real_steps: int = 400

    def get_real_share(self, step: int) -> float:
        return self.real_share if step >= self.steps - self.real_steps else 0.0

    def compute_learning_rate(self, step: int) -> float:
        """Warm up for 60 steps, stay constant, then decay linearly over the last 70% of the steps."""
        return self.learning_rate * min((step + 1) / 60, 1, (1 - step / self.steps) / 0.7)
