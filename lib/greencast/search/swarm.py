"""Particle swarm optimisation. PSO and IPSO differ only in the inertia schedule."""

from collections.abc import Callable

import numpy as np

PAPER_R1_R2 = (0.8, 0.3)


def compute_constant_inertia(progress: float) -> float:
    """PSO: w = 0.8."""
    return 0.8


def compute_linear_decay_inertia(progress: float) -> float:
    """IPSO: w = w_max − (w_max − w_min) T / T_max, from 0.8 toward 0.2, where `progress` is T / T_max."""
    return 0.8 - 0.6 * progress


class Swarm:
    """v ← w v + c1 r1 (personal best − x) + c2 r2 (global best − x), then x ← x + v.

    r1 and r2 are sampled per particle, dimension and iteration unless `r1_r2` fixes them. A position is clipped to
    the unit cube, and the velocity in each clipped dimension is set to zero.
    """

    def __init__(
        self,
        dimensions: int,
        particles: int,
        iterations: int,
        seed: int,
        *,
        inertia: Callable[[float], float],
        c1_c2: tuple[float, float] = (1.5, 1.5),
        r1_r2: tuple[float, float] | None = None,
    ) -> None:
        self.inertia = inertia
        self.c1_c2 = c1_c2
        self.r1_r2 = r1_r2
        self.iteration = 0
        self.iteration_count = iterations
        self.rng = np.random.default_rng(seed)
        self.positions = self.rng.random((particles, dimensions))
        self.velocities = self.rng.uniform(-0.1, 0.1, (particles, dimensions))
        self.personal_best = self.positions.copy()
        self.personal_best_losses = np.full(particles, np.inf)

    def ask(self) -> np.ndarray:
        return self.positions

    def tell(self, losses: np.ndarray) -> None:
        is_improved = losses < self.personal_best_losses
        self.personal_best[is_improved] = self.positions[is_improved]
        self.personal_best_losses[is_improved] = losses[is_improved]
        best = self.personal_best[self.personal_best_losses.argmin()]
        c1, c2 = self.c1_c2
        r1, r2 = self.r1_r2 or self.rng.random((2, *self.positions.shape))
        self.velocities *= self.inertia(self.iteration / self.iteration_count)
        self.velocities += c1 * r1 * (self.personal_best - self.positions) + c2 * r2 * (best - self.positions)
        unclipped = self.positions + self.velocities
        self.positions = unclipped.clip(0, 1)
        self.velocities[unclipped != self.positions] = 0
        self.iteration += 1
