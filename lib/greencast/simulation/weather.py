"""Synthetic weather: solar geometry, with cloud, air masses and wind as AR(1) processes."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from greencast.psychrometrics import compute_absolute_humidity


class ClimateParameters(NamedTuple):
    """The defaults describe a coast at 52° north. Each `*_hours` is a time constant."""

    latitude: float = 52.0
    solar_noon: float = 12.0  # hour of day
    mean_temperature: float = 10.5
    seasonal_amplitude: float = 7.0  # °C
    clearness_logit: float = 0.1  # Above 1.5 in a desert.
    cloud_scale: float = 1.2
    synoptic_hours: float = 50.0
    front_hours: float = 7.0
    synoptic_weight: float = 0.55  # In the cloud noise; fronts supply the remaining variance.
    broken_cloud: float = 0.45  # The scale of sub-hourly cloud noise.
    afternoon_cloud: float = 0.0
    air_mass_scale: float = 2.8  # °C
    air_mass_hours: float = 70.0
    warming: float = 0.013  # °C per W/m² of net radiation
    warming_hours: float = 2.2
    dew_point_depression: float = 3.0  # °C
    wind: float = 3.5  # m/s
    diurnal_wind: float = 0.4
    clear_sky_warming: float = 0.0  # °C; negative where clear periods are cold.


class WeatherSeries(NamedTuple):
    temperature: np.ndarray  # °C
    humidity: np.ndarray  # %
    radiation: np.ndarray  # W/m²
    wind: np.ndarray  # m/s
    clearness: np.ndarray  # From about 0.1 (overcast) to 1; defined at night too.
    solar_time: np.ndarray  # −1 at sunrise, 0 at noon, 1 at sunset


def sample_ar1_noise(count: int, time_constant: float, rng: np.random.Generator) -> np.ndarray:
    """Return `count` steps of stationary AR(1) noise with unit variance; `time_constant` is in steps."""
    decay = np.exp(-1 / time_constant)
    return lfilter([np.sqrt(1 - decay**2)], [1, -decay], rng.standard_normal(count), zi=[decay * rng.normal()])[0]


def filter_low_pass(values: np.ndarray, time_constant: float) -> np.ndarray:
    """Return `values` after a first-order low-pass filter; `time_constant` is in steps."""
    decay = np.exp(-1 / time_constant)
    return lfilter([1 - decay], [1, -decay], values, zi=[decay * values[0]])[0]


def generate_weather(climate: ClimateParameters, days: np.ndarray, rng: np.random.Generator) -> WeatherSeries:
    """Return the weather at `days`: evenly spaced times, in days since the start of the year."""
    steps_per_hour = 1 / (24 * (days[1] - days[0]))

    def sample_noise(hours: float) -> np.ndarray:
        return sample_ar1_noise(len(days), hours * steps_per_hour, rng)

    season = np.sin(2 * np.pi * (days - 81) / 365)
    latitude, declination = np.radians(climate.latitude), np.radians(23.44) * season
    solar_hour = (24 * (days % 1) - climate.solar_noon + 12) % 24 - 12
    sun = np.sin(latitude) * np.sin(declination)  # The sine of the solar elevation.
    sun += np.cos(latitude) * np.cos(declination) * np.cos(np.pi * solar_hour / 12)
    half_day = np.arccos((-np.tan(latitude) * np.tan(declination)).clip(-0.95, 0.95)) * 12 / np.pi

    synoptic = filter_low_pass(sample_noise(climate.synoptic_hours), 4 * steps_per_hour)
    gust = sample_noise(3)
    fronts = filter_low_pass(sample_noise(climate.front_hours), 0.5 * steps_per_hour)
    fronts *= np.sqrt(1 - climate.synoptic_weight**2)
    brightness = climate.cloud_scale * (climate.synoptic_weight * synoptic + fronts)
    transient = climate.broken_cloud * sample_noise(0.3)
    transient -= climate.afternoon_cloud * np.exp(-(((solar_hour - 3) / 2.5) ** 2))
    clearness = 0.55 + 0.45 * np.tanh(climate.clearness_logit + 0.3 * season + brightness + transient)
    radiation = 1080 * clearness * sun.clip(0) ** 1.15 + 40 * (sun + 0.08).clip(0, 0.3)
    log_wind = 0.4 * sample_noise(12) + 0.2 * gust - 0.15 * synoptic + climate.diurnal_wind * (sun.clip(0) - 0.2)
    wind = climate.wind * np.exp(log_wind)

    flux = filter_low_pass((radiation - 170 * clearness) / (0.8 + 0.07 * wind), climate.warming_hours * steps_per_hour)
    slow_brightness = filter_low_pass(brightness, 20 * steps_per_hour)
    air_mass = climate.mean_temperature + climate.seasonal_amplitude * np.sin(2 * np.pi * (days - 110) / 365)
    air_mass += climate.air_mass_scale * filter_low_pass(sample_noise(climate.air_mass_hours), 6 * steps_per_hour)
    air_mass += climate.clear_sky_warming * slow_brightness
    warming = climate.warming * (0.65 * flux + 0.55 * filter_low_pass(flux, 9 * steps_per_hour))
    temperature = air_mass + warming + 0.35 * gust
    depression = climate.dew_point_depression * np.exp(0.3 * sample_noise(20) + 0.2 * slow_brightness)
    dew_point = air_mass - depression + 0.4 * sample_noise(4)
    ratio = compute_absolute_humidity(dew_point, 100) / compute_absolute_humidity(temperature, 100)
    humidity = 100 * ratio / (1 + ratio**10) ** 0.1  # A soft limit at saturation, where dew forms.
    return WeatherSeries(temperature, humidity, radiation, wind, clearness, solar_hour / half_day)
