"""The ask/tell interface, random, grid and TPE search, and the registry of optimisers."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Protocol

import numpy as np

from greencast.errors import InputError, require_extra
from greencast.search.space import Categorical, Space
from greencast.search.sparrow import SparrowSearch
from greencast.search.swarm import Swarm, compute_constant_inertia, compute_linear_decay_inertia


class Optimiser(Protocol):
    def ask(self) -> np.ndarray:
        """Return the next round's positions in the unit cube, of shape (particles, dimensions)."""

    def tell(self, losses: np.ndarray) -> None:
        """Receive that round's losses, of shape (particles,). A failed trial has an infinite loss."""
        return


type Factory = Callable[[int, int, int, int], Optimiser]  # dimensions, particles, iterations, seed


class RandomSearch(Optimiser):
    def __init__(self, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        self.shape = (particles, dimensions)
        self.rng = np.random.default_rng(seed)

    def ask(self) -> np.ndarray:
        return self.rng.random(self.shape)


class GridSearch(Optimiser):
    """Every combination of a categorical space in one round, with the last dimension varying fastest."""

    def __init__(self, space: Space) -> None:
        sizes = [len(dimension.choices) for dimension in space.values() if isinstance(dimension, Categorical)]
        if len(sizes) < len(space):
            raise InputError(f"optimiser='grid' requires Categorical dimensions only; got {space!r}.")
        self.positions = (np.array(list(product(*map(range, sizes)))) + 0.5) / sizes

    def ask(self) -> np.ndarray:
        return self.positions


class TpeSearch:
    """Optuna's tree-structured Parzen estimator, sampled one round at a time."""

    def __init__(self, dimensions: int, particles: int, iterations: int, seed: int) -> None:
        with require_extra("research", "optimiser='TPE'"):
            import optuna
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        self.study = optuna.create_study(sampler=sampler)
        self.particle_count = particles
        self.distributions = {f"x{k}": optuna.distributions.FloatDistribution(0, 1) for k in range(dimensions)}

    def ask(self) -> np.ndarray:
        self.trials = [self.study.ask(dict(self.distributions)) for _ in range(self.particle_count)]
        return np.array([[trial.params[name] for name in self.distributions] for trial in self.trials])

    def tell(self, losses: np.ndarray) -> None:
        for trial, loss in zip(self.trials, losses, strict=True):
            self.study.tell(trial, float(loss))


OPTIMISERS: dict[str, Factory] = {
    "PSO": partial(Swarm, inertia=compute_constant_inertia),
    "IPSO": partial(Swarm, inertia=compute_linear_decay_inertia),
    "SSA": SparrowSearch,
    "random": RandomSearch,
    "TPE": TpeSearch,
}


def get_optimiser(name: str) -> Factory:
    """Return the entry of OPTIMISERS called `name`, ignoring case."""
    for registered_name, factory in OPTIMISERS.items():
        if registered_name.lower() == str(name).lower():
            return factory
    raise InputError(f"optimiser should be one of {', '.join(OPTIMISERS)} or, in minimize, grid; got {name!r}.")
