"""The one backtest: any models, on any folds, in this process, in local workers or on Dask."""

import inspect
import io
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from greencast.caching import compute_cache_key
from greencast.errors import InputError, suppress_traceback
from greencast.evaluation.metrics import FORECAST_COLUMNS
from greencast.evaluation.splits import Fold, split_test_folds
from greencast.evaluation.task import ForecastModel, ForecastTask, clone_model
from greencast.files import write_atomically
from greencast.preprocessing.resampling import resample_observed
from greencast.progress import create_progress_bar
from greencast.search.executors import open_executor

ROW_KEYS = ["fold", "target", "origin", "horizon"]
MODEL_COLUMNS = ["fit_seconds", "predict_milliseconds", "parameter_count", "size_kilobytes", "information"]


@suppress_traceback
def run_backtest(
    models: Mapping[str, ForecastModel],
    table: pd.DataFrame,
    task: ForecastTask,
    fold_count: int = 8,
    test_days: int = 6,
    *,
    spread: bool = False,
    folds: Sequence[Fold] | None = None,
    training_table: pd.DataFrame | None = None,
    cache_directory: str | os.PathLike[str] | None = None,
    workers: int | Executor | None = None,
    client: Any = None,
    progress: str | None = "backtest",
    record_times: bool = False,
) -> pd.DataFrame:
    """Fit a copy of each model before each fold, and forecast from every origin in the fold.

    Args:
        models: Models by the label that their rows get.
        table: The readings.
        task: What is forecast.
        fold_count: The number of rolling-origin folds, which end with the table and shrink to fit a short one.
        test_days: The length of a fold.
        spread: Whether the folds are spaced evenly over the table, rather than consecutive.
        folds: Explicit folds, in place of those.
        training_table: The readings that the folds' training rows are taken from, if not `table`.
        cache_directory: Where the built-in models' finished folds are stored and found again.
        workers: As in `search.minimize`. By default, built-in models that train run in a process per core.
        client: A Dask client to run on.
        progress: The label of the progress bar; None hides it.
        record_times: Whether to add `fit_seconds`, the processor time of each fit.

    Returns:
        The forecast table with a `fold` column, counted from 1. It has the rows that every model forecast.
        Its `attrs["models"]` holds each model's times, size and information, for `compare_models`.
    """
    validate_models(models, task)
    table = table.sort_index(kind="stable") if isinstance(table, pd.DataFrame) else table
    observed = resample_observed(task.select_columns(table)[list(task.targets)], task.step_length)
    if folds is None:
        folds = split_test_folds(table, task, fold_count, test_days, spread)
    training_table = table if training_table is None else training_table
    for model in models.values():
        if hasattr(model, "validate_task"):
            model.validate_task(task)
    is_placed_by_model = workers is None and client is None
    futures: dict[tuple[str, int], Future[pd.DataFrame]] = {}
    with ExitStack() as stack:
        executors: dict[bool, Executor] = {}
        futures_by_path: dict[Path | None, Future[pd.DataFrame]] = {}
        for number, fold in enumerate(folds, start=1):
            rows = fold.select_training_rows(training_table, task), fold.select_known_rows(table, task)
            for label, model in models.items():
                model = _clone_for_fold(model, fold)
                path = _find_cache_path(cache_directory, model, task, *rows, fold.origins)
                if path and path.exists():
                    futures_by_path[path] = Future()
                    futures_by_path[path].set_result(_read_forecasts(path, fold.origins))
                elif not path or path not in futures_by_path:
                    is_local = is_placed_by_model and not getattr(model, "trains_in_worker", False)
                    if is_local not in executors:
                        executors[is_local] = stack.enter_context(open_executor(0 if is_local else workers, client))
                    futures_by_path[path] = executors[is_local].submit(_run_fold, model, task, *rows, fold.origins)
                    if path:
                        futures_by_path[path].add_done_callback(_create_writer(path, fold.origins))
                futures[label, number] = futures_by_path[path]
        with create_progress_bar(len(set(futures.values())), progress) as bar:
            for future in as_completed(futures.values()):
                future.result()
                bar.update()
    parts = [
        futures[label, number].result().assign(model=label, fold=number)
        for label in models
        for number in range(1, len(folds) + 1)
    ]
    forecasts = pd.concat(parts, ignore_index=True)
    model_records = _summarise_models(forecasts)
    forecasts = forecasts[forecasts.groupby(ROW_KEYS)["model"].transform("size") >= len(models)]
    forecasts = forecasts.assign(time=forecasts["origin"] + forecasts["horizon"] * task.step_length)
    target_indices = observed.columns.get_indexer(forecasts["target"])
    forecasts["observed"] = observed.reindex(forecasts["time"]).to_numpy()[np.arange(len(forecasts)), target_indices]
    hidden_columns = [name for name in MODEL_COLUMNS if not (record_times and name == "fit_seconds")]
    extra_columns = forecasts.columns.drop([*FORECAST_COLUMNS, *hidden_columns], errors="ignore")
    forecasts = forecasts.reindex(columns=[*FORECAST_COLUMNS, *extra_columns]).reset_index(drop=True)
    forecasts.attrs = {"models": model_records}
    return forecasts


