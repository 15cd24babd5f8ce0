"""Successive halving: prune unpromising trials early."""

import math
from dataclasses import dataclass

import numpy as np

from greencast.errors import InputError


@dataclass(frozen=True)
class Racing:
    """The settings of successive halving, which runs within each round of the optimiser.

    Attributes:
        rungs: The fractions of a trial's own step count at which trials are compared, each divided by the objective's
            `pace`. Fractions predict the final loss better than fixed step counts do when that count is tuned too.
        keep: The fraction of trials promoted at each rung, rounded up, so every round completes a trial.
        thrift: The cost exponent: score = lowest loss so far × (cost of a step) ** thrift. At 0.1, twice the cost
            requires a 7% lower loss.
        finalists: The minimum number of completed trials; the best pruned trials are completed to reach it.
        equal_cost: Whether a rung is a compute budget: a trial whose step costs k times that of the search's cheapest
            trial so far runs 1/k of the fraction, and at least one step.
    """

    rungs: tuple[float, ...] = (0.02, 0.07, 0.2)
    keep: tuple[float, ...] = (0.3, 0.3, 0.5)
    thrift: float = 0.0
    finalists: int = 3
    equal_cost: bool = False

    def __post_init__(self) -> None:
        if len(self.rungs) != len(self.keep) or sorted(self.rungs) != list(self.rungs):
            raise InputError(f"rungs should increase and have one keep value each; got {self.rungs} and {self.keep}.")
        if not all(0 < fraction <= 1 for fraction in (*self.rungs, *self.keep)):
            raise InputError(f"rungs and keep should be fractions in (0, 1]; got {self.rungs} and {self.keep}.")

    def compute_score(self, loss: float, cost: float) -> float:
        return loss * cost ** math.copysign(self.thrift, loss)


DEFAULT_RACING = Racing()
COST_AWARE_RACING = Racing(rungs=(0.07, 0.25), keep=(0.4, 0.5), thrift=0.1, equal_cost=True)


def select_promoted(scores: np.ndarray, keep_fraction: float) -> np.ndarray:
    """Return the indices of the finite `scores` in the lowest `keep_fraction`, rounded up. The first wins a tie."""
    best = scores.argsort(kind="stable")[: math.ceil(keep_fraction * len(scores) - 1e-9)]
    return best[np.isfinite(scores[best])]
