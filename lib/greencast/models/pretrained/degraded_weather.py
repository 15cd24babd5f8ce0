"""Degraded weather: measured weather plus errors of about the size of a day-ahead forecast's.

The temperature error and the correlation of the radiation error follow a Danish archive of forecasts
(`Dbuilding` in the R package onlineforecast). The other figures are assumed.
"""

import numpy as np
import pandas as pd

from greencast.models.pretrained.hourly import WEATHER, HourlyData
from greencast.simulation.weather import sample_ar1_noise

AR_COEFFICIENTS = np.array([0.95, 0.90, 0.84, 0.90, 0.84])  # Of hourly errors, in the order of WEATHER.


def sample_forecast_errors(hour_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (hour_count, WEATHER) AR(1) errors of unit variance."""
    return np.transpose([sample_ar1_noise(hour_count, hours, rng) for hours in -1 / np.log(AR_COEFFICIENTS)])


def apply_forecast_errors(weather: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Perturb (..., WEATHER) values by unit-variance `errors`: by a factor for radiation and wind, else by a sum."""
    result = weather + errors * [1.3, 8, 0, 0, 20]
    result[..., 2:4] *= np.exp(0.3 * errors[..., 2:4] - 0.045)
    result[..., [1, 4]] = result[..., [1, 4]].clip(1, 100)
    return result


def build_degraded_weather(hourly: HourlyData, rng: np.random.Generator) -> pd.DataFrame:
    """Return an hourly weather table from a house's outside sensors, without columns if it has none."""
    measured = np.transpose([hourly.get_series(name) for name in WEATHER])
    degraded = apply_forecast_errors(measured, sample_forecast_errors(len(hourly.times), rng)[: len(measured)])
    return pd.DataFrame(degraded, hourly.times[: len(measured)], WEATHER).dropna(axis="columns", how="all")
