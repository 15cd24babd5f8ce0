"""What the built-in models share: hyperparameters, and for those fitted per target, origins, tables and storage."""

import io
import json
import os
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter, require_extra, suppress_traceback
from greencast.evaluation.metrics import FORECAST_COLUMNS
from greencast.evaluation.task import ForecastTask, ModelSize
from greencast.models import storage
from greencast.models.registry import UNTUNED_NAMES, create_model
from greencast.models.samples import Steps
from greencast.preprocessing.cleaning import infer_sampling_interval
from greencast.preprocessing.resampling import find_last_complete_step, floor_to_step
from greencast.preprocessing.windows import take_or_nan

if TYPE_CHECKING:
    from greencast.search.space import Space

type State = dict[str, Any]  # What was learned for one target: JSON values, and NumPy arrays under "arrays".


@dataclass(kw_only=True, eq=False)
class BaseModel:
    """scikit-learn's estimator conventions: fields are hyperparameters, and learned attributes end in `_`."""

    name: ClassVar[str]  # In the registry.
    cache_component: ClassVar[str | None] = None  # A key of caching.RESULT_VERSIONS, if its folds are worth caching.
    trains_in_worker: ClassVar[bool] = False
    required_extra: ClassVar[tuple[str, str] | None] = None  # An extra that fitting needs, and a module of it.
    needs_target_history: ClassVar[bool] = False

    seed: int = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the hyperparameters by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **hyperparameters: Any) -> Self:
        """Change hyperparameters. A fitted model has to be fitted again."""
        if unknown := hyperparameters.keys() - self.get_params().keys():
            names = ", ".join(self.get_params())
            raise InputError(f"{self.name} has no hyperparameter {min(unknown)!r}; it has {names}.")
        vars(self).update(hyperparameters)
        vars(self).pop("task_", None)
        return self

    @property
    def task(self) -> ForecastTask:
        """The task that the model was fitted for."""
        if "task_" not in vars(self):
            raise InputError(f"This {self.name} model is not fitted. Call fit, or use greencast.load_model.")
        task: ForecastTask = vars(self)["task_"]
        return task

    def get_search_space(self) -> Space:
        """Return the space that `tune_model` searches by default; empty if there is nothing to tune."""
        from greencast.models.search_spaces import SEARCH_SPACES

        return SEARCH_SPACES.get(self.name, {})

    def create_untuned(self) -> Any:
        """Return the model whose hyperparameters this one searches in `fit`, or this model if it searches none."""
        if self.name not in UNTUNED_NAMES:
            return self
        untuned = create_model(UNTUNED_NAMES[self.name])
        return untuned.set_params(
            **{name: value for name, value in self.get_params().items() if name in untuned.get_params()}
        )

    def validate_task(self, task: ForecastTask) -> None:
        """Raise an InputError if this model cannot be fitted to `task` on any table, or lacks its extra."""
        if self.needs_target_history and not task.horizon:
            raise InputError(t"{self.name} needs the target's history, so it cannot take {Parameter('horizon', 0)}.")
        if self.required_extra:
            extra, module = self.required_extra
            with require_extra(extra, f"The {self.name} model"):
                if not find_spec(module):  # Importing it would take seconds.
                    raise ModuleNotFoundError(module)

    def validate_counts(self, *names: str) -> None:
        for name in names:
            if not isinstance(value := getattr(self, name), Integral) or value < 1:
                raise InputError(f"{name} should be a whole number from 1; got {value!r}.")

    def list_required_columns(self) -> list[str]:
        """Return the columns that the model needs whatever the task."""
        return []

    def list_extra_inputs(self, target: str) -> list[str]:
        """Return what the fitted model's forecast of `target` rests on, beyond that column and its covariates."""
        return []

    def list_unused_inputs(self, target: str) -> list[str]:
        """Return the covariates of `target` that the fitted model cannot read."""
        return []


