"""The search loop: ask the optimiser, run the trials with successive halving, and tell it the scores."""

import math
import os
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.progress import create_progress_bar
from greencast.search.executors import open_executor
from greencast.search.objective import FunctionObjective, Stepwise
from greencast.search.optimisers import Factory, GridSearch, Optimiser, get_optimiser
from greencast.search.space import Categorical, Dimension, Parameters, Space, decode_position, validate_space
from greencast.search.staleness import open_validated_log
from greencast.search.successive_halving import DEFAULT_RACING, Racing, select_promoted
from greencast.search.trial_log import ParameterCodec, TrialLog, to_key

TRIAL_COLUMNS = ["round", "steps", "finished", "loss", "last_loss", "seconds"]


@dataclass(frozen=True)
class Result:
    """The `best` parameters, their `loss`, and the `best_round`, from 1, in which the optimiser first proposed them.

    `trials` has a row per trial: its parameters, its `round`, the `steps` it ran, whether it `finished` or was
    pruned, its lowest `loss`, its `last_loss`, and the `seconds` from the start of the search to its last result.
    `steps_run` counts the steps computed by this call, so it is 0 when the log contained them all.
    """

    best: Parameters
    loss: float
    steps_run: int
    trials: pd.DataFrame = field(repr=False)
    best_round: int = field(kw_only=True)


def minimize(
    objective: Callable[..., float] | Stepwise,
    space: Space,
    *,
    optimiser: str | Factory = "IPSO",
    particles: int = 10,
    iterations: int = 10,
    seed: int = 0,
    racing: Racing | None = DEFAULT_RACING,
    log: str | os.PathLike[str] | None = None,
    workers: int | Executor | None = None,
    client: Any = None,
    progress: str | None = "search",
) -> Result:
    """Minimise a function of keyword parameters, or a `Stepwise` objective, over particles × iterations trials.

    `optimiser="grid"` instead runs every combination of a categorical space. The result depends on `seed`, not on
    workers or interruptions. `log` is the directory of the trial log, from which a search resumes. `workers` and
    `client` are those of `open_executor`. `progress` labels the progress bar, and None hides it.
    """
    dimensions = validate_space(space)
    sampler: Optimiser
    if str(optimiser).lower() == "grid":
        sampler = GridSearch(dimensions)
        particles = len(sampler.ask())
        iterations = 1
    elif all(isinstance(count, Integral) and count >= 1 for count in (particles, iterations)):
        factory = optimiser if callable(optimiser) else get_optimiser(optimiser)
        sampler = factory(len(space), particles, iterations, seed)
    else:
        raise InputError(f"particles and iterations should be integers >= 1; got {particles!r} and {iterations!r}.")
    if not isinstance(objective, Stepwise):
        if not callable(objective):
            raise InputError(f"objective should be a function or implement Stepwise; got {objective!r}.")
        objective = FunctionObjective(objective)
        racing = None
    if objective.budget and objective.budget not in space:
        raise InputError(f"space should contain the objective's budget {objective.budget!r}; got {list(space)}.")
    path = Path(log) / f"{objective.fingerprint()[:24]}.jsonl" if log else None
    codec = ParameterCodec(dimensions, is_persistent=path is not None)
    with open_executor(workers, client) as executor, create_progress_bar(particles * iterations, progress) as bar:

        def evaluate_loss(parameters: Parameters) -> float:
            return executor.submit(objective.advance, parameters, None, 1).result()[0][0]

        if path and isinstance(objective, FunctionObjective):
            trial_log = open_validated_log(path, objective.function, codec, evaluate_loss)
        else:
            trial_log = TrialLog(path)
        runner = TrialRunner(objective, dimensions, racing, trial_log, codec, executor)
        for round_number in range(1, iterations + 1):
            replayed_count = len(runner.replayed_keys)
            sampler.tell(runner.run_round(round_number, sampler.ask()))
            bar.update(particles)
            if len(runner.replayed_keys) > replayed_count:
                bar.set_description(f"{progress} (resumed; {len(runner.replayed_keys)} trials were in the log)")
        return runner.build_result()


@dataclass(eq=False)
class Trial:
    round_number: int
    parameters: Parameters
    log_parameters: Parameters  # As JSON values, without the step count.
    min_steps: int
    max_steps: int
    cost: float  # Of one step.
    steps: int = 0
    state: Any = None
    score: float = math.inf
    job: Future[tuple[list[float], float]] = field(default_factory=Future)  # The losses and the elapsed seconds.

    @property
    def is_complete(self) -> bool:
        return self.steps == self.max_steps

    def get_curve(self) -> list[float]:
        """Wait for the loss after each of `steps` steps, and return them; all infinite if the trial diverged."""
        losses = self.job.result()[0][: self.steps]
        return losses if all(map(math.isfinite, losses)) else [math.inf] * len(losses)

    def get_losses(self) -> list[float]:
        """Return the curve, from `min_steps` on if the trial is complete."""
        losses = self.get_curve()
        return losses[min(self.min_steps, len(losses)) - 1 :] if self.is_complete else losses


