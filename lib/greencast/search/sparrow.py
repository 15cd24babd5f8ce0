"""The sparrow search algorithm (SSA) of Xue and Shen, 2020."""

import numpy as np

PRODUCER_FRACTION = 0.2
SCOUT_FRACTION = 0.1
SAFETY_THRESHOLD = 0.8


class SparrowSearch:
    """Producers explore, scroungers follow the best producer, and scouts move toward the best position.

    Positions lie in [−1, 1]. Two rules shrink them toward 0, which favours test functions with a central optimum.
    All sparrows move at once, each from its personal best, so that a round can be evaluated in parallel.
    """

    def __init__(self, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        self.iteration_count = iterations
        self.rng = np.random.default_rng(seed)
        self.positions = 2 * self.rng.random((particles, dimensions)) - 1
        self.personal_best = self.positions.copy()
        self.personal_best_losses = np.full(particles, np.inf)

    def ask(self) -> np.ndarray:
        return (self.positions + 1) / 2

    def tell(self, losses: np.ndarray) -> None:
        is_improved = losses < self.personal_best_losses
        best_losses = np.where(is_improved, losses, self.personal_best_losses)
        order = best_losses.argsort(kind="stable")
        self.personal_best = np.where(is_improved[:, None], self.positions, self.personal_best)[order]
        self.personal_best_losses = best_losses[order]
        self.positions = self._sample_positions(self.personal_best).clip(-1, 1)

    def _sample_positions(self, ranked: np.ndarray) -> np.ndarray:
        count, dimensions = ranked.shape
        rank = np.arange(1, count + 1)[:, None]
        normal = self.rng.normal(size=(count, 1))
        best, worst = ranked[[0, -1]]
        if self.rng.random() < SAFETY_THRESHOLD:
            producers = ranked * np.exp(-rank / ((1 - self.rng.random((count, 1))) * self.iteration_count))
        else:
            producers = ranked + normal
        signs = self.rng.choice([-1, 1], ranked.shape)
        scroungers = producers[0] + (np.abs(ranked - producers[0]) * signs).mean(axis=1, keepdims=True)
        positions = np.where(rank > count / 2, normal * np.exp((worst - ranked) / rank**2), scroungers)
        positions = np.where(rank <= max(round(PRODUCER_FRACTION * count), 1), producers, positions)
        for scout in self.rng.choice(count, max(round(SCOUT_FRACTION * count), 1), replace=False):
            if scout:
                positions[scout] = best + self.rng.normal(size=dimensions) * np.abs(ranked[scout] - best)
            else:
                gap = float(self.personal_best_losses[0]) - float(self.personal_best_losses[-1])
                positions[0] = best + self.rng.uniform(-1, 1) * np.abs(best - worst) / (gap if gap < 0 else -1)
        return positions
