"""Backtests under equal conditions: of models, of sets of covariates, and of transfer between houses."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.evaluation.backtest import run_backtest, validate_models
from greencast.evaluation.ranking import join_backtests
from greencast.evaluation.splits import Fold, split_test_folds
from greencast.evaluation.task import ForecastModel, ForecastTask
from greencast.evaluation.tuning import tune_model
from greencast.preprocessing.resampling import resample_steps
from greencast.search.executors import map_concurrently
from greencast.search.space import Space

type LabelledModels = Mapping[str, ForecastModel]
type InputSets = Mapping[str, tuple[Sequence[str], Sequence[str]]]  # By label: the past and the future covariates.

TARGET_ALONE, SAME_HOUSE = "target alone", "same house"
MIN_TRAINING_DAYS, MIN_TRAINING_HORIZONS = 2, 4  # A fold with less than their sum before it is left out.


@dataclass(frozen=True)
class Comparison:
    """The conditions that every model shares. Each target is run separately, on the columns that its task names.

    Args:
        fold_count, test_days, spread: The folds, as in `run_backtest`.
        origin_stride: Forecast from every so many steps of a fold, for models that are slow to predict.
        optimiser: If given, it tunes every model that has a search space, once, on the days before the first fold.
        particles, iterations: Each such search trains their product of candidates in full.
        spaces: Search spaces by label, in place of the models' defaults.
        seed: Of the searches.
        cache_directory: Where finished folds and trials are stored and found again.
        workers, client: As in `run_backtest`.
        progress: Whether to show progress bars.
    """

    fold_count: int = 8
    test_days: int = 6
    spread: bool = True
    origin_stride: int = 1
    optimiser: Any = None
    particles: int = 5
    iterations: int = 4
    spaces: Mapping[str, Space] = field(default_factory=dict)
    seed: int = 0
    cache_directory: str | os.PathLike[str] | None = None
    workers: Any = None
    client: Any = None
    progress: bool = True

    @suppress_traceback
    def run_models(self, models: LabelledModels, table: pd.DataFrame, task: ForecastTask) -> pd.DataFrame:
        """Return the forecast table of each target by the models that can forecast it; see `list_omissions`."""
        backtests = []
        for target_task, target_models in _assign_models(models, task):
            rows = _select_rows(table, target_task, target_models)
            backtests.append(self._run_target(target_models, rows, target_task, self._split_folds(rows, target_task)))
        return join_backtests(backtests)

    @suppress_traceback
    def run_input_sets(
        self, models: LabelledModels, table: pd.DataFrame, task: ForecastTask, input_sets: InputSets | None = None
    ) -> pd.DataFrame:
        """Return the forecast table with an `inputs` column: each model with each of `input_sets`, on the same folds.

        By default the sets are the target alone, the task's covariates up to the origin, and the task as it is.
        """
        input_sets = input_sets or build_input_sets(task)
        tasks = {
            label: replace(task, past_covariates=past, future_covariates=future)
            for label, (past, future) in input_sets.items()
        }
        past = [name for variant in tasks.values() for name in variant.past_covariates]
        future = [name for variant in tasks.values() for name in variant.future_covariates]
        widest_task = replace(task, past_covariates=past, future_covariates=future)
        backtests = []
        for target_task, target_models in _assign_models(models, widest_task):
            rows = _select_rows(table, target_task, target_models)
            folds = self._split_folds(rows, target_task)
            for label, variant in tasks.items():
                variant = replace(variant, targets=target_task.targets)
                variant_rows = rows.filter(_list_columns(variant, target_models))
                backtests.append(self._run_target(target_models, variant_rows, variant, folds).assign(inputs=label))
        return pd.concat(backtests, ignore_index=True)

    @suppress_traceback
    def run_transfer(
        self, models: LabelledModels, table: pd.DataFrame, task: ForecastTask, sources: Mapping[str, pd.DataFrame]
    ) -> pd.DataFrame:
        """Return the forecast table of `table` with a `trained_on` column: the same house, or one of `sources`.

        A neighbouring house shares the weather, so a source is trained on only up to each fold. One that starts
        after `table` ends is trained on whole. Either way the forecasts read the history of `table`.
        """
        if not isinstance(sources, Mapping) or not sources or SAME_HOUSE in sources:
            raise InputError(f"sources should map labels other than {SAME_HOUSE!r} to tables, as in {{'east': table}}.")
        backtests = []
        for target_task, target_models in _assign_models(models, task):
            rows = _select_rows(table, target_task, target_models)
            source_rows = {
                label: _select_source_rows(label, source, target_task, target_models, rows)
                for label, source in sources.items()
            }
            starts = [source.index[0] for source in source_rows.values() if source.index[0] <= rows.index[-1]]
            folds = self._split_folds(rows.loc[max(starts, default=None) :], target_task)
            for label, source in {SAME_HOUSE: rows, **source_rows}.items():
                train_end = source.index[-1] + task.step_length if source.index[0] > rows.index[-1] else None
                source_folds = [fold._replace(train_end=train_end) for fold in folds]
                forecasts = self._run_target(target_models, rows, target_task, source_folds, source)
                backtests.append(forecasts.assign(trained_on=label))
        return pd.concat(backtests, ignore_index=True)

    def _split_folds(self, table: pd.DataFrame, task: ForecastTask) -> list[Fold]:
        if not isinstance(self.origin_stride, int) or self.origin_stride < 1:
            raise InputError(
                t"{Parameter('origin_stride')} should be a whole number from 1; got {self.origin_stride!r}."
            )
        folds = split_test_folds(table, task, self.fold_count, self.test_days, self.spread)
        observed = resample_steps(table[list(task.targets)], task.step_length).dropna().index
        min_step_count = MIN_TRAINING_DAYS * max(task.steps_per_day, 24) + MIN_TRAINING_HORIZONS * task.horizon
        folds = [fold for fold in folds if (observed < fold.origins[0]).sum() >= min_step_count] or folds[-1:]
        return [Fold(fold.origins[:: self.origin_stride]) for fold in folds]

    def _run_target(
        self,
        models: LabelledModels,
        table: pd.DataFrame,
        task: ForecastTask,
        folds: Sequence[Fold],
        training_table: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        tuning_rows = folds[0].select_training_rows(table if training_table is None else training_table, task)
        selected = self._tune_models(models, tuning_rows, task) if self.optimiser else {}
        forecasts = run_backtest(
            {label: selected[label].model if label in selected else model for label, model in models.items()},
            table,
            task,
            folds=folds,
            training_table=training_table,
            cache_directory=self.cache_directory,
            workers=self.workers,
            client=self.client,
            progress=f"backtest of {task.targets[0]}" if self.progress else None,
        )
        for record in forecasts.attrs["models"]:
            model, result = models[record["model"]], selected.get(record["model"])
            own_trial_count = getattr(model, "particles", 0) * getattr(model, "iterations", 0)
            record["trial_count"] = len(result.trials) if result else own_trial_count
            if self.optimiser:
                record["hyperparameters"] = _format_hyperparameters(result.best if result else {})
        return forecasts

    def _tune_models(self, models: LabelledModels, table: pd.DataFrame, task: ForecastTask) -> dict[str, Any]:
        """A model that searches in `fit` is replaced by its untuned form, which its own optimiser tunes once."""
        if unknown := [label for label in self.spaces if label not in models]:
            raise InputError(f"spaces should have labels of {', '.join(models)}; got {unknown[0]!r}.")
        searches = {}
        for label, model in models.items():
            optimiser = getattr(model, "optimiser", self.optimiser)
            model = model.create_untuned() if hasattr(model, "create_untuned") else model
            if space := self.spaces.get(label) or getattr(model, "get_search_space", dict)():
                searches[label] = model, space, optimiser

        def run_search(label: str) -> Any:
            model, space, optimiser = searches[label]
            options = {name: getattr(self, name) for name in ["particles", "iterations", "seed", "workers", "client"]}
            options["progress"] = f"tuning {label} for {task.targets[0]}" if self.progress else None
            options |= {"racing": None, "refit": False, "log": self.cache_directory}
            return tune_model(model, space, table, task, optimiser, **options)

        return dict(zip(searches, map_concurrently(run_search, searches), strict=True))


def list_omissions(models: LabelledModels, task: ForecastTask) -> dict[tuple[str, str], InputError]:
    """Return, by target and label, why a model cannot forecast that target of `task`."""
    validate_models(models, task)
    omissions = {}
    for target in task.targets:
        for label, model in models.items():
            try:
                if hasattr(model, "validate_task"):
                    model.validate_task(replace(task, targets=[target]))
            except InputError as error:
                omissions[target, label] = error
    return omissions


def drop_unusable_models(models: LabelledModels, task: ForecastTask) -> dict[str, ForecastModel]:
    """Return the models that can forecast at least one target of `task`."""
    omissions = list_omissions(models, task)
    return {label: models[label] for label in models if any((name, label) not in omissions for name in task.targets)}


def build_input_sets(task: ForecastTask) -> InputSets:
    """Return the target alone, all covariates of `task` as past ones, and any future covariates as future ones."""
    covariates = list(dict.fromkeys([*task.past_covariates, *task.future_covariates]))
    if not (task.horizon and covariates):
        raise InputError(
            t"Covariate gains need {Parameter('past_covariates', flag='--covariates')} or "
            t"{Parameter('future_covariates')}, and a {Parameter('horizon')} from 1."
        )
    input_sets: dict[str, Any] = {TARGET_ALONE: ((), ()), "past covariates": (covariates, ())}
    if task.future_covariates:
        input_sets["future covariates"] = task.past_covariates, task.future_covariates
    return input_sets


def _assign_models(models: LabelledModels, task: ForecastTask) -> Iterable[tuple[ForecastTask, LabelledModels]]:
    """Return each target's task and models. A model without a target, or a target without a model, is an error."""
    omissions = list_omissions(models, task)
    for (target, label), error in omissions.items():
        if all((name, label) in omissions for name in task.targets) or all(
            (target, name) in omissions for name in models
        ):
            raise error
    return [
        (
            replace(task, targets=[target]),
            {label: models[label] for label in models if (target, label) not in omissions},
        )
        for target in task.targets
    ]


