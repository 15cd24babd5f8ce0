"""The one hyperparameter search: any model, by any optimiser, on validation folds within the given table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from greencast.caching import compute_cache_key
from greencast.errors import InputError, suppress_traceback
from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.metrics import add_error_columns
from greencast.evaluation.splits import MAX_HOLDOUT_DAYS, Fold, find_scorable_origins, split_holdout
from greencast.evaluation.task import ForecastModel, ForecastTask, clone_model
from greencast.search import COST_AWARE_RACING, Integer, Result, minimize
from greencast.search.space import Parameters, Space


@dataclass(frozen=True)
class TuningResult(Result):
    """A search's result. `loss` is the validation RMSE, and `model` has the `best` hyperparameters."""

    model: Any = field(repr=False)


@suppress_traceback
def tune_model(
    model: ForecastModel,
    space: Space | None,
    table: pd.DataFrame,
    task: ForecastTask,
    optimiser: Any = "IPSO",
    *,
    folds: Sequence[Fold] | None = None,
    refit: bool = True,
    log: str | os.PathLike[str] | None = None,
    **search_options: Any,
) -> TuningResult:
    """Search `space` for the hyperparameters of `model` with the lowest validation RMSE.

    With several targets the loss is the geometric mean of their RMSEs. An LSTM on one target and one fold is searched
    with successive halving if `space` has `epochs`, by default with `search.COST_AWARE_RACING`, and the winner is the
    completed trial whose last epoch is best.

    Args:
        model: Any model. It is left unchanged.
        space: A dimension of `greencast.search` for each hyperparameter to search; None for the model's default.
        table: The readings. Keep test days out of it.
        task: What is forecast.
        optimiser: As in `search.minimize`.
        folds: The validation folds; by default the last fifth of the table, up to 28 days.
        refit: Whether the result's `model` is fitted to all of `table`.
        log: A directory from which an interrupted search of a built-in model resumes.
        search_options: `particles`, `iterations`, `seed`, `racing`, `workers`, `client` or `progress`, for `minimize`.
    """
    hyperparameters = model.get_params()
    if space is None and not (space := getattr(model, "get_search_space", dict)()):
        raise InputError(f"This model has no default space; pass one with some of {', '.join(hyperparameters)}.")
    if unknown := [name for name in space if name not in hyperparameters]:
        raise InputError(f"space names {unknown[0]!r}, but the hyperparameters are {', '.join(hyperparameters)}.")
    folds = folds or [split_holdout(find_scorable_origins(table, task), MAX_HOLDOUT_DAYS * task.steps_per_day)]
    candidate = clone_model(model, **({"interval": False} if "interval" in hyperparameters else {}))
    objective: Any = _BacktestObjective(candidate, table, task, folds)
    is_stepwise = isinstance(space.get("epochs"), Integer) and set(space) <= set(getattr(model, "stepwise_names", ()))
    if is_stepwise := is_stepwise and len(folds) == len(task.targets) == 1:
        objective = candidate.create_objective(table.sort_index(kind="stable"), task, folds[0])  # type: ignore[attr-defined]
        search_options.setdefault("racing", COST_AWARE_RACING)
    else:
        search_options["racing"] = None
        log = log if objective.has_cache_key() else None
    search_options.setdefault("seed", hyperparameters.get("seed", 0))
    result = minimize(objective, space, optimiser=optimiser, log=log, **search_options)
    if is_stepwise:  # A lucky epoch on the way would not recur in a refit.
        completed = result.trials[result.trials["finished"]]
        winner = completed.loc[[completed["last_loss"].idxmin()]]
        best = winner[list(space)].to_dict("records")[0]
        result = replace(result, best=best, loss=winner["last_loss"].item(), best_round=winner["round"].item())
    best_model = clone_model(model, **result.best)
    return TuningResult(**vars(result), model=best_model.fit(table, task) if refit else best_model)


@dataclass(frozen=True, eq=False)
class _BacktestObjective:
    """A `search.Stepwise` objective of one step."""

    model: ForecastModel
    table: pd.DataFrame
    task: ForecastTask
    folds: Sequence[Fold]
    budget: str = ""

    def has_cache_key(self) -> bool:
        try:
            return type(self.model).__module__.startswith("greencast.") and bool(self.fingerprint())
        except TypeError, ValueError, KeyError, AttributeError:
            return False

    def fingerprint(self) -> str:
        return compute_cache_key(self.model.cache_component, self)  # type: ignore[attr-defined]

    def cost(self, parameters: Parameters) -> float:
        return 1.0

    def advance(self, parameters: Parameters, state: None, steps: int) -> tuple[list[float], None]:
        models = {"candidate": clone_model(self.model, **parameters)}
        try:
            forecasts = run_backtest(models, self.table, self.task, folds=self.folds, workers=0, progress=None)
        except ArithmeticError:
            return [np.inf], None
        mse = add_error_columns(forecasts).groupby("target")["squared"].mean()
        return [float(mse.prod() ** (0.5 / len(mse)))], None
