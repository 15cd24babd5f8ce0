"""The LightGBM paper's main experiment: six models without and with its features, on each stage of a problem."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.metrics import add_error_columns, compute_scores
from greencast.evaluation.splits import Fold, split_blocked
from greencast.evaluation.task import clone_model
from greencast.evaluation.tuning import tune_model
from greencast.evaluation.uncertainty import compute_fold_errors, estimate_mean
from greencast.models.tabular import rank_features
from greencast.papers.fold_scores import aggregate_fold_scores
from greencast.papers.lightgbm.comparison import create_lightgbm, create_paper_models, to_paper_candidate
from greencast.papers.lightgbm.problems import Problem, Stage, build_table_problem
from greencast.papers.profiles import Profile
from greencast.progress import create_progress_bar
from greencast.search import Categorical
from greencast.search.executors import map_concurrently


class StageResult(NamedTuple):
    """An unfitted `model` with the selected `hyperparameters`, and its backtest after training on `row_count` rows."""

    model: Any
    hyperparameters: dict[str, Any]
    validation_mse: float
    row_count: int
    fit_seconds: float
    forecasts: pd.DataFrame


type Results = Mapping[tuple[str, str, str], StageResult]  # By stage, model, and "without" or "with" the features.


def compute_autocorrelation(stage: Stage, hours: int = 30) -> pd.Series:
    """Return the paper's R(k) of the training labels, by the lag in hours up to `hours`."""
    labels = stage.select_labels().resample(stage.feature_step).first()
    step_hours = stage.feature_step / pd.Timedelta(hours=1)
    return pd.Series({order * step_hours: labels.autocorr(order) for order in range(1, int(hours / step_hours) + 1)})


def rank_stage_features(stage: Stage, reference: str | None, max_rows: int, window: str = "matched") -> pd.Series:
    """Return each feature's split count in a preliminary LightGBM on `max_rows` training rows, in descending order."""
    labels = stage.select_labels(max_rows)
    x = stage.build_features(labels.index, window)
    return rank_features(x, (labels - x[reference] if reference else labels).to_numpy())


def select_features(stage: Stage, ranking: pd.Series, top: int) -> list[str]:
    """Return the sensors and the first `top` features of `ranking`."""
    return list(dict.fromkeys([*stage.sensors, *ranking.index[:top]]))


def build_validation_folds(stage: Stage, max_rows: int, fold_count: int) -> tuple[pd.DataFrame, list[Fold]]:
    """Return the training table with at most `max_rows` labels, and blocked folds of those."""
    times = pd.DatetimeIndex(stage.select_labels(max_rows).index)
    return stage.subsample_labels(max_rows).table[: times[-1]], split_blocked(times, fold_count)


def tune_on_stage(
    model: Any, grid: Mapping[str, Any], stage: Stage, profile: Profile, log: Path | None = None
) -> tuple[dict[str, Any], float]:
    """Return the hyperparameters in `grid`, which may be empty, with the lowest cross-validated MSE, and that MSE."""
    table, folds = build_validation_folds(stage, profile.max_tuning_rows, profile.validation_fold_count)
    if not profile.has_full_grids:
        grid = {name: values[:: max(len(values) - 1, 1)] for name, values in grid.items()}
    space = {name: Categorical(values) for name, values in (grid or {"seed": [model.seed]}).items()}
    options: dict[str, Any] = {"workers": None if model.trains_in_worker else 0, "log": log, "progress": None}
    result = tune_model(model, space, table, stage.task, "grid", folds=folds, refit=False, **options)
    return {name: result.best[name] for name in grid}, result.loss**2


def backtest_stage(models: Mapping[str, Any], stage: Stage, max_rows: int, **options: Any) -> pd.DataFrame:
    """Return the forecast table of the test rows, from `max_rows` training rows. `fold` is the test day."""
    table, origins = stage.subsample_labels(max_rows).table, stage.test_origins
    forecasts = run_backtest(models, table, stage.task, folds=[Fold(origins)], progress=None, **options)
    rows = origins.get_indexer(forecasts["origin"])
    days = [f"{stage.name}, day {1 + row * stage.test_days // len(origins)}" for row in rows]
    return forecasts.assign(time=stage.test_times[rows], fold=days, stage=stage.name)


