"""Sensor alerts: sensors that are stuck, silent or unreliable, and readings that have just jumped."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.io.inspection import Inspection
from greencast.models.pretrained.hourly import TARGETS
from greencast.models.pretrained.risks import Thresholds
from greencast.outlook.alerts import STUCK_TEMPERATURE, Alert, Reading
from greencast.outlook.formatting import Units, format_datetime, format_duration, format_time
from greencast.preprocessing import constant_runs
from greencast.preprocessing.cleaning import FAULT_REASONS, HOUR, infer_sampling_interval, to_epoch_seconds
from greencast.preprocessing.spikes import CONFIRMATION_READINGS, MAX_STEP

RECENT_WINDOW = 72 * HOUR
MAX_SENSOR_GAP = 2 * HOUR
MAX_REMOVED_FRACTION = 0.03
MAX_MISSING_HOURS_OF_DAY = 2


class _Sensor(NamedTuple):
    """The raw readings of one target, without NaN, and their indices into FAULT_REASONS."""

    target: str
    times: pd.Index
    values: np.ndarray
    fault_codes: np.ndarray
    interval: pd.Timedelta

    @property
    def name(self) -> str:
        return f"The {self.target} sensor"

    def create_alert(self, level: str, start: pd.Timestamp, heading: str, detail: str = "") -> Alert:
        return Alert("sensor", level, start, heading, detail, subtype=self.target)


def get_latest_readings(table: pd.DataFrame) -> dict[str, Reading]:
    """Return the last valid reading of each target that has one."""
    readings = {}
    for target in [name for name in TARGETS if name in table]:
        values = table[target].to_numpy(float)
        if len(rows := np.flatnonzero(~np.isnan(values))):
            readings[target] = Reading(table.index[rows[-1]], float(values[rows[-1]]))
    return readings


def find_unconfirmed_reading(inspection: Inspection) -> dict[str, Reading]:
    """Return the last temperature if cleaning withholds it only because it repeats, after a jump that air can make."""
    sensor = _load_sensor(inspection, "temperature")
    if len(sensor.values) < 3 or {FAULT_REASONS[code] for code in sensor.fault_codes[-2:]} != {"spike"}:
        return {}
    jump = abs(sensor.values[-1] - sensor.values[sensor.fault_codes == 0][-1])
    is_possible = jump <= 2 * MAX_STEP["temperature"] and sensor.values[-1] == sensor.values[-2]
    return {"temperature": Reading(sensor.times[-1], float(sensor.values[-1]))} if is_possible else {}


def check_sensors(inspection: Inspection, thresholds: Thresholds, units: Units) -> tuple[list[Alert], dict[str, str]]:
    """Return the inside sensors' alerts, and a reason for each target that is missing or unreliable."""
    alerts = []
    sensor_faults = {} if "humidity" in inspection.columns else {"humidity": "The file has no humidity."}
    for target in TARGETS:
        if target not in inspection.raw:
            continue
        sensor = _load_sensor(inspection, target)
        if sensor.fault_codes.all():
            stuck_alert = None
            alert: Alert | None = sensor.create_alert(
                "now", inspection.end, f"{sensor.name} has given no valid reading."
            )
        else:
            stuck_alert = _check_stuck(sensor, inspection, units)
            candidates = [
                stuck_alert,
                _check_latest_removed(sensor, inspection, thresholds, units),
                _check_silence(sensor, inspection.end),
                _check_removed_fraction(sensor, inspection.end),
                _check_daily_gaps(sensor, inspection.end),
            ]
            alert = min(filter(None, candidates), key=lambda candidate: candidate.rank, default=None)
        if alert:
            alerts.append(alert)
            is_stuck = stuck_alert and target == "temperature"
            sensor_faults[target] = STUCK_TEMPERATURE if is_stuck else f"The {target} readings cannot be relied on."
    return alerts, sensor_faults


def _load_sensor(inspection: Inspection, target: str) -> _Sensor:
    values = inspection.raw[target].to_numpy(float)
    is_present = ~np.isnan(values)
    rows = slice(None) if is_present.all() else is_present
    times = inspection.raw.index[rows]
    fault_codes = inspection.faults[target].to_numpy()[rows]
    return _Sensor(target, times, values[rows], fault_codes, infer_sampling_interval(times[-500:]))


def _check_stuck(sensor: _Sensor, inspection: Inspection, units: Units) -> Alert | None:
    """Return an alert if the sensor's last value has been constant for implausibly long."""
    is_removed = FAULT_REASONS[sensor.fault_codes[-1]] == "stuck sensor"
    if sensor.fault_codes[-1] and not is_removed:
        return None
    first = constant_runs.find_last_run(sensor.values)
    if len(sensor.values) - first < 3:
        return None
    start = sensor.times[first]
    duration = sensor.times[-1] - start + sensor.interval
    value = units.format_value(sensor.values[-1], sensor.target)
    detail = f"It has read {value} without a change for {format_duration(duration)}"
    if is_removed:
        temperatures = inspection.table["temperature"].loc[start:]
        spread = temperatures.max() - temperatures.min() if sensor.target == "humidity" else 0
        suffix = f", while the temperature swung {units.format_difference(spread)}" if spread > 0 else ""
        return sensor.create_alert("now", start, f"{sensor.name} seems stuck.", f"{detail}{suffix}.")
    if sensor.interval > HOUR / 2 and _is_logger_frozen(inspection.table):
        return sensor.create_alert("now", start, f"{sensor.name} seems stuck.", f"{detail}.")
    if sensor.target != "temperature":
        return None
    is_valid = sensor.fault_codes == 0
    if constant_runs.is_last_run_implausible(to_epoch_seconds(sensor.times)[is_valid], sensor.values[is_valid]):
        return sensor.create_alert("possible", start, f"{sensor.name} may be stuck.", f"{detail}, which is unlike it.")
    if duration > max(24 * HOUR, 4 * (start - sensor.times[0])):  # There is next to no history to compare with.
        detail += ". Only a growth chamber does that."
        return sensor.create_alert("possible", start, f"{sensor.name} may be stuck.", detail)
    return None


