"""Setpoint changes for a second forecast, and the check that the history can support one."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.models.naive import predict_seasonal_naive
from greencast.models.pretrained.hourly import HIGH, LOW, MAX_HORIZON_HOURS, SETPOINTS, HourlyData

SETPOINT_COLUMNS = dict(zip(["heating", "ventilation"], SETPOINTS, strict=True))
MAX_SETPOINT_CHANGE = 10.0  # °C
WINDOW_DAYS = 14
TOLERANCE = 1.5  # °C from the setpoint, within which the controller counts as active.
MIN_ACTIVE_FRACTION = 0.05


def parse_changes(arguments: Sequence[str], fahrenheit: bool = False) -> dict[str, float]:
    """Parse `arguments` such as "heating=-2" (°F with `fahrenheit`) into setpoint changes in °C."""
    changes = {}
    for item in (item for argument in arguments for item in re.split(r",(?=\s*[A-Za-z])", str(argument))):
        if not (match := re.fullmatch(r"\s*(\w+)\s*=\s*([-+−]?\d+(?:[.,]\d+)?)\s*", item)):
            raise InputError(f"A what-if should be like heating=-2 or ventilation=+1.5; got {item!r}.")
        changes[match[1].lower()] = float(match[2].replace("−", "-").replace(",", "."))
    return validate_changes(changes, fahrenheit)


def validate_changes(changes: Mapping[str, float], fahrenheit: bool = False) -> dict[str, float]:
    """Check the names and sizes of `changes` (°F with `fahrenheit`), and return them in °C."""
    scale = 1.8 if fahrenheit else 1
    if not isinstance(changes, Mapping):
        raise InputError(f"A what-if should be like {{'heating': -2}}; got {changes!r}.")
    for name, change in changes.items():
        if name not in SETPOINT_COLUMNS:
            raise InputError(f"A what-if can change {' or '.join(SETPOINT_COLUMNS)}; got {name!r}.")
        if not isinstance(change, int | float) or not abs(change) <= MAX_SETPOINT_CHANGE * scale:
            expected = f"a change of up to {MAX_SETPOINT_CHANGE:g} °C, not a new setpoint"
            raise InputError(f"A what-if is {expected}; got {change!r}.")
    return {name: change / scale for name, change in changes.items()}


def get_rejection_reason(hourly_data: HourlyData, name: str) -> str:
    """Return why the history cannot show the effect of setpoint `name` ("heating" or "ventilation"), or ""."""
    setpoint = hourly_data.get_series(SETPOINT_COLUMNS[name])[-24 * WINDOW_DAYS :]
    if np.isnan(setpoint[-24:]).mean() > 0.5:
        return f"the readings have no recent {name} setpoint"
    # Active heating holds the hourly minimum near its setpoint; vents are active at and above theirs.
    error = hourly_data.get_series("temperature", LOW if name == "heating" else HIGH)[-24 * WINDOW_DAYS :] - setpoint
    error = error[~np.isnan(error)]
    if name == "heating" and len(error) and (error < -2 * TOLERANCE).mean() > 0.2:
        return "the house often falls well below its heating setpoint, so it seems to be unheated"
    is_active = np.abs(error) < TOLERANCE if name == "heating" else error > -TOLERANCE
    if not len(error) or is_active.mean() < MIN_ACTIVE_FRACTION:
        window = f"the last {WINDOW_DAYS} days"
        return f"the house has hardly been at its {name} setpoint in {window}, so its effect is not known"
    return ""


def build_setpoint_plan(
    hourly_data: HourlyData, changes: Mapping[str, float], plan: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return hourly future setpoints: `plan`, or else the last day's, plus `changes` in °C."""
    origin = np.array([len(hourly_data.values) - 1])
    naive = [predict_seasonal_naive(hourly_data.get_series(name), origin, MAX_HORIZON_HOURS)[0] for name in SETPOINTS]
    planned = hourly_data.align_covariates(None, plan)[-MAX_HORIZON_HOURS:, -len(SETPOINTS) :]
    offsets = np.array([changes.get(name, 0) for name in SETPOINT_COLUMNS])
    values = np.where(np.isnan(planned), np.transpose(naive), planned) + offsets
    if changes.get("heating", 0) > 0:  # The ventilation setpoint must not fall below the heating setpoint.
        values[:, 1] = np.where(values[:, 1] < values[:, 0], values[:, 0], values[:, 1])
    return pd.DataFrame(values, hourly_data.times[-MAX_HORIZON_HOURS:], SETPOINTS).dropna(axis="columns", how="all")
