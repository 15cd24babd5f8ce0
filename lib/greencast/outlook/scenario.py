"""Converts a forecast distribution to a Scenario: its hourly table, periods and risks."""

from math import isfinite

import numpy as np
import pandas as pd

from greencast.models.pretrained.distribution import MEDIAN, Distribution
from greencast.models.pretrained.hourly import HIGH, LOW, TARGETS
from greencast.models.pretrained.risks import RISKS, Thresholds
from greencast.outlook import alerts
from greencast.outlook.formatting import Units
from greencast.outlook.periods import build_periods
from greencast.outlook.report_data import Scenario
from greencast.psychrometrics import compute_dew_point, compute_vapour_pressure_deficit


def build_scenario(
    name: str,
    forecast: Distribution,
    horizon_hours: int,
    thresholds: Thresholds,
    latest: dict[str, alerts.Reading],
    sensor_faults: dict[str, str],
    units: Units,
) -> Scenario:
    """Build a scenario of at least `horizon_hours` from `forecast`, which has one origin and the maximum horizon."""
    times = forecast.hourly_data.times
    periods = build_periods(forecast, max(latest["temperature"].time, times[forecast.origins[0]]), horizon_hours)
    targets = [target for index, target in enumerate(TARGETS) if not np.isnan(forecast.predicted[0, 0, index])]
    risks = [risk for risk, (target, _) in RISKS.items() if target in targets and isfinite(getattr(thresholds, risk))]
    lower, upper = forecast.get_prediction_interval()
    columns = {
        target + suffix: values[0, :, index]
        for index, target in enumerate(targets)
        for suffix, values in [("", forecast.predicted), ("_lower", lower), ("_upper", upper)]
    }
    for column, statistic in [("temperature_min", LOW), ("temperature_max", HIGH)]:
        columns[column] = forecast.quantiles[0, :, 0, statistic, MEDIAN]
    columns |= {f"chance_{risk}": forecast.compute_risk_probability(risk, thresholds)[0] for risk in risks}
    if "humidity" in columns:
        columns["vpd"] = compute_vapour_pressure_deficit(columns["temperature"], columns["humidity"])
        columns["dew_point"] = compute_dew_point(columns["temperature"], columns["humidity"])
    hourly = pd.DataFrame(columns, times[forecast.target_indices[0]].rename("time"))
    probabilities = {risk: alerts.compute_period_risk(risk, forecast, periods, thresholds).tolist() for risk in risks}
    risk_alerts = alerts.classify_risks(forecast, periods, thresholds, probabilities, latest, sensor_faults, units)
    return Scenario(name, hourly.iloc[: max(horizon_hours, periods[-1].span.stop)], periods, risk_alerts, probabilities)
