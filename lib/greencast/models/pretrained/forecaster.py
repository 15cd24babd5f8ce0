"""The public interface of the pretrained network."""

import os
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.evaluation.splits import Fold
from greencast.evaluation.task import ForecastTask
from greencast.io.reader import Source
from greencast.io.validation import History, to_setpoint_table, to_table, to_weather_table
from greencast.models import storage
from greencast.models.naive import BASELINES
from greencast.models.pretrained import chronos, fitting, inference
from greencast.models.pretrained.distribution import Distribution
from greencast.models.pretrained.forecast_tables import (
    build_distribution_table,
    select_last_origins,
    to_origin_index,
    validate_horizon_hours,
)
from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS, TARGETS, WEATHER, HourlyData, pad_to_origins
from greencast.models.pretrained.risks import Thresholds
from greencast.models.pretrained.saved_forecaster import SavedForecaster
from greencast.preprocessing.cleaning import HOUR

MODEL_LABEL = "greencast"
WEATHER_LABEL = "greencast with measured weather (upper bound)"
SETPOINTS_LABEL = "greencast with setpoints"


class Forecaster:
    """Forecasts hourly temperature (°C) and humidity (%) up to 72 hours ahead, with 90% prediction intervals.

    Methods take a table or a path that `greencast.read` can read without options, and clean it in the same way.
    `chronos` averages the result with Chronos-2's.
    """

    def __init__(self, *, chronos: bool = False) -> None:
        self.chronos = chronos
        self._saved: SavedForecaster | None = None

    @property
    def saved(self) -> SavedForecaster:
        if self._saved is None:
            raise InputError("This forecaster has no model yet. Call fit, or use Forecaster.load.")
        return self._saved

    @property
    def description(self) -> dict[str, Any]:
        """The weights' digest, columns, units, time zone, training period, scores and library versions, as saved."""
        return self.saved.description

    @property
    def context_length(self) -> pd.Timedelta:
        """The span before an origin that can affect its forecast."""
        return (max(inference.CONTEXT_HOURS, self.chronos * chronos.CONTEXT_HOURS) + 48) * HOUR

    @suppress_traceback
    def fit(self, history: History, *, weather: Source | None = None, tune: bool = False) -> Self:
        """Calibrate the prediction intervals. `tune` also fits a readout, if that lowers the error on held-out days.

        `weather` supplies past outside conditions that the history lacks.
        """
        table = to_table(history, pd.Timedelta(days=fitting.MAX_TRAINING_DAYS))
        self._saved = SavedForecaster(*fitting.fit_network(table, to_weather_table(weather), tune))
        return self

    @suppress_traceback
    def predict(
        self,
        history: History,
        hours: int = 24,
        *,
        weather: Source | None = None,
        setpoints: Source | None = None,
        thresholds: Thresholds | None = None,
    ) -> pd.DataFrame:
        """Return the forecast table from the last complete hour. `weather` and `setpoints` are future covariates.

        `thresholds` add the probabilities `chance_heat`, `chance_cold` and `chance_humid`.
        """
        forecast = self.predict_distribution(history, hours, weather=weather, setpoints=setpoints)
        return build_distribution_table(forecast, MODEL_LABEL, thresholds)

    @suppress_traceback
    def quantiles(
        self, history: History, hours: int = 24, *, weather: Source | None = None, setpoints: Source | None = None
    ) -> pd.DataFrame:
        """Return nine quantiles of each future hour's mean, lowest and highest reading."""
        forecast = self.predict_distribution(history, hours, weather=weather, setpoints=setpoints)
        return forecast.to_frame().droplevel("origin")

    def predict_distribution(
        self,
        history: History,
        hours: int = 24,
        *,
        origins: pd.DatetimeIndex | None = None,
        weather: Source | None = None,
        setpoints: Source | None = None,
        use_future_covariates: bool = True,
    ) -> Distribution:
        """Return the distribution at `origins` or, by default, at the last complete hour, using the partial hour too.

        With `use_future_covariates=False`, the rows of `weather` and `setpoints` after an origin are ignored.
        """
        validate_horizon_hours(hours)
        table = to_table(history, self.context_length, None if origins is None else origins.min())
        covariates = to_weather_table(weather), to_setpoint_table(setpoints)
        return self.predict_cleaned(table, hours, origins, *covariates, use_future_covariates)

    def predict_cleaned(
        self,
        table: pd.DataFrame,
        hours: int,
        origins: pd.DatetimeIndex | None,
        weather: pd.DataFrame | None = None,
        setpoints: pd.DataFrame | None = None,
        use_future_covariates: bool = True,
        covariate_hours: int = MAX_HORIZON_HOURS,
    ) -> Distribution:
        """As `predict_distribution`, for cleaned tables. Covariates end `covariate_hours` after each origin."""
        network, _, format_1 = self.saved
        table = table if origins is None else table.loc[origins.min() - self.context_length :]
        hourly = HourlyData.from_table(table)
        covariates = hourly.align_covariates(weather, setpoints)
        if weather is not None or setpoints is not None:
            hourly = hourly.fill_covariates(covariates)
        indices = _select_origins(hourly, origins)
        future = covariates if use_future_covariates else None
        inputs = inference.ForecastInputs.from_hourly(hourly, indices, hours, future, use_partial_hour=origins is None)
        inputs.future_covariates[:, covariate_hours:] = np.nan
        if future is not None and weather is not None and np.isnan(inputs.future_covariates[..., : len(WEATHER)]).all():
            raise InputError(
                f"The weather runs from {weather.index[0]} to {weather.index[-1]}, so it says nothing of the hours "
                f"from {hourly.times[indices[0] + 1]}."
            )
        forecast = network.forecast(inputs, self.chronos)
        if format_1:
            forecast = format_1.replace_predictions(forecast, table, weather, use_future_covariates, self.chronos)
        return forecast.truncate_horizon(hours)

    @suppress_traceback
    def replay(
        self,
        history: History,
        origins: pd.DatetimeIndex,
        hours: int = 24,
        *,
        weather: Source | None = None,
        setpoints: Source | None = None,
        thresholds: Thresholds | None = None,
        baselines: bool = True,
    ) -> pd.DataFrame:
        """Return the forecast table of `predict` at the end of each of `origins`, with the observed values.

        Forecasts with future `weather` or `setpoints` are added under another label. One weather table for all origins
        is as accurate as measured weather, so that label marks them as an upper bound.
        """
        validate_horizon_hours(hours)
        origins = to_origin_index(origins)
        table = to_table(history, self.context_length, origins.min())
        return self._replay_cleaned(table, origins, hours, weather, setpoints, thresholds, baselines)

    def _replay_cleaned(
        self,
        table: pd.DataFrame,
        origins: pd.DatetimeIndex,
        hours: int,
        weather: Source | None,
        setpoints: Source | None,
        thresholds: Thresholds | None,
        baselines: bool = True,
    ) -> pd.DataFrame:
        arguments = table, hours, origins, to_weather_table(weather), to_setpoint_table(setpoints)
        history_only = self.predict_cleaned(*arguments, use_future_covariates=False)
        tables = [build_distribution_table(history_only, MODEL_LABEL, thresholds)]
        if weather is not None or setpoints is not None:
            label = SETPOINTS_LABEL if weather is None else WEATHER_LABEL
            tables.append(build_distribution_table(self.predict_cleaned(*arguments), label, thresholds))
        return pd.concat([*tables, *(_build_baseline_tables(history_only) if baselines else [])], ignore_index=True)

    @suppress_traceback
    def backtest(
        self,
        history: History,
        test_days: int = 14,
        hours: int = 24,
        *,
        weather: Source | None = None,
        setpoints: Source | None = None,
        tune: bool = False,
        thresholds: Thresholds | None = None,
    ) -> pd.DataFrame:
        """Fit on what precedes the last `test_days`, then forecast those days from every hour, without refitting."""
        from greencast.evaluation.backtest import run_backtest

        def predict_fold(known: pd.DataFrame, origins: pd.DatetimeIndex) -> pd.DataFrame:
            rows = self._replay_cleaned(pad_to_origins(known, origins), origins, hours, weather, setpoints, thresholds)
            return rows.rename(columns={"model": "label"})

        validate_horizon_hours(hours)
        table = to_table(history)
        # One model yields the rows of every label, so this forecaster is fitted once, and stays fitted.
        model = SimpleNamespace(fit=lambda rows, task: self.fit(rows, weather=weather, tune=tune), predict=predict_fold)
        task = ForecastTask(list(table.filter(TARGETS)), hours, clean=False)
        folds = [Fold(select_last_origins(table, test_days))]
        try:
            forecasts = run_backtest({MODEL_LABEL: model}, table, task, folds=folds, workers=0, progress=None)
        except fitting.InsufficientHistoryError as error:
            raise InputError(t"Before the last {test_days} days: {error} Lower {Parameter('test_days')}.") from None
        return forecasts.assign(model=forecasts["label"]).drop(columns=["label", "fold"])

    @suppress_traceback
    def save(self, folder: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Write the model into the directory `folder`, atomically and without touching unrelated files.

        A model of a few days overwrites one of many days only with `replace=True`.
        """
        self.saved.write(Path(folder).expanduser(), self.chronos, replace)

    @classmethod
    @suppress_traceback
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open the model of format 1 or 2 in the directory `folder`."""
        return cls.from_saved(storage.read_model(Path(folder).expanduser(), SavedForecaster.restore))

    @classmethod
    def from_saved(cls, saved: SavedForecaster) -> Self:
        forecaster = cls(chronos=saved.description["chronos"])
        forecaster._saved = saved
        return forecaster


def _select_origins(hourly: HourlyData, origins: pd.DatetimeIndex | None) -> np.ndarray:
    indices = hourly.find_origins("temperature")
    if origins is not None:
        if not len(indices := indices[hourly.times[indices].isin(origins)]):
            raise InputError("None of these origins has enough readings before it.")
    elif not len(indices := indices[indices == len(hourly.values) - 1]):
        raise InputError(
            f"There is no valid temperature in the day up to {hourly.times[len(hourly.values) - 1]}, or too little "
            "before it. A forecast needs a reading in the last day, and 24 hours with readings in the last three weeks."
        )
    return indices


def _build_baseline_tables(forecast: Distribution) -> Iterator[pd.DataFrame]:
    """Yield the naive forecasts of the same origins, targets and horizons."""
    table = build_distribution_table(forecast, MODEL_LABEL).assign(lower=np.nan, upper=np.nan)
    mask = ~np.isnan(forecast.predicted.transpose(2, 0, 1))
    for label, predict in BASELINES.items():
        predicted = [
            predict(forecast.hourly_data.get_series(name), forecast.origins, mask.shape[2]) for name in TARGETS
        ]
        yield table.assign(model=label, predicted=np.array(predicted, float)[mask])