def _summarise_models(forecasts: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a record per target and model. Medians over folds leave out a worker's imports and compilation."""
    by_fold = forecasts.drop_duplicates(["target", "model", "fold"]).reindex(
        columns=["target", "model", *MODEL_COLUMNS]
    )
    statistics = dict.fromkeys(MODEL_COLUMNS, "median") | {"information": "last"}
    return by_fold.groupby(["target", "model"], sort=False).agg(statistics).reset_index().to_dict("records")


def validate_models(models: Mapping[str, ForecastModel], task: ForecastTask) -> None:
    """Raise an InputError unless `models` maps labels to forecast models and `task` is a task."""
    if not isinstance(task, ForecastTask):
        raise InputError(f"task should be a greencast.ForecastTask; got {task!r}.")
    if not isinstance(models, Mapping) or not models:
        raise InputError("models should map labels to models, as in {'ridge': greencast.create_model('ridge')}.")
    for label, model in models.items():
        if isinstance(model, type) or not hasattr(model, "fit") or "y" in inspect.signature(model.fit).parameters:
            raise InputError(
                f"models[{label!r}] should come from greencast.create_model or, for a scikit-learn or Keras "
                f"regressor, from greencast.wrap_regressor; got {model!r}."
            )


def _clone_for_fold(model: ForecastModel, fold: Fold) -> ForecastModel:
    overrides = {"progress": False, "workers": 0} | ({} if fold.seed is None else {"seed": fold.seed})
    hyperparameters = model.get_params() if hasattr(model, "get_params") else {}
    return clone_model(model, **{name: value for name, value in overrides.items() if name in hyperparameters})


def _run_fold(
    model: ForecastModel, task: ForecastTask, training: pd.DataFrame, known: pd.DataFrame, origins: pd.DatetimeIndex
) -> pd.DataFrame:
    # Searches, TensorFlow and PyTorch compute in other threads. Any other model may share its process with other jobs.
    is_threaded = hasattr(model, "workers") or getattr(model, "backend", None) in ("keras", "torch")
    read_clock = time.process_time if is_threaded else time.thread_time
    fit_start = read_clock()
    model.fit(training, task)
    predict_start = read_clock()
    forecasts = model.predict(known, origins)
    predict_milliseconds = 1000 * (read_clock() - predict_start) / len(origins)
    forecasts = forecasts.assign(fit_seconds=predict_start - fit_start, predict_milliseconds=predict_milliseconds)
    descriptions = pd.DataFrame([_describe_model(model, target) for target in task.targets], task.targets)
    return forecasts.join(descriptions, on="target")


def _describe_model(model: Any, target: str) -> dict[str, Any]:
    if not hasattr(model, "measure_size"):  # It was given the whole table, and may have read any of it.
        return {"information": "not declared"}
    differences = {"more": model.list_extra_inputs(target), "less": model.list_unused_inputs(target)}
    marks = [f"{direction}: {', '.join(names)}" for direction, names in differences.items() if names]
    parameter_count, byte_count = model.measure_size(target)
    information = "; ".join(marks) or "same"
    return {"parameter_count": parameter_count, "size_kilobytes": byte_count / 1000, "information": information}


def _find_cache_path(directory: str | os.PathLike[str] | None, model: ForecastModel, *inputs: object) -> Path | None:
    """Only a built-in model with plain hyperparameters has a cache key."""
    if directory and type(model).__module__.startswith("greencast.") and getattr(model, "cache_component", None):
        with suppress(TypeError, ValueError):
            return Path(directory) / f"fold-{compute_cache_key(model.cache_component, model, *inputs)}.npz"  # type: ignore[attr-defined]
    return None


def _create_writer(path: Path, origins: pd.DatetimeIndex) -> Any:
    def write_forecasts(future: Future[pd.DataFrame]) -> None:
        if not future.cancelled() and not future.exception():
            forecasts, buffer = future.result(), io.BytesIO()
            columns = {name: column.to_numpy() for name, column in forecasts.select_dtypes("number").items()}
            columns |= {name: forecasts[name].to_numpy(str) for name in ["target", "information"]}
            np.savez_compressed(buffer, origin=origins.get_indexer(forecasts["origin"]), **columns)
            write_atomically(path, buffer.getvalue())

    return write_forecasts


def _read_forecasts(path: Path, origins: pd.DatetimeIndex) -> pd.DataFrame:
    with np.load(path) as columns:
        return pd.DataFrame(dict(columns) | {"origin": origins[columns["origin"]]})
