"""Moist air: temperatures in °C, relative humidity in %, pressures in kPa.

Saturation is over liquid water at every temperature, as humidity sensors report it, by the Magnus formula
e_s = 0.61094 exp(17.625 T / (T + 243.04)).
"""

from typing import Any

import numpy as np

type Values = Any  # A number, an array or a pandas Series; the result is of the same kind.

_SCALE = 0.61094
_SLOPE = 17.625
_OFFSET = 243.04
_VAPOUR_GAS_CONSTANT = 461.5  # J / (kg K)


def compute_saturation_pressure(temperature: Values) -> Values:
    """Return the saturation vapour pressure in kPa."""
    return _SCALE * np.exp(_SLOPE * temperature / (temperature + _OFFSET))


def compute_vapour_pressure(temperature: Values, humidity: Values) -> Values:
    """Return the vapour pressure in kPa."""
    return compute_saturation_pressure(temperature) * humidity / 100


def compute_vapour_pressure_deficit(temperature: Values, humidity: Values) -> Values:
    """Return the VPD of the air in kPa."""
    return compute_saturation_pressure(temperature) * (1 - humidity / 100)


def compute_absolute_humidity(temperature: Values, humidity: Values) -> Values:
    """Return the vapour density in g/m³."""
    return 1e6 * compute_vapour_pressure(temperature, humidity) / (_VAPOUR_GAS_CONSTANT * (temperature + 273.15))


def compute_dew_point(temperature: Values, humidity: Values) -> Values:
    """Return the dew point in °C. `humidity` is clipped to at least 1%, since dry air has no dew point."""
    gamma = np.log(compute_vapour_pressure(temperature, np.maximum(humidity, 1.0)) / _SCALE)
    return _OFFSET * gamma / (_SLOPE - gamma)