def _is_logger_frozen(table: pd.DataFrame) -> bool:
    if "humidity" not in table:
        return False
    temperature, humidity = (table[target].to_numpy(float) for target in ("temperature", "humidity"))
    rows = np.flatnonzero(~np.isnan(temperature + humidity))
    is_frozen = constant_runs.detect_frozen_logger(
        to_epoch_seconds(table.index)[rows], temperature[rows], humidity[rows]
    )
    return bool(is_frozen[-1:].any())


def _check_latest_removed(
    sensor: _Sensor, inspection: Inspection, thresholds: Thresholds, units: Units
) -> Alert | None:
    """Return an alert that quotes the last readings if cleaning removed them, since they may be real."""
    reason = FAULT_REASONS[sensor.fault_codes[-1]]
    if reason in ("", "stuck sensor") or _is_silent(sensor, sensor.times[-1], inspection.end):
        return None
    previous = int(np.flatnonzero(sensor.fault_codes == 0)[-1])
    count = len(sensor.values) - 1 - previous
    is_humidity_zero = "humidity" in inspection.raw and inspection.raw["humidity"].at[sensor.times[-1]] == 0
    may_be_real = sensor.target == "temperature" and reason != "impossible value" and not is_humidity_zero
    if count == 1 and not may_be_real:
        return None
    start = sensor.times[previous + 1]
    value = sensor.values[-1]
    detail = (
        f"It read {units.format_value(value, sensor.target)} at {format_time(sensor.times[-1])}, after "
        f"{units.format_value(sensor.values[previous], sensor.target)} at {format_time(sensor.times[previous])}."
    )
    if not may_be_real:
        detail += f" Its last {count} readings were left out."
        return sensor.create_alert("possible", start, f"{sensor.name} gives faulty readings.", detail)
    is_past_limit = not thresholds.cold <= value <= thresholds.heat
    is_lone_outlier = count == 1 and abs(value - sensor.values[previous]) > 2 * MAX_STEP["temperature"]
    is_urgent = (is_past_limit and not is_lone_outlier) or _is_silent(sensor, sensor.times[previous], inspection.end)
    heading = f"The temperature has jumped{' past a limit' if is_past_limit else ''}."
    detail += " That may be a sensor fault or may be real: check the house."
    return sensor.create_alert("now" if is_urgent else "possible", start, heading, detail)


def _is_silent(sensor: _Sensor, time: pd.Timestamp, end: pd.Timestamp) -> bool:
    return bool(end - time > max(MAX_SENSOR_GAP, 3 * sensor.interval))


def _check_silence(sensor: _Sensor, end: pd.Timestamp) -> Alert | None:
    time = sensor.times[np.flatnonzero(sensor.fault_codes == 0)[-1]]
    if not _is_silent(sensor, time, end):
        return None
    detail = f"Its last valid reading was at {format_datetime(time)}, while the file goes on to {format_time(end)}."
    return sensor.create_alert("now", time, f"{sensor.name} has been silent for {format_duration(end - time)}.", detail)


def _check_removed_fraction(sensor: _Sensor, end: pd.Timestamp) -> Alert | None:
    """Return an alert if cleaning removed many recent readings. One short glitch does not count."""
    first = sensor.times.searchsorted(end - RECENT_WINDOW)
    recent_count = len(sensor.times) - first
    removed = first + np.flatnonzero(sensor.fault_codes[first:])
    if len(removed) < max(3, MAX_REMOVED_FRACTION * recent_count) or removed[-1] - removed[0] < CONFIRMATION_READINGS:
        return None
    reason = FAULT_REASONS[np.bincount(sensor.fault_codes[removed]).argmax()]
    detail = (
        f"{len(removed)} of its last {recent_count} readings were removed ({reason}), the "
        f"latest at {format_time(sensor.times[removed[-1]])}. Lows or highs may be missing."
    )
    return sensor.create_alert("possible", sensor.times[removed[0]], f"{sensor.name} is unreliable.", detail)


def _check_daily_gaps(sensor: _Sensor, end: pd.Timestamp) -> Alert | None:
    if sensor.target != "temperature" or sensor.interval > HOUR:
        return None
    first = sensor.times.searchsorted(end - RECENT_WINDOW)
    hours = sensor.times[first:].hour.to_numpy()[sensor.fault_codes[first:] == 0]
    if (missing := 24 - np.count_nonzero(np.bincount(hours))) <= MAX_MISSING_HOURS_OF_DAY:
        return None
    detail = f"In the last three days it never read {missing} of the day's 24 hours, so lows or highs may be missing."
    return sensor.create_alert("possible", end, f"{sensor.name} has daily gaps.", detail)
