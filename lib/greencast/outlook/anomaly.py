"""The alert for a temperature far from what was forecast for it."""

from copy import copy

import numpy as np
import pandas as pd

from greencast.io.inspection import Inspection
from greencast.models.pretrained.distribution import MEDIAN, Distribution
from greencast.models.pretrained.forecaster import Forecaster
from greencast.models.pretrained.hourly import HIGH, LOW, MEAN, HourlyData
from greencast.outlook import health
from greencast.outlook.alerts import STUCK_TEMPERATURE, Alert, Reading
from greencast.outlook.formatting import Units, format_time
from greencast.preprocessing.windows import take_or_nan

ANOMALY_LAG_HOURS = np.array([8, 6, 4, 3, 2, 1])  # Ages of the forecasts that the latest reading is compared with.
MIN_ANOMALY = 2.5  # °C beyond the outermost quantile
ORDINARY_MARGIN = 1.5  # °C below the low of this hour yesterday, and on a median day of the last week
SUDDEN_FALL = 5.0  # °C since the previous hour
MIN_CONSTANT_HOURS = 3


def check_anomaly(
    forecaster: Forecaster,
    inspection: Inspection,
    hourly_data: HourlyData,
    weather: pd.DataFrame | None,
    sensor_faults: dict[str, str],
    units: Units,
) -> list[Alert]:
    """Return the alert of `detect_anomaly`, unless the sensor alerts in `sensor_faults` already explain it."""
    if sensor_faults.get("temperature") == STUCK_TEMPERATURE:
        return []
    latest = health.get_latest_readings(inspection.table)["temperature"]
    index = hourly_data.times.searchsorted(latest.time, side="right") - 1
    if _is_ordinary(hourly_data, index, latest.value):
        return []
    indices = index - ANOMALY_LAG_HOURS
    origins = hourly_data.times[np.intersect1d(indices, hourly_data.find_origins("temperature"))]
    if origins.empty:
        return []
    model = copy(forecaster)
    model.chronos = False
    forecasts = model.predict_distribution(inspection, origins=origins, weather=weather, use_future_covariates=False)
    alerts = detect_anomaly(forecasts, latest, units)
    return [alert for alert in alerts if alert.subtype not in sensor_faults]


def detect_anomaly(forecasts: Distribution, latest: Reading, units: Units) -> list[Alert]:
    """Return an alert if the `latest` temperature is far outside any of the earlier `forecasts` for its hour.

    A reading that was as forecast and has not changed since points to the sensor, and gives a sensor alert.
    """
    times = forecasts.hourly_data.times
    index = times.searchsorted(latest.time, side="right") - 1
    rows, horizons = np.nonzero(forecasts.target_indices == index)
    recent_high = _get_recent_high(forecasts.hourly_data, index)
    for row, horizon in zip(rows, horizons, strict=True):
        origin = forecasts.origins[row]
        quantiles = forecasts.quantiles[row, horizon, 0]
        margin = max(MIN_ANOMALY, (quantiles[HIGH, -1] - quantiles[LOW, 0]) / 3)
        is_colder = latest.value < quantiles[LOW, 0] - margin
        if is_colder or latest.value > max(quantiles[HIGH, -1] + margin, recent_high):
            value = units.format_value(latest.value)
            expected = units.format_value(quantiles[MEAN, MEDIAN])
            start = _find_constant_start(forecasts.hourly_data, index, latest.value)
            at_start = forecasts.quantiles[row, max(start - origin - 1, 0), 0]
            was_expected = start <= origin or at_start[LOW, 0] <= latest.value <= at_start[HIGH, -1]
            if index - start >= MIN_CONSTANT_HOURS and was_expected:
                detail = (
                    f"It has read {value} without a change since {format_time(times[start])}, "
                    f"while about {expected} was forecast by now. Check the house."
                )
                return [Alert("sensor", "now", times[start], STUCK_TEMPERATURE, detail, subtype="temperature")]
            heading = f"The house is much {'colder' if is_colder else 'warmer'} than expected."
            detail = (
                f"It reads {value} at {format_time(latest.time)}; "
                f"at {times[origin + 1]:%H:%M} about {expected} was forecast. "
                f"Check the {'heating, doors and ' if is_colder else ''}vents."
            )
            return [Alert("unexpected", "now", latest.time, heading, detail)]
    return []


def _get_recent_high(hourly_data: HourlyData, index: int) -> float:
    """Return 7 days' highest reading at hour `index` ± 2. Sun on a sensor is intermittent, so less is no anomaly."""
    lag_indices = index - 24 * np.arange(1, 8)[:, None] + np.arange(-2, 3)
    highs = take_or_nan(hourly_data.get_series("temperature", HIGH), lag_indices)
    return float(np.fmax.reduce(highs, axis=None, initial=-np.inf))


def _is_ordinary(hourly_data: HourlyData, index: int, value: float) -> bool:
    """Return whether `value` is usual for hour `index` and follows no sudden fall, so that no forecast is needed."""
    lows = take_or_nan(hourly_data.get_series("temperature", LOW), index - 24 * np.arange(1, 8))
    if np.isnan(lows[0]):
        return False
    last_highs = hourly_data.get_series("temperature", HIGH)[index - 1 :]
    min_value = np.nanmax([lows[0] - ORDINARY_MARGIN, np.nanmedian(lows) - ORDINARY_MARGIN, *last_highs - SUDDEN_FALL])
    return bool(min_value <= value <= _get_recent_high(hourly_data, index))


def _find_constant_start(hourly_data: HourlyData, index: int, value: float) -> int:
    """Return the first of the consecutive hours before `index` in which every temperature equals `value`."""
    low, high = (hourly_data.get_series("temperature", extreme)[:index] for extreme in (LOW, HIGH))
    return int(np.flatnonzero(~(np.isclose(low, value) & np.isclose(high, value))).max(initial=-1)) + 1
