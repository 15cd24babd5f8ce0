"""Builds an Outlook from a logger file: the forecast, its risks, backtest scores and data warnings."""

import json
import os
from collections.abc import Mapping
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from greencast.errors import InputError, suppress_traceback
from greencast.files import write_atomically, write_table
from greencast.io import validation
from greencast.io.inspection import Inspection
from greencast.io.reader import Source, inspect
from greencast.models.pretrained import forecast_tables
from greencast.models.pretrained.forecaster import MODEL_LABEL, Forecaster
from greencast.models.pretrained.hourly import COVARIATES, MAX_HORIZON_HOURS, SENSORS
from greencast.models.pretrained.risks import Thresholds
from greencast.outlook import alerts, anomaly, crops, data_warnings, freshness, health, page, text
from greencast.outlook.formatting import Units
from greencast.outlook.report_data import ReportData
from greencast.outlook.scenario import build_scenario
from greencast.outlook.stale_reports import apply_freshness
from greencast.outlook.what_if import SETPOINT_COLUMNS, build_setpoint_plan, get_rejection_reason, validate_changes

FILES = ("forecast.csv", "outlook.json", "report.html")


class Outlook(ReportData):
    """Report data with its renderings as text, HTML and files."""

    def html(self) -> str:
        """Return the report as one self-contained page."""
        return page.render_report(self)

    def write(self, folder: str | os.PathLike[str], *, index_name: str | None = None) -> None:
        """Write forecast.csv, outlook.json and report.html into the directory `folder`, each atomically.

        The page links to `index_name` in the parent directory.
        """
        html = page.render_report(self, index_name)
        csv_path, json_path, html_path = (Path(folder).expanduser() / name for name in FILES)
        write_table(csv_path, self.forecast)
        write_atomically(json_path, json.dumps(self.summary(), indent=1).encode() + b"\n")
        write_atomically(html_path, html.encode())

    def __repr__(self) -> str:
        return "\n".join(text.format_report(self))


@suppress_traceback
def forecast(
    source: Source | Inspection,
    *,
    model: Forecaster | str | os.PathLike[str] | None = None,
    weather: Source | None = None,
    setpoints: Source | None = None,
    what_if: Mapping[str, float] | None = None,
    hours: int = 24,
    thresholds: Thresholds | None = None,
    fahrenheit: bool | None = None,
    chronos: bool = False,
    house: str | None = None,
    now: pd.Timestamp | None = None,
    **options: str | None,
) -> Outlook:
    """Read `source`, fit a model unless `model` is passed, and forecast `hours` ahead. `options` are those of `read`.

    `what_if` holds setpoint changes in °C for a second forecast, as in {"heating": -2}. The report uses the file's
    temperature unit unless `fahrenheit` is set. `now`, a timezone-aware time, replaces the system time.
    """
    forecast_tables.validate_horizon_hours(hours)
    if not isinstance(thresholds, Thresholds | None):
        raise InputError(f"thresholds should come from greencast.thresholds(crop); got {thresholds!r}.")
    thresholds = thresholds or crops.thresholds()
    changes = validate_changes(what_if or {})
    inspection = source if isinstance(source, Inspection) else inspect(source, **options)
    issued_at = pd.Timestamp.now("UTC") if now is None else now.tz_convert("UTC")
    issued_at_local = freshness.to_logger_time(issued_at, inspection)
    inspection = freshness.drop_stray_rows(inspection, issued_at_local)
    weather_table, plan = validation.load_covariates(inspection, weather, setpoints, options)
    forecaster, warnings = _load_or_fit(model, inspection, weather_table)
    forecaster.chronos |= chronos
    units = Units(inspection.unit == "F" if fahrenheit is None else fahrenheit)
    latest = health.get_latest_readings(inspection.table) | health.find_unconfirmed_reading(inspection)
    sensor_alerts, sensor_faults = health.check_sensors(inspection, thresholds, units)
    predict = partial(forecaster.predict_distribution, inspection, MAX_HORIZON_HOURS, weather=weather_table)
    try:
        distribution = predict(setpoints=plan)
    except InputError as error:
        raise InputError(t"{''.join(f'{alert.message} ' for alert in sensor_alerts)}{error}") from None
    hourly_data = distribution.hourly_data
    notices = []
    for name, column in SETPOINT_COLUMNS.items():
        is_planned = plan is not None and column in plan
        if (name in changes or is_planned) and (reason := get_rejection_reason(hourly_data, name)):
            notices.append(f"There is no forecast for other {name} settings: {reason}.")
            changes.pop(name, None)
            if plan is not None and is_planned:
                plan = None if len(plan.columns) == 1 else plan.drop(columns=column)
                distribution = predict(setpoints=plan)
    if np.isnan(distribution.predicted[0, 0, 1]):
        sensor_faults.setdefault("humidity", "Humidity has too few recent readings to be forecast.")
    for alert in anomaly.check_anomaly(forecaster, inspection, hourly_data, weather_table, sensor_faults, units):
        sensor_alerts.append(alert)
        if alert.kind == "sensor":
            sensor_faults["temperature"] = alerts.STUCK_TEMPERATURE
    context = hours, thresholds, latest, sensor_faults, units
    main = build_scenario("as usual" if plan is None else "as planned", distribution, *context)
    alternative = None
    if changes or plan is not None:
        changed = predict(setpoints=build_setpoint_plan(hourly_data, changes, plan) if changes else None)
        alternative = build_scenario(text.format_changes(changes, units) or "as usual", changed, *context)
    covariates = pd.DataFrame(hourly_data.align_covariates(weather_table, plan), hourly_data.times, COVARIATES)
    future_covariates = covariates.loc[main.hourly.index]
    warnings += sensor_alerts
    used_columns = ["time", *SENSORS, *forecaster.description["columns"]]
    outlook = Outlook(
        house=house or inspection.name,
        columns={name: header for name, header in inspection.columns.items() if name in used_columns},
        issued_at=issued_at,
        issued_at_local=issued_at_local,
        latest=latest,
        freshness=freshness.Freshness.from_inspection(inspection, issued_at_local),
        hourly_data=hourly_data,
        forecast=forecast_tables.build_distribution_table(distribution.truncate_horizon(hours), MODEL_LABEL),
        main=main,
        alternative=alternative,
        warnings=warnings,
        thresholds=thresholds,
        backtest_scores=data_warnings.compute_backtest_scores(forecaster, inspection, hourly_data),
        future_covariates=list(future_covariates.dropna(axis="columns", how="all")),
        notices=notices + data_warnings.check_local_time(hourly_data),
        notes=data_warnings.list_notes(forecaster, hourly_data, future_covariates) + inspection.list_remarks(),
        column_choices=inspection.list_column_choices(),
        units=units,
        simulated=inspection.simulated,
    )
    return apply_freshness(outlook, outlook.freshness)


def _load_or_fit(
    model: object, inspection: Inspection, weather: pd.DataFrame | None
) -> tuple[Forecaster, list[alerts.Alert]]:
    """Return a copy of `model`, or a new fit if it is None or belongs to another house; and the mismatch alert."""
    if not isinstance(model, Forecaster | str | os.PathLike | None):
        raise InputError(f"model should be a Forecaster, or the directory of a saved one; got {type(model).__name__}.")
    loaded = model if model is None or isinstance(model, Forecaster) else Forecaster.load(model)
    warnings = data_warnings.check_model_house(loaded, inspection) if loaded else []
    return copy(loaded) if loaded and not warnings else Forecaster().fit(inspection, weather=weather), warnings