@dataclass
class TrialRunner:
    """Runs rounds of trials. Every decision waits for its results, so none depends on the order in which jobs end."""

    objective: Stepwise
    space: dict[str, Dimension]
    racing: Racing | None
    log: TrialLog
    codec: ParameterCodec
    executor: Executor

    def __post_init__(self) -> None:
        self.trials: list[Trial] = []
        self.start_time = time.perf_counter()
        self.jobs: dict[str, dict[int, Future[tuple[list[float], float]]]] = {}  # By log key and step count.
        self.steps_run = 0
        self.logged_steps = {key: len(curve) for key, curve in self.log.curves.items()}
        self.replayed_keys: set[str] = set()

    def run_round(self, round_number: int, positions: np.ndarray) -> np.ndarray:
        """Return each position's last loss or, with successive halving, the score of its lowest loss so far.

        That score can only fall with more steps, so it is comparable between pruned and completed trials.
        """
        trials = [self._create_trial(round_number, position) for position in positions]
        self.trials += trials
        if self.racing is None:
            self._submit_trials(trials)
            return np.array([trial.get_losses()[-1] for trial in trials])
        promoted = trials
        for rung, keep_fraction in [*zip(self.racing.rungs, self.racing.keep, strict=True), (1, 1)]:
            self._submit_trials(promoted, rung)
            for trial in promoted:
                trial.score = self.racing.compute_score(min(trial.get_curve()), trial.cost)
            scores = np.array([trial.score for trial in promoted])
            promoted = [promoted[index] for index in select_promoted(scores, keep_fraction)]
        for trial in trials:
            trial.state = None
        return np.array([trial.score for trial in trials])

    def build_result(self) -> Result:
        """Select the lowest loss among the completed trials, at any step count that the space allows."""
        pruned = sorted((trial for trial in self.trials if not trial.is_complete), key=lambda trial: trial.score)
        missing_count = max((self.racing.finalists if self.racing else 0) - (len(self.trials) - len(pruned)), 0)
        self._submit_trials(pruned[:missing_count])
        pruned = pruned[missing_count:]
        while not (completed := [t for t in self.trials if t.is_complete and math.isfinite(t.get_losses()[-1])]):
            if not pruned:
                raise RuntimeError(f"None of the {len(self.trials)} candidates gave a finite loss.")
            self._submit_trials([pruned.pop(0)])
        best_trial = min(completed, key=lambda trial: min(trial.get_losses()))
        best = dict(best_trial.parameters)
        if self.objective.budget:
            best[self.objective.budget] = best_trial.min_steps + int(np.argmin(best_trial.get_losses()))
        rows = [
            (t.round_number, t.steps, t.is_complete, min(t.get_losses()), t.get_losses()[-1], t.job.result()[1])
            for t in self.trials
        ]
        table = pd.DataFrame()
        for name in self.space:
            values = [trial.parameters[name] for trial in self.trials]
            dtype = object if len(set(map(type, values))) > 1 else None  # Keeps None from becoming NaN.
            table[f"{name}_parameter" if name in TRIAL_COLUMNS else name] = pd.Series(values, dtype=dtype)
        table = table.join(pd.DataFrame(rows, columns=TRIAL_COLUMNS))
        return Result(best, min(best_trial.get_losses()), self.steps_run, table, best_round=best_trial.round_number)

    def _create_trial(self, round_number: int, position: np.ndarray) -> Trial:
        parameters = decode_position(self.space, position)
        log_parameters = self.codec.to_json(parameters)
        log_parameters.pop(self.objective.budget, None)
        max_steps = parameters.get(self.objective.budget, 1)
        budget = self.space.get(self.objective.budget)
        min_steps = max_steps if budget is None or isinstance(budget, Categorical) else int(budget.low)
        cost = self.objective.cost(parameters)
        if self.racing and self.racing.equal_cost and not 0 < cost < math.inf:
            raise InputError(f"equal_cost=True requires a positive, finite cost; got {cost!r} for {parameters}.")
        return Trial(round_number, parameters, log_parameters, min_steps, max_steps, cost)

    def _count_rung_steps(self, trial: Trial, rung: float) -> int:
        """Return the step count at which `trial` is compared at `rung`; all of its steps at a rung of 1."""
        if rung == 1 or self.racing is None:
            return trial.max_steps
        fraction = rung / getattr(self.objective, "pace", lambda _: 1.0)(trial.parameters)
        if self.racing.equal_cost:
            fraction *= min(other.cost for other in self.trials) / trial.cost
        return max(math.ceil(min(fraction, 1) * trial.max_steps - 1e-9), 1)

    def _submit_trials(self, trials: list[Trial], rung: float = 1) -> None:
        """Start `trials` toward `rung`, the most expensive first. Trials with equal parameters share a job."""
        rung_steps = {trial: self._count_rung_steps(trial, rung) for trial in trials}
        for trial in sorted(trials, key=lambda trial: (trial.steps - rung_steps[trial]) * trial.cost):
            previous_steps = trial.steps
            trial.steps = rung_steps[trial]
            key = to_key(trial.log_parameters)
            if key in self.logged_steps:
                self.replayed_keys.add(key)
            jobs = self.jobs.setdefault(key, {})
            if trial.steps not in jobs:
                state = trial.state
                trial.state = None
                if self.logged_steps.get(key, 0) >= trial.steps:
                    jobs[trial.steps] = Future()
                    jobs[trial.steps].set_result((self.log.curves[key], time.perf_counter() - self.start_time))
                elif longer_steps := [steps for steps in jobs if steps > trial.steps]:
                    jobs[trial.steps] = jobs[min(longer_steps)]
                else:
                    self.steps_run += trial.steps - (0 if state is None else previous_steps)
                    jobs[trial.steps] = trial.job = Future()
                    future = self.executor.submit(self.objective.advance, trial.parameters, state, trial.steps)
                    future.add_done_callback(partial(self._record_curve, trial))
            trial.job = jobs[trial.steps]

    def _record_curve(self, trial: Trial, future: Future[tuple[list[float], Any]]) -> None:
        try:
            losses, state = future.result()
            self.log.add_curve(trial.log_parameters, losses)
            trial.state = None if trial.is_complete else state
        except BaseException as error:
            trial.job.set_exception(error)
        else:
            trial.job.set_result((self.log.get_curve(trial.log_parameters), time.perf_counter() - self.start_time))
