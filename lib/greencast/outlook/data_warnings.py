"""Recent backtest scores, and warnings about the model and the inputs behind a forecast."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from greencast.io.inspection import Inspection
from greencast.models.pretrained import fitting, forecast_tables
from greencast.models.pretrained.forecaster import Forecaster
from greencast.models.pretrained.hourly import WEATHER, HourlyData
from greencast.outlook.alerts import Alert
from greencast.outlook.formatting import format_time
from greencast.outlook.periods import DAY_START, NIGHT_START
from greencast.preprocessing.cleaning import HOUR

MIN_BACKTEST_DAYS = 3
MAX_MODEL_AGE_DAYS = 60


def compute_backtest_scores(model: Forecaster, inspection: Inspection, hourly_data: HourlyData) -> dict[str, Any]:
    """Return scores by target on the days since the fit or, with fewer than MIN_BACKTEST_DAYS, those of the fit."""
    origins = hourly_data.times[hourly_data.find_origins("temperature")][-24 * fitting.RECORD_DAYS :]
    origins = origins[origins.tz_localize(None) >= _get_training_end(model)][-2 :: -fitting.ORIGIN_STEP]
    if len(origins) * fitting.ORIGIN_STEP < 24 * MIN_BACKTEST_DAYS or model.chronos:
        return dict(model.description["record"])
    return forecast_tables.compute_backtest_scores(model.predict_distribution(inspection, origins=origins))


def check_model_house(model: Forecaster, inspection: Inspection) -> list[Alert]:
    """Return an alert if the source name or the daily means stored in `model` do not match `inspection`."""
    house = model.description.get("house", {})
    daily_means = fitting.compute_daily_means(inspection.table, 60)
    sources = house.get("source") or [], inspection.table.attrs["source"]
    model_name, data_name = (" ".join(filter(None, source)) for source in sources)
    errors = [abs(daily_means[day] - mean) for day, mean in house.get("daily_means", {}).items() if day in daily_means]
    if model_name not in ("", data_name) and not (errors and np.median(errors) < 0.02):
        reason = f"It was fitted on {model_name!r}, and these readings are of {data_name!r}."
    elif errors and np.median(errors) > 0.25:  # °C; a change of timezone shifts a daily mean by less.
        reason = "Its record of the last days before the fit differs from these readings."
    else:
        return []
    heading = "The saved model seems to be of another house."
    return [Alert("data", "possible", inspection.end, heading, f"{reason} It was not used.", subtype="model")]


def check_local_time(hourly_data: HourlyData) -> list[str]:
    """Return a notice if the mean daily cycle peaks at night, as with UTC timestamps far from Greenwich."""
    temperature = hourly_data.get_series("temperature")
    is_observed = ~np.isnan(temperature)
    hours = hourly_data.times.hour.to_numpy()[: len(temperature)][is_observed]
    with np.errstate(invalid="ignore"):
        cycle = np.bincount(hours, temperature[is_observed]) / np.bincount(hours)
    peak_hour = np.nanargmax(cycle)
    if np.nanmax(cycle) - np.nanmin(cycle) < 3 or DAY_START <= peak_hour <= NIGHT_START:
        return []
    return [
        f"The house is usually warmest at {peak_hour:02}:00 on the file's clock. If that is not local time, "
        "nights and days are misplaced: give the time zone or the location."
    ]


def list_notes(model: Forecaster, hourly_data: HourlyData, future_covariates: pd.DataFrame) -> list[str]:
    """Return notes on missing inputs and the model's age. `future_covariates` has a row per reported hour."""
    notes = []
    columns = [name for name in model.description["columns"] if name in WEATHER]
    if stale := [name.replace("_", " ") for name in columns if np.isnan(hourly_data.get_series(name)[-3:]).all()]:
        notes.append(f"The forecast does without these, which have no recent reading: {', '.join(stale)}.")
    origin = hourly_data.times[len(hourly_data.values) - 1]
    if (age_days := (origin.tz_localize(None) - _get_training_end(model)).days) > MAX_MODEL_AGE_DAYS:
        notes.append(f"The model was fitted {age_days} days before this forecast. Fit it again.")
    elif age_days < -1:
        notes.append("The model was fitted on days after the end of this file, so this is no test of it.")
    is_known = ~np.isnan(future_covariates.to_numpy()[:, : len(WEATHER)])
    if is_known.any() and not is_known[-1].any():
        end = format_time(future_covariates.index[is_known.any(axis=1)][-1] + HOUR)
        notes.append(f"The weather forecast ends at {end}; later hours rest on history alone.")
    if any(np.isnan(hourly_data.get_series(name)).all() for name in compress(WEATHER, is_known.any(axis=0))):
        notes.append("Some of the coming weather has no past to be compared with, so it helps less than it could.")
    if model.description["cadence_seconds"] >= 1800:
        notes.append("Readings are half an hour or more apart, so short peaks between them are not in the chances.")
    if model.chronos:
        notes.append("This forecast is averaged with Chronos-2's; the record is the model's alone.")
    return notes + model.description["notes"]


def _get_training_end(model: Forecaster) -> pd.Timestamp:
    return pd.Timestamp(model.description["training"]["end"]).tz_localize(None)
