"""The IPSO-LSTM paper's experiments: search once before the first test fold, then refit and score on every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.task import ForecastModel
from greencast.evaluation.tuning import TuningResult, tune_model
from greencast.models.boosting import LightGbmModel
from greencast.models.linear import RidgeModel
from greencast.models.lstm.architecture import LstmHyperparameters
from greencast.models.lstm.lstm_model import LstmModel
from greencast.models.lstm.swarm_tuned import IpsoLstm
from greencast.models.naive import Persistence, SeasonalNaive
from greencast.papers.ipso_lstm.one_step import DAYS, Task
from greencast.papers.profiles import Profile
from greencast.search import COST_AWARE_RACING, Racing
from greencast.search.executors import map_concurrently
from greencast.search.optimisers import get_optimiser

MIN_FOLD_COUNT = 4  # For a training size to be studied.
NAIVE_MODELS = {"persistence": Persistence(), "same hour yesterday": SeasonalNaive()}
DEFAULT_LSTM, DEFAULT_LIGHTGBM, PAPER_RIDGE = "default IPSO-LSTM", "default LightGBM", "ridge on hourly means"
TABLE_3, CLEANED = "Table 3 IPSO-LSTM", " on the paper's cleaning"
STUDY_LABELS = [*NAIVE_MODELS, "LSTM", "PSO-LSTM", "IPSO-LSTM", "SSA-LSTM", TABLE_3, "seasonal-naive", "PSO", "IPSO"]
STUDY_LABELS += [DEFAULT_LSTM, DEFAULT_LIGHTGBM, PAPER_RIDGE, f"LSTM{CLEANED}", f"IPSO-LSTM{CLEANED}"]


class Case(NamedTuple):
    """A series, and the most days of it that a test fold and its training period may span."""

    house: str
    target: str
    days: int = DAYS

    def __str__(self) -> str:
        return f"{self.house} {self.target}"


type Cases = Mapping[Case, Task]
type Models = Mapping[Case, Mapping[str, ForecastModel]]  # By case, then by label.
type Searches = Mapping[Case, Mapping[str, TuningResult]]  # By case, then by the tuned model's label.


def build_cases(
    houses: Mapping[str, pd.DataFrame], targets: Sequence[str], fold_count: int, inputs: Sequence[str] = ()
) -> Cases:
    """Return a task with `fold_count` folds for each target of each house."""
    return {
        Case(house, target): Task.of(table, target, None, inputs).split_folds(fold_count)
        for house, table in houses.items()
        for target in targets
    }


def build_size_cases(house: str, task: Task, sizes: Sequence[int], fold_count: int) -> Cases:
    """Return the `sizes` (days) that the series can fill, on the same folds. Too early a fold is dropped."""
    task = task.split_folds(max(fold_count, 2 * MIN_FOLD_COUNT), None)
    spans = [replace(task, folds=[fold]).days for fold in task.folds]
    test_days = len(task.folds[0].origins) / task.forecast_task.steps_per_day
    sizes = [size for size in sorted(set(sizes)) if 1.5 * test_days < size <= spans[-MIN_FOLD_COUNT:][0]]
    folds = [fold for fold, span in zip(task.folds, spans, strict=True) if span >= max(sizes, default=0)]
    return {Case(house, task.target, size): replace(task, folds=folds[-fold_count:]).limit_days(size) for size in sizes}


@dataclass(frozen=True)
class LstmStudy:
    """How the searches and refits are run.

    Args:
        cache_directory: Holds the trial logs and the finished folds.
        r1_r2: Constants in place of the swarms' random numbers.
    """

    profile: Profile
    cache_directory: Path | None = None
    seed: int = 0
    r1_r2: Sequence[float] | None = None
    racing: Racing | None = COST_AWARE_RACING

    def create_lstm(self, hyperparameters: LstmHyperparameters | None = None) -> LstmModel:
        """Return a network on the paper's inputs, by default with its untuned hyperparameters."""
        capped = self.profile.cap_epochs(hyperparameters or LstmHyperparameters())
        return LstmModel(seed=self.seed, preprocessing="paper", interval=False, **capped._asdict())

    def run_search(self, task: Task, optimiser: str, label: str = "") -> TuningResult:
        factory: Any = get_optimiser(optimiser)
        if self.r1_r2 and optimiser in ("PSO", "IPSO"):
            factory = partial(factory, r1_r2=tuple(self.r1_r2))
        return tune_model(
            self.create_lstm(),
            self.profile.space,
            task.table[task.table.index < task.test.index[0]],
            task.forecast_task,
            factory,
            folds=[task.validation_fold],
            refit=False,
            log=self.cache_directory,
            particles=self.profile.particles,
            iterations=self.profile.iterations,
            racing=self.racing,
            progress=f"{optimiser} {label}",
        )

    def run_searches(self, cases: Cases, optimisers: Sequence[str]) -> Searches:
        """Search the cases concurrently, and each one's `optimisers` in turn, so that they share logged trials.

        Each series takes the next seed, so that no two start from the same particles.
        """
        series = list(dict.fromkeys(map(str, cases)))

        def search_case(case: Case) -> dict[str, TuningResult]:
            study, label = replace(self, seed=self.seed + series.index(str(case))), f"{case}, {cases[case].days} days"
            return {f"{name}-LSTM": study.run_search(cases[case], name, label) for name in optimisers}

        return dict(zip(cases, map_concurrently(search_case, cases), strict=True))

    def create_default_models(self, cases: Cases) -> dict[Case, dict[str, ForecastModel]]:
        """Return both papers' models with the default preprocessing, and a ridge regression on the paper's inputs.

        As in the replication, the LSTM's hyperparameters are searched once, before the first fold.
        """

        def create_case_models(case: Case) -> dict[str, ForecastModel]:
            task, size = cases[case], {"particles": self.profile.particles, "iterations": self.profile.iterations}
            tuned = IpsoLstm(seed=self.seed, interval=False, log=self.cache_directory, **size)  # type: ignore[arg-type]
            tuned.fit(task.folds[0].select_training_rows(task.table, task.forecast_task), task.forecast_task)
            return {
                DEFAULT_LSTM: LstmModel(**tuned.best_params_[case.target]),
                DEFAULT_LIGHTGBM: LightGbmModel(),
                PAPER_RIDGE: RidgeModel(preprocessing="paper", interval=False),
            }

        return dict(zip(cases, map_concurrently(create_case_models, cases), strict=True))

    def run_backtests(self, cases: Cases, models: Models, first_fold: int = 1) -> pd.DataFrame:
        """Return the forecast table of each case's `models`, with `house`, `days` and `fold` columns.

        Folds are numbered from `first_fold`. Each has a seed of its own, and none has the search's.
        """

        def backtest_case(case: Case) -> pd.DataFrame:
            task = cases[case]
            first_seed = 1000 * (self.seed + 1) + first_fold - 1
            folds = [fold._replace(seed=seed) for seed, fold in enumerate(task.folds, first_seed)]
            options: dict[str, Any] = {"cache_directory": self.cache_directory, "progress": f"refits, {case}"}
            forecasts = run_backtest(models[case], task.table, task.forecast_task, folds=folds, **options)
            return forecasts.assign(house=case.house, days=case.days, fold=forecasts["fold"] + first_fold - 1)

        return pd.concat(map_concurrently(backtest_case, models), ignore_index=True)


def get_tuned_models(searches: Searches) -> dict[Case, dict[str, Any]]:
    return {case: {label: result.model for label, result in results.items()} for case, results in searches.items()}


def tabulate_hyperparameters(searches: Searches, keys: Sequence[str]) -> pd.DataFrame:
    """Return what each search selected, its validation RMSE, the round that found it, and the completed trial count.

    `keys` are the fields that tell cases apart. Round 1 is the optimiser's random start.
    """
    rows = [
        {
            **{key: getattr(case, key) for key in keys},
            "model": label,
            **result.best,
            "validation RMSE": result.loss,
            "found in round": result.best_round,
            "completed trials": result.trials["finished"].sum(),
        }
        for case, results in searches.items()
        for label, result in results.items()
    ]
    return pd.DataFrame(rows).set_index([*keys, "model"])
