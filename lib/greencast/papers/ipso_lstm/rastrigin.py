"""PSO, IPSO and other optimisers on test functions, which map points (..., dimensions) to values (...) ≥ 0."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from greencast.errors import InputError
from greencast.evaluation.uncertainty import Interval, estimate_mean
from greencast.evaluation.verdicts import Claim, classify_interval
from greencast.papers.ipso_lstm.lstm_published import PAPER
from greencast.progress import create_progress_bar
from greencast.search.optimisers import Factory
from greencast.search.swarm import PAPER_R1_R2, Swarm

BOUND = 5.12
TOLERANCE = 1e-6  # A lower value counts as zero; Rastrigin's lowest local minimum is about 1.
MARGIN = 0.5  # The smallest material difference between two final values.
R1_R2_MODES = {"constant": PAPER_R1_R2, "random": None}


def rastrigin(x: np.ndarray) -> np.ndarray:
    return (x * x - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=-1)


def ackley(x: np.ndarray) -> np.ndarray:
    return 20 + math.e - 20 * np.exp(-0.2 * (x * x).mean(axis=-1) ** 0.5) - np.exp(np.cos(2 * np.pi * x).mean(axis=-1))


def rosenbrock(x: np.ndarray) -> np.ndarray:
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(axis=-1)


FUNCTIONS = {"rastrigin": rastrigin, "ackley": ackley, "rosenbrock": rosenbrock, "sphere": lambda x: (x * x).sum(-1)}


class SwarmExperiment(NamedTuple):
    """Defaults are the paper's Table 2. PSO's inertia is `inertia[0]`; IPSO's decays linearly to `inertia[1]`."""

    function: str = "rastrigin"
    particles: int = 50
    iterations: int = 1000
    inertia: Sequence[float] = (0.8, 0.2)
    c1: float = 1.5
    c2: float = 1.5

    @property
    def objective(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.function.lower() not in FUNCTIONS:
            raise InputError(f"function should be one of {', '.join(FUNCTIONS)}; got {self.function!r}.")
        return FUNCTIONS[self.function.lower()]

    @property
    def is_default(self) -> bool:
        return self._replace(function=self.function.lower(), inertia=tuple(self.inertia)) == SwarmExperiment()

    def build_swarms(self, r1_r2: tuple[float, float] | None = None) -> dict[str, Factory]:
        if min(self.particles, self.iterations) < 1 or np.size(self.inertia) != 2:
            raise InputError(f"particles and iterations should be positive, and inertia a pair; got {self}.")
        start, end = self.inertia
        swarm = partial(Swarm, c1_c2=(self.c1, self.c2), r1_r2=r1_r2)
        return {
            "PSO": partial(swarm, inertia=lambda progress: start),
            "IPSO": partial(swarm, inertia=lambda progress: start - (start - end) * progress),
        }

    def iterate_search(
        self, factory: Factory, dimensions: int, seed: int, shift: np.ndarray | float = 0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each iteration's positions (particles, dimensions) and values, with the optimum moved by `shift`."""
        optimiser = factory(dimensions, self.particles, self.iterations, seed)
        for _ in range(self.iterations):
            positions = (2 * BOUND) * optimiser.ask() - BOUND
            values = self.objective(positions - shift)
            optimiser.tell(values)
            yield positions, values

    def record_paths(self, seed: int = 0) -> dict[str, np.ndarray]:
        """Return each swarm's positions in two dimensions, (iterations, particles, 2)."""
        searches = {name: self.iterate_search(swarm, 2, seed) for name, swarm in self.build_swarms().items()}
        return {name: np.array([positions for positions, _ in search]) for name, search in searches.items()}

    def record_convergence(self, dimensions: Sequence[int], seed_count: int) -> pd.DataFrame:
        """Return the best value so far, a row per run and a column per iteration. A seed fixes the start."""
        runs = list(product(R1_R2_MODES, pd.unique(np.ravel(dimensions)).tolist(), ["PSO", "IPSO"], range(seed_count)))
        minima = np.full((len(runs), self.iterations), np.inf)
        with create_progress_bar(len(runs), self.function) as bar:
            for row, (mode, dimension_count, name, seed) in zip(minima, runs, strict=True):
                search = self.iterate_search(self.build_swarms(R1_R2_MODES[mode])[name], dimension_count, seed)
                checkpoint = np.full(1, np.inf)
                for iteration, (positions, values) in enumerate(search):
                    row[iteration] = values.min()
                    if iteration % 20:
                        continue
                    # Stop early if solved or at rest. Other parameters may be unstable, and revive a swarm at rest.
                    if row.min() < TOLERANCE or (self.is_default and abs(positions - checkpoint).max() < 1e-12):
                        break
                    checkpoint = positions
                bar.update()
        index = pd.MultiIndex.from_tuples(runs, names=["r1 and r2", "dimensions", "optimiser", "seed"])
        return pd.DataFrame(np.minimum.accumulate(minima, axis=1), index, range(1, self.iterations + 1))

    def compare_optimisers(self, optimisers: Mapping[str, Factory], seed_count: int) -> pd.DataFrame:
        """Return each run's best of 200 evaluations in 3-D, without and with a random shift of the optimum."""
        rows = []
        experiment = self._replace(particles=20, iterations=10)
        for (name, factory), is_shifted, seed in product(optimisers.items(), [False, True], range(seed_count)):
            shift = is_shifted * np.random.default_rng([seed, 1]).uniform(-3, 3, 3)
            best = min(values.min() for _, values in experiment.iterate_search(factory, 3, seed, shift))
            rows.append((name, "optimum moved" if is_shifted else "optimum in place", seed, best))
        return pd.DataFrame(rows, columns=["optimiser", "landscape", "seed", "best"])

    def build_claims(self, curves: pd.DataFrame) -> list[Claim]:
        """Return a claim per dimension count and r1, r2 mode. Only 3-D with the defaults is the paper's experiment."""
        return [
            Claim(
                PAPER,
                f"IPSO ends lower than PSO on {dimensions}-D {self.function.title()}, with {mode} r1 and r2",
                "one run in 3-D (Figure 2)",
                f"IPSO − PSO {format_difference(estimate_difference(final))} over {len(final)} seeds",
                classify_interval(estimate_difference(final), margin=MARGIN),
                is_proxy_dataset=not (self.is_default and dimensions == 3),
            )
            for (dimensions, mode), final in get_final_values(curves).groupby(["dimensions", "r1 and r2"])
        ]


def get_final_values(curves: pd.DataFrame) -> pd.DataFrame:
    """Return each run's last best value, zero if below TOLERANCE, with a column per optimiser."""
    return curves.iloc[:, -1].mask(curves.iloc[:, -1] < TOLERANCE, 0.0).unstack("optimiser")


def estimate_difference(final_values: pd.DataFrame) -> Interval:
    return estimate_mean(final_values["PSO"] - final_values["IPSO"])


def format_difference(interval: Interval) -> str:
    """Format an interval of PSO − IPSO as the change from PSO's final value: "−0.12 (95% CI −0.29 to +0.05)"."""
    return f"{interval.apply_monotonic(lambda value: -value):+z.2f}"


def describe_outcome(final_values: pd.DataFrame) -> str:
    """Return a sentence on which swarm ends lower and, separately, on how often each finds the global minimum."""
    interval = estimate_difference(final_values)
    winner = "IPSO ends lower" if interval.low > 0 else "PSO ends lower" if interval.high < 0 else "no clear difference"
    success_rates = (final_values == 0).mean()
    success = "IPSO finds the global minimum in {IPSO:.0%} of the runs and PSO in {PSO:.0%}".format(**success_rates)
    success = success if success_rates.any() else "Neither finds the global minimum in any run"
    return f"**{winner}**; IPSO − PSO is {format_difference(interval)}. {success}."


def summarise_runs(curves: pd.DataFrame) -> pd.DataFrame:
    """Return success rates, mean final values, and Wilcoxon's signed-rank test of the paired runs."""
    rows = {}
    for case, final in get_final_values(curves).groupby(["r1 and r2", "dimensions"], sort=False):
        differences = final["PSO"] - final["IPSO"]
        rows[case] = {
            **(final[["PSO", "IPSO"]] == 0).mean().add_suffix(" solved"),
            **final[["PSO", "IPSO"]].mean().add_suffix(" mean"),
            "IPSO − PSO": format_difference(estimate_difference(final)),
            "p": stats.wilcoxon(differences).pvalue if differences.any() else 1.0,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["r1 and r2", "dimensions"])
