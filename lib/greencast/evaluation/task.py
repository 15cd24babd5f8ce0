"""What is forecast, and the interface of whatever forecasts it."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io.validation import check_celsius
from greencast.preprocessing.cleaning import clean_table
from greencast.schema import find_variable

MAX_STEP, MAX_STEP_COUNT = pd.Timedelta(hours=6), 5_000


@dataclass(frozen=True)
class ForecastTask:
    """A forecasting problem. A step's value is the mean of the readings in [t, t + step), labelled t.

    Args:
        targets: The columns to forecast.
        horizon: Steps 1 to `horizon` after the origin are forecast. 0 estimates the origin's own step from the
            covariates, without the target as an input.
        step: The length of a step, from the logger's sampling interval to six hours, such as "10min".
        lookback: The steps of history in an input window; None leaves it to the model.
        past_covariates: Columns that are known up to the origin.
        future_covariates: Columns that are also known over the horizon, from later rows of the table.
        clean: Whether sensor faults are removed from the known variables, as `greencast.read` does.
    """

    targets: Sequence[str] = ("temperature",)
    horizon: int = 1
    step: str = "1h"
    lookback: int | None = None
    past_covariates: Sequence[str] = ()
    future_covariates: Sequence[str] = ()
    clean: bool = True

    def __post_init__(self) -> None:
        for name in ["targets", "past_covariates", "future_covariates"]:
            columns = getattr(self, name)
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else tuple(dict.fromkeys(columns)))
        for name, minimum in [("horizon", 0), ("lookback", 1)][: 1 if self.lookback is None else 2]:
            count = getattr(self, name)
            if not (isinstance(count, Integral) and minimum <= int(count) <= MAX_STEP_COUNT):
                limits = f"a whole number of steps from {minimum} to {MAX_STEP_COUNT:,}"
                raise InputError(t"{Parameter(name)} should be {limits}; got {count!r}.")
            object.__setattr__(self, name, int(count))
        object.__setattr__(self, "step", str(self.step))
        try:
            is_step_valid = pd.Timedelta(seconds=1) <= self.step_length <= MAX_STEP
        except ValueError:
            is_step_valid = False
        if not is_step_valid:
            raise InputError(t"{Parameter('step')} should be from 1s to 6h, such as 10min or 1h; got {self.step!r}.")
        if not self.targets:
            raise InputError(t"{Parameter('targets', flag='--target')} should name at least one column.")
        if leaked := set(self.targets) & set(self.future_covariates):
            raise InputError(t"{min(leaked)!r} is a target, so it cannot be in {Parameter('future_covariates')}.")
        if not self.horizon and not all(map(self.list_covariates, self.targets)):
            raise InputError(t"{Parameter('horizon', 0)} estimates a target from covariates; name at least one.")

    @property
    def step_length(self) -> pd.Timedelta:
        return pd.Timedelta(self.step.lower())

    @property
    def steps_per_day(self) -> int:
        return round(pd.Timedelta(days=1) / self.step_length)

    @property
    def horizons(self) -> np.ndarray:
        return np.arange(min(self.horizon, 1), self.horizon + 1)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.targets, *self.past_covariates, *self.future_covariates]))

    def list_covariates(self, target: str) -> list[str]:
        """Return the past and future covariates of `target`, which exclude the target itself."""
        return [name for name in dict.fromkeys([*self.past_covariates, *self.future_covariates]) if name != target]

    def select_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the task's columns of `table` as floats in time order, with NaN for faulty readings."""
        if not isinstance(table, pd.DataFrame) or not isinstance(table.index, pd.DatetimeIndex):
            raise InputError("table should be a DataFrame with a DatetimeIndex, as greencast.read returns.")
        if table.empty or table.index.hasnans or table.columns.has_duplicates:
            raise InputError("table should have rows, a time for every row and a different name for each column.")
        if missing := [name for name in self.columns if name not in table]:
            raise InputError(f"The table has no column {missing[0]!r}; its columns are {list(table)}.")
        if textual := [name for name in self.columns if not pd.api.types.is_numeric_dtype(table[name])]:
            raise InputError(f"Column {textual[0]!r} should be numeric; its dtype is {table[textual[0]].dtype}.")
        # Temperature and humidity are evidence for each other's faults.
        context = table.filter(["temperature", "humidity"]).select_dtypes("number")
        readings = table[list(dict.fromkeys([*self.columns, *context]))].astype(float).sort_index(kind="stable")
        readings = readings.where(np.isfinite(readings))
        if self.clean and (known := [name for name in readings if find_variable(str(name))]):
            readings[known] = clean_table(readings[known]).to_numpy()
        return readings[self.columns]

    def reject_fahrenheit(self, table: pd.DataFrame, known_maximum: float = -np.inf) -> None:
        """Cleaning would drop the readings above 70 of a table in °F, and the rest would pass for °C."""
        if self.clean and "temperature" in self.columns and (table["temperature"] > known_maximum).any():
            try:
                check_celsius(table[["temperature"]].astype(float))
            except InputError as error:
                raise InputError(t"{error} That option is greencast.read's, which takes a DataFrame too.") from None


class ModelSize(NamedTuple):
    """What a fitted model holds for one target. The count is NaN for a model whose parameters cannot be counted."""

    parameter_count: float
    byte_count: float


class ForecastModel(Protocol):
    """Tables go in and real units come out. Hyperparameters are constructor arguments, as in scikit-learn.

    A backtest needs only `fit` and `predict`. A comparison also uses those methods of `models.base.BaseModel` that a
    model has, such as `measure_size`.
    """

    def fit(self, table: pd.DataFrame, task: ForecastTask) -> Self:
        """Learn `task` from all of `table`."""

    def predict(self, table: pd.DataFrame, origins: Any = None) -> pd.DataFrame:
        """Return the forecast table from `origins`, by default from the last complete step."""

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Write the fitted model, for `greencast.load_model`."""

    def get_params(self) -> dict[str, Any]:
        """Return the hyperparameters."""

    def set_params(self, **hyperparameters: Any) -> Self:
        """Change hyperparameters."""


def clone_model[Model: ForecastModel](model: Model, **hyperparameters: Any) -> Model:
    """Return an unfitted copy of `model` with `hyperparameters` changed."""
    if not hasattr(model, "get_params"):
        return copy.deepcopy(model)
    clone = type(model)(**{name: value for name, value in model.get_params().items() if "__" not in name})
    return clone.set_params(**hyperparameters) if hyperparameters else clone
