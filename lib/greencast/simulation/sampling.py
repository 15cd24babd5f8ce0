"""The distributions that the random houses, climates and controls are sampled from."""

import numpy as np


class Sampler(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def sample_log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random()

    def sample_bernoulli(self, probability: float) -> bool:
        return self.random() < probability

    def sample_or_zero(self, probability: float, low: float, high: float) -> float:
        """Return a uniform sample from [`low`, `high`) with this `probability`, and zero otherwise."""
        return self.uniform(low, high) if self.sample_bernoulli(probability) else 0.0

    def sample_jumps(self, count: int, rate: float, scale: float, persistence: float = 0.85) -> np.ndarray:
        """Return `count` steps of a piecewise-constant AR(1) process with `rate` Student-t jumps per step."""
        jump_indices = np.flatnonzero(self.random(count) < rate)
        levels = [0.0]
        for jump in 0.75 * scale * self.standard_t(4, len(jump_indices)).clip(-5, 5):
            levels.append(persistence * levels[-1] + jump)
        return np.repeat(levels, np.diff(np.r_[0, jump_indices, count]))

    def sample_events(self, count: int, rate: float, min_steps: float, max_steps: float) -> np.ndarray:
        """Return a (`count`,) mask of Poisson events, `rate` per step, with log-uniform durations."""
        mask = np.zeros(count, bool)
        for start in self.integers(count, size=self.poisson(rate * count)):
            mask[start : start + round(self.sample_log_uniform(min_steps, max_steps))] = True
        return mask