def run_jobs[Job, Value](function: Callable[[Job], Value], jobs: Iterable[Job], label: str) -> dict[Job, Value]:
    """Call `function` on `jobs` concurrently. Fits in this process use one thread each, so their times compare."""

    def run_job(job: Job) -> Value:
        with threadpool_limits(1, "openmp"):  # OpenMP's limit is per thread.
            value = function(job)
        bar.update()
        return value

    with (
        threadpool_limits(1, "blas"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        create_progress_bar(len(jobs := list(jobs)), label) as bar,
    ):
        return dict(zip(jobs, map_concurrently(run_job, jobs), strict=True))


def select_reference(problem: Problem, profile: Profile, cache_directory: Path | None = None) -> Problem:
    """Drop the `reference` if an untuned LightGBM validates better without it on the first stage's training rows."""
    if problem.reference is None:
        return problem
    stage = problem.stages[0]
    model = create_lightgbm(features=list(stage.build_features(stage.table.index[:1])))
    best, _ = tune_on_stage(model, {"reference": [problem.reference, None]}, stage, profile, cache_directory)
    return problem._replace(**best)


def run_comparison(
    problem: Problem, models: Mapping[str, Any], profile: Profile, top: int = 20, cache_directory: Path | None = None
) -> Results:
    """Tune each of `models` by blocked cross-validation and test it, per stage, without and with `top` features."""
    candidates = {label: to_paper_candidate(entry) for label, entry in models.items()}
    stages = {stage.name: stage for stage in problem.stages}
    rankings = {name: rank_stage_features(stages[name], problem.reference, profile.max_tuning_rows) for name in stages}

    def tune_and_test(job: tuple[str, str, str]) -> StageResult:
        name, label, variant = job
        stage = stages[name]
        model, grid, uses_all_rows = candidates[label]
        max_rows = profile.max_training_rows if uses_all_rows else profile.max_tuning_rows
        features = select_features(stage, rankings[name], top if variant == "with" else 0)
        seed = list(stages).index(name)
        model = clone_model(model, features=features, reference=problem.reference, max_rows=max_rows, seed=seed)
        best, mse = tune_on_stage(model, grid, stage, profile, cache_directory)
        model = clone_model(model, **best)
        forecasts = backtest_stage({label: model}, stage, max_rows, cache_directory=cache_directory, record_times=True)
        seconds = forecasts.pop("fit_seconds").iloc[0]
        row_count = len(stage.select_labels(max_rows))
        return StageResult(model, best, mse, row_count, seconds, forecasts.assign(features=variant))

    return run_jobs(tune_and_test, product(stages, models, ["without", "with"]), f"models of {problem.primary.target}")


def summarise_results(results: Results) -> pd.DataFrame:
    """Return a row per result: its hyperparameters, validation MSE, training rows and processor seconds."""
    rows = []
    for result in results.values():
        pairs = (f"{name.removeprefix('regressor__')}={value}" for name, value in result.hyperparameters.items())
        rows.append([", ".join(pairs), result.validation_mse, result.row_count, result.fit_seconds])
    index = pd.MultiIndex.from_tuples(results, names=["stage", "model", "features"])
    return pd.DataFrame(rows, index, ["settings", "cross-validated MSE", "rows", "seconds"])


def collect_forecasts(results: Results) -> pd.DataFrame:
    """Return the forecast table of all test rows, with `fold`, `stage` and `features` columns."""
    return pd.concat([result.forecasts for result in results.values()], ignore_index=True)


def compute_error_statistics(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of Tables 3 to 5. `low` and `high` are the paper's: MAE ± 1.96 SD of the absolute error."""
    keys = ["target", "model", "features"]
    groups = add_error_columns(forecasts).groupby(keys, sort=False)
    table = compute_scores(forecasts, keys).assign(max=groups["absolute"].max(), SD=groups["absolute"].std())
    table[["MAE low", "MAE high"]] = [
        estimate_mean(compute_fold_errors(rows, "MAE").iloc[:, 0])[1:] for _, rows in groups
    ]
    return table.assign(low=table["MAE"] - 1.96 * table["SD"], high=table["MAE"] + 1.96 * table["SD"])


def score_site(
    table: pd.DataFrame, covariates: Sequence[str], profile: Profile, cache_directory: Path | None = None
) -> list[dict[str, Any]]:
    """Return a row per model of temperature, without and with the features: the test days' geometric mean MSE."""
    problem = select_reference(build_table_problem(table, "temperature", covariates), profile, cache_directory)
    results = run_comparison(problem, create_paper_models(), profile, cache_directory=cache_directory)
    scores = aggregate_fold_scores(collect_forecasts(results), ["features", "model"])
    return [
        {"model": model, "features": variant, "less": problem.reference, "mse": float(mse)}
        for (variant, model), mse in scores["MSE"].items()
    ]