def _list_columns(task: ForecastTask, models: LabelledModels) -> list[str]:
    required = [name for model in models.values() for name in getattr(model, "list_required_columns", list)()]
    return list(dict.fromkeys([*task.columns, *required]))


def _select_rows(table: pd.DataFrame, task: ForecastTask, models: LabelledModels) -> pd.DataFrame:
    """Return the columns that the models need, from the time at which each has had a valid reading."""
    task = replace(task, past_covariates=_list_columns(task, models))
    rows = task.select_columns(table)
    task.reject_fahrenheit(table)
    if empty := [name for name, count in rows.count().items() if not count]:
        raise InputError(f"Column {empty[0]!r} has no valid reading.")
    rows.attrs = table.attrs
    return rows.loc[max(column.first_valid_index() for _, column in rows.items()) :]


def _select_source_rows(
    label: str, source: pd.DataFrame, task: ForecastTask, models: LabelledModels, table: pd.DataFrame
) -> pd.DataFrame:
    """Return the rows of `source` in the time zone of `table`, at the same local times of day."""
    try:
        rows = _select_rows(source, task, models)
    except InputError as error:
        raise InputError(t"The house {label!r} cannot be trained on: {error}") from None
    if rows.index.tz != table.index.tz:
        rows = rows.tz_localize(None).tz_localize(table.index.tz, ambiguous="NaT", nonexistent="NaT")
    return rows[rows.index.notna()].sort_index(kind="stable")


def _format_hyperparameters(values: Mapping[str, Any]) -> str:
    texts = {name: f"{value:.3g}" if isinstance(value, float) else value for name, value in values.items()}
    return ", ".join(f"{name}={text}" for name, text in texts.items())