@dataclass(kw_only=True, eq=False)
class PerTargetModel(BaseModel):
    """A model that learns each target separately. Subclasses implement `fit_target` and `predict_target`."""

    def fit_target(self, steps: Steps, target: str) -> State:
        raise NotImplementedError

    def predict_target(self, steps: Steps, target: str, origins: np.ndarray, state: State) -> np.ndarray:
        """Return (3, origins, horizons): the forecasts, then their lower and upper bounds. NaN omits a row."""
        raise NotImplementedError

    @suppress_traceback
    def fit(self, table: pd.DataFrame, task: ForecastTask) -> Self:
        """Learn `task` from all of `table`, a DataFrame on a time index as `greencast.read` returns."""
        if not isinstance(task, ForecastTask):
            raise InputError(f"task should be a greencast.ForecastTask; got {task!r}.")
        self.validate_task(task)
        steps = Steps.from_table(table, task)
        if not isinstance(self.seed, Integral) or int(self.seed) < 0:
            raise InputError(t"{Parameter('seed')} should be a whole number from 0; got {self.seed!r}.")
        task.reject_fahrenheit(table)
        if empty := [name for name, count in steps.readings.count().items() if not count]:
            raise InputError(f"Column {empty[0]!r} has no valid reading.")
        for target in task.targets if task.horizon else ():
            interval = infer_sampling_interval(steps.readings[target].dropna().index)
            if interval > 1.5 * task.step_length:
                raise InputError(
                    t"{Parameter('step', task.step)} is shorter than the {interval.total_seconds() / 60:g} minutes "
                    t"between readings of {target}. Choose a step of at least that."
                )
        self.states_: dict[str, State] = {target: self.fit_target(steps, target) for target in task.targets}
        times = steps.observed.dropna(how="all").index
        days = round(len(times) / task.steps_per_day, 1)
        self.training_: dict[str, Any] = {"start": times[0].isoformat(), "end": times[-1].isoformat(), "days": days}
        if "temperature" in task.columns:
            self.training_["max_temperature"] = steps.readings["temperature"].max()
        self.timezone_: str | None = table.index.tz and str(table.index.tz)
        self.task_: ForecastTask = task
        return self

    @suppress_traceback
    def predict(self, table: pd.DataFrame, origins: Any = None) -> pd.DataFrame:
        """Return the forecast table, in the targets' units.

        Args:
            table: The readings, and rows after the origins for any future covariates.
            origins: The starts of the steps to forecast from; by default the last complete step. An origin at which
                a target has no reading gets no rows for that target.
        """
        task = self.task
        if not task.horizon and isinstance(table, pd.DataFrame):  # An estimate needs no sensor for its target.
            table = table.assign(**{target: np.nan for target in task.targets if target not in table})
        steps = Steps.from_table(table, task, self.timezone_)
        parts = []
        for target in task.targets:
            indices = _find_origin_indices(steps, target, origins)
            if len(indices):
                history = table[table.index < steps.means.index[indices[0]] + task.step_length]
                task.reject_fahrenheit(history, self.training_.get("max_temperature", -np.inf))
            predictions = self.predict_target(steps, target, indices, self.states_[target])
            row, column = np.nonzero(~np.isnan(predictions[0]))
            origin, horizon = steps.means.index[indices[row]], task.horizons[column]
            observed = take_or_nan(steps.observed[target].to_numpy(), indices[row] + horizon)
            values = [origin, origin + horizon * task.step_length, horizon, target, self.name, observed]
            parts.append(
                pd.DataFrame(dict(zip(FORECAST_COLUMNS, [*values, *predictions[:, row, column]], strict=True)))
            )
        forecasts = pd.concat(parts, ignore_index=True)
        if forecasts.empty:
            span = f"{steps.means.index[0]} to {steps.means.index[-1]}"
            raise InputError(f"No origin has a valid reading of {', '.join(task.targets)}. The table runs from {span}.")
        return forecasts

    @suppress_traceback
    def save(self, directory: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the model into `directory` atomically, as JSON and NumPy arrays (format 3).

        Without `replace`, a model of a few days does not replace one of many.
        """
        task, states, buffer = self.task, list(self.states_.values()), io.BytesIO()
        arrays = {f"{k}.{name}": array for k, state in enumerate(states) for name, array in state["arrays"].items()}
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        manifest = {
            "kind": storage.KIND,
            "format": 3,
            "method": self.name,
            "task": asdict(task),
            "hyperparameters": self.export_hyperparameters(),
            "timezone": self.timezone_,
            "training": self.training_,
            "targets": [{key: value for key, value in state.items() if key != "arrays"} for state in states],
            "files": {"arrays": f"greencast-arrays-{storage.compute_digest(buffer.getvalue())}.npz"},
            "libraries": {name: version(name) for name in ["greencast", "numpy", "pandas"]},
        }
        manifest = json.loads(json.dumps(manifest, default=lambda number: number.tolist()))
        storage.write_model(Path(directory).expanduser(), manifest, {"arrays": buffer.getvalue()}, replace)

    def measure_size(self, target: str) -> ModelSize:
        """Return the size of the learned arrays, without the scalers and the interval's quantiles."""
        arrays = self.states_[target]["arrays"].values()
        return ModelSize(sum(array.size for array in arrays), sum(array.nbytes for array in arrays))

    @staticmethod
    def enclose_median(predictions: np.ndarray) -> np.ndarray:
        """Return the result of `predict_target` with any bound that crosses its forecast moved to the forecast."""
        predicted, lower, upper = predictions
        return np.stack([predicted, np.minimum(lower, predicted), np.maximum(upper, predicted)])

    def export_hyperparameters(self) -> dict[str, Any]:
        """Return the hyperparameters as JSON values, without the fields that do not affect results."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.compare}

    @classmethod
    def restore(cls, manifest: storage.Manifest, parts: dict[str, bytes]) -> Self:
        """Rebuild a model from what `save` wrote."""
        model = cls(**manifest["hyperparameters"])
        model.task_ = ForecastTask(**manifest["task"])
        model.timezone_, model.training_ = manifest["timezone"], manifest["training"]
        states = [state | {"arrays": {}} for state in manifest["targets"]]
        for key, array in np.load(io.BytesIO(parts["arrays"]), allow_pickle=False).items():
            index, name = key.split(".", 1)
            states[int(index)]["arrays"][name] = array
        model.states_ = dict(zip(model.task_.targets, states, strict=True))
        return model


def parse_origins(origins: Any, times: pd.Index, step: pd.Timedelta) -> pd.DatetimeIndex:
    """Return `origins`, one time or several, as sorted starts of steps in the time zone of `times`."""
    try:
        parsed = pd.DatetimeIndex([origins] if np.ndim(origins) == 0 else origins).unique().sort_values()
    except TypeError, ValueError:
        parsed = pd.DatetimeIndex([])
    if parsed.empty or parsed.hasnans:
        raise InputError(f"origins should be a list of times; got {origins!r}.")
    if (parsed.tz is None) != (times.tz is None):
        raise InputError("origins and the table should both have a time zone, or both have none.")
    parsed = parsed.tz_convert(times.tz) if times.tz else parsed
    if len(misaligned := parsed[parsed != floor_to_step(parsed, step)]):
        start = floor_to_step(misaligned, step)[0]
        raise InputError(f"An origin should be the start of a step; got {misaligned[0]}, in the step at {start}.")
    return parsed


def require_future_covariates(readings: pd.DataFrame, task: ForecastTask, origin: pd.Timestamp) -> None:
    """Raise unless every future covariate reaches the last step that is forecast from `origin`."""
    end = origin + task.horizon * task.step_length
    for name in task.future_covariates if task.horizon else ():
        if (last_time := readings[name].last_valid_index()) is None or last_time < end:
            raise InputError(
                f"The future covariate {name!r} is needed up to {end}, but ends at {last_time}. "
                "Choose an earlier origin, or append rows with its forecast or planned values."
            )


def _find_origin_indices(steps: Steps, target: str, origins: Any) -> np.ndarray:
    task = steps.task
    inputs = steps.readings[list(task.targets) if task.horizon else task.list_covariates(target)]
    last_step = find_last_complete_step(inputs, task.step_length)
    times = parse_origins(last_step if origins is None else origins, steps.means.index, task.step_length)
    if times[0] == last_step:
        require_future_covariates(steps.readings, task, last_step)
    indices = steps.means.index.get_indexer(times)
    return indices[indices >= 0]
