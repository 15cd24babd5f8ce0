"""The pretrained network as a ForecastModel."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.evaluation.task import ForecastTask
from greencast.models.base import BaseModel, parse_origins, require_future_covariates
from greencast.models.pretrained import fitting
from greencast.models.pretrained.forecast_tables import build_distribution_table
from greencast.models.pretrained.forecaster import Forecaster
from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS, SENSORS, SETPOINTS, TARGETS, WEATHER, pad_to_origins
from greencast.models.pretrained.saved_forecaster import SavedForecaster
from greencast.preprocessing.cleaning import HOUR
from greencast.preprocessing.resampling import find_last_complete_step


@dataclass(kw_only=True, eq=False)
class PretrainedModel(BaseModel):
    """Hourly temperature and humidity, up to 72 steps ahead. `tune` and `chronos` are as in `Forecaster`.

    Up to the origin it reads five weeks of every sensor that it knows, whatever the task's `lookback` and
    `past_covariates`. After the origin it reads only the `future_covariates` within the horizon, not the partial hour.
    """

    name: ClassVar[str] = "pretrained"

    tune: bool = False
    chronos: bool = False

    @suppress_traceback
    def fit(self, table: pd.DataFrame, task: ForecastTask) -> Self:
        """Calibrate the prediction intervals on `table`, which needs a temperature column for any task."""
        _validate_task(task)
        readings = _select_readings(table, task, SENSORS)
        readings = readings.loc[readings.index[-1] - pd.Timedelta(days=fitting.MAX_TRAINING_DAYS) :]
        network, description = fitting.fit_network(readings, None, self.tune, self.seed)
        if empty := [name for name in task.columns if name not in description["columns"]]:
            raise InputError(f"Column {empty[0]!r} has no valid reading.")
        description |= {"chronos": self.chronos, "task": asdict(task), "seed": self.seed}
        self.forecaster_ = Forecaster.from_saved(SavedForecaster(network, description))
        self.task_ = task
        return self

    @suppress_traceback
    def predict(self, table: pd.DataFrame, origins: Any = None) -> pd.DataFrame:
        """Return the forecast table (°C, %) from `origins`, by default from the last complete hour."""
        task = self.task
        headers = getattr(table, "columns", ()) if self.forecaster_.saved.format_1 else ()  # Format 1 renames them.
        readings = _select_readings(table, task, [*SENSORS, *self.forecaster_.description["columns"], *headers])
        last_hour = find_last_complete_step(readings[list(task.targets)], HOUR)
        origins = parse_origins(last_hour if origins is None else origins, readings.index, HOUR)
        hours = task.horizon
        if origins[0] >= last_hour:
            require_future_covariates(readings, task, origins[0])
        counts = readings.loc[origins[0] + HOUR : origins[-1] + hours * HOUR].count()
        future = readings[[name for name in task.future_covariates if counts[name]]]
        weather, setpoints = (None if part.empty else part for part in map(future.filter, (WEATHER, SETPOINTS)))
        readings = pad_to_origins(readings, origins)
        forecast = self.forecaster_.predict_cleaned(readings, hours, origins, weather, setpoints, covariate_hours=hours)
        forecasts = build_distribution_table(forecast, self.name)
        forecasts["observed"] = forecasts["observed"].mask(forecasts["time"] > last_hour)
        if (forecasts := forecasts[forecasts["target"].isin(task.targets)]).empty:
            raise InputError(f"No origin has enough valid readings of {', '.join(task.targets)} before it.")
        return forecasts.reset_index(drop=True)

    @suppress_traceback
    def save(self, directory: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the model in format 2, which `Forecaster.load` opens too. `replace` is as in `Forecaster.save`."""
        _ = self.task  # Raises if the model is not fitted.
        self.forecaster_.save(directory, replace=replace)

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> Self:
        """Open a model of format 1 or 2. Without a stored task, it forecasts all its targets for 24 hours."""
        forecaster = Forecaster.load(directory)
        network, description, _ = forecaster.saved
        targets = [name for name in TARGETS if name in description["columns"]]
        model = cls(seed=description.get("seed", 0), tune=bool(network.tuning), chronos=forecaster.chronos)
        model.forecaster_ = forecaster
        model.task_ = ForecastTask(**description.get("task", {"targets": targets, "horizon": 24}))
        return model


def _validate_task(task: ForecastTask) -> None:
    if not isinstance(task, ForecastTask):
        raise InputError(f"task should be a greencast.ForecastTask; got {task!r}.")
    if task.step_length != HOUR:
        raise InputError(t"The pretrained model needs {Parameter('step', '1h')}; got {task.step!r}.")
    if not 1 <= task.horizon <= MAX_HORIZON_HOURS:
        raise InputError(
            t"The pretrained model needs a {Parameter('horizon')} from 1 to {MAX_HORIZON_HOURS}; got {task.horizon}."
        )
    for parameter, supported in [
        (Parameter("targets", flag="--target"), TARGETS),
        (Parameter("past_covariates", flag="--covariates"), SENSORS),
        (Parameter("future_covariates"), WEATHER + SETPOINTS),
    ]:
        if unsupported := [name for name in getattr(task, parameter.name) if name not in supported]:
            raise InputError(
                t"The pretrained model cannot use {unsupported[0]!r} in {parameter}; it takes {', '.join(supported)}."
            )


def _select_readings(table: pd.DataFrame, task: ForecastTask, sensors: Sequence[str]) -> pd.DataFrame:
    available = list(table.filter(sensors).select_dtypes("number")) if isinstance(table, pd.DataFrame) else []
    return replace(task, past_covariates=[*task.past_covariates, "temperature", *available]).select_columns(table)
