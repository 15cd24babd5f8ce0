"""The sizes of the experiments. Every profile runs the same code."""

from typing import NamedTuple

from greencast.models.lstm.architecture import LstmHyperparameters
from greencast.models.lstm.swarm_tuned import PAPER_SPACE
from greencast.search import Integer, Real


class Profile(NamedTuple):
    particles: int = 10
    iterations: int = 10
    space: dict[str, Integer | Real] = PAPER_SPACE
    fold_count: int = 8  # The LSTMs' test folds.
    rastrigin_seed_count: int = 100
    optimiser_seed_count: int = 12  # For the comparison of all five optimisers on Rastrigin.
    max_tuning_rows: int = 2_600  # Of the LightGBM study's cross-validation,
    max_training_rows: int = 26_000  # and of its final fits.
    validation_fold_count: int = 5
    timed_fold_counts: tuple[int, ...] = (2, 4, 6, 10)
    backtest_days: int = 28
    has_full_grids: bool = True  # Otherwise the LightGBM study tries each hyperparameter's first and last value.

    def cap_epochs(self, hyperparameters: LstmHyperparameters) -> LstmHyperparameters:
        """Limit the epochs to the search space's maximum, which only affects the quick profile."""
        return hyperparameters._replace(epochs=min(hyperparameters.epochs, int(self.space["epochs"].high)))


_QUICK_SPACE = {**PAPER_SPACE, "epochs": Integer(10, 25), "units": Integer(10, 32)}
PROFILES = {
    "quick": Profile(4, 3, _QUICK_SPACE, 3, 8, 3, 300, 600, 2, (2, 3), 7, has_full_grids=False),
    "default": Profile(),
    "paper": Profile(particles=50, optimiser_seed_count=20, timed_fold_counts=tuple(range(2, 11))),
}
