"""Permutation importance: how an LSTM's test error grows when one input is taken from other origins."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from greencast.evaluation.splits import Fold
from greencast.evaluation.task import clone_model
from greencast.models.lstm.lstm_model import LstmModel
from greencast.models.samples import Steps
from greencast.papers.ipso_lstm.lstm_study import Case, Cases
from greencast.papers.ipso_lstm.one_step import Task
from greencast.search.executors import open_executor

REPEAT_COUNT, FOLD_COUNT = 3, 2


def compute_permutation_importance(cases: Cases, models: dict[Case, LstmModel]) -> pd.Series:
    """Return, by series and input, the test RMSE with that input permuted over the RMSE without, on the last folds."""
    with open_executor() as executor:
        futures = {
            (str(case), index): executor.submit(_score_fold, clone_model(models[case], seed=index), task, fold)
            for case, task in cases.items()
            for index, fold in enumerate(task.folds[-FOLD_COUNT:])
        }
        ratios = pd.concat({key: future.result() for key, future in futures.items()}, names=["series", "fold", "input"])
    return ratios.groupby(["series", "input"], sort=False).mean().rename("RMSE when permuted, over unpermuted")


def _score_fold(model: LstmModel, task: Task, fold: Fold) -> pd.Series:
    model.fit(fold.select_training_rows(task.table, task.forecast_task), task.forecast_task)
    steps, state = Steps.from_table(task.table, task.forecast_task), model.states_[task.target]
    origins = steps.means.index.get_indexer(fold.origins)
    samples, labels = model.build_samples(steps, task.target, origins), steps.get_labels(task.target, origins)
    rng = np.random.default_rng(0)

    def compute_mse(part: tuple[Any, ...]) -> float:
        windows = samples.windows.copy()
        windows[:, *part] = rng.permutation(windows[:, *part])
        return float(np.mean((model.predict_samples(samples._replace(windows=windows), state) - labels) ** 2))

    errors = {name: np.mean([compute_mse(part) for _ in range(REPEAT_COUNT)]) for name, part in _iter_parts(task)}
    return (pd.Series(errors) / compute_mse(np.s_[:0, 0])) ** 0.5


def _iter_parts(task: Task) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Index (steps, features) of three parts of the target's history, and of each covariate."""
    recent = max(task.forecast_task.steps_per_day // 4, 2)
    hours = round(recent * task.forecast_task.step_length / pd.Timedelta(hours=1))
    yield f"{task.target}, latest", np.s_[-1:, 0]
    yield f"{task.target}, rest of the last {hours} h", np.s_[-recent:-1, 0]
    yield f"{task.target}, earlier", np.s_[:-recent, 0]
    yield from ((name, np.s_[:, column]) for column, name in enumerate(task.forecast_task.past_covariates, start=1))
