"""Weather for a random house, in 5-minute steps: generated for a random climate, or augmented from a real record."""

import numpy as np
import pandas as pd

from greencast.psychrometrics import compute_absolute_humidity
from greencast.simulation.sampling import Sampler
from greencast.simulation.weather import (
    ClimateParameters,
    WeatherSeries,
    filter_low_pass,
    generate_weather,
    sample_ar1_noise,
)

STEP_SECONDS, HOUR_STEPS, DAY_STEPS = 300, 12, 288


def sample_weather(days: int, rng: Sampler, is_hot: bool = False) -> WeatherSeries:
    """Generate `days` of weather for a random climate and season; `is_hot` favours low latitudes and clear skies."""
    is_temperate = rng.sample_bernoulli(0.25 if is_hot else 0.7)
    latitude = rng.uniform(35, 58) if is_temperate else rng.uniform(0, 40 if is_hot else 64)
    clearness_logit = rng.uniform(0.8, 2.8) if rng.sample_bernoulli(0.6 if is_hot else 0.15) else rng.uniform(-0.6, 0.8)
    climate = ClimateParameters(
        latitude=latitude,
        solar_noon=rng.uniform(11.3, 13.8),
        mean_temperature=27 - 0.33 * latitude * rng.uniform(0.6, 1.2),
        seasonal_amplitude=latitude * rng.uniform(0.12, 0.33),
        clearness_logit=clearness_logit,
        cloud_scale=rng.uniform(0.6, 1.5),
        synoptic_hours=rng.sample_log_uniform(25, 120),
        front_hours=rng.sample_log_uniform(3, 14),
        synoptic_weight=rng.uniform(0.3, 0.75),
        broken_cloud=rng.uniform(0.2, 0.8),
        afternoon_cloud=rng.sample_or_zero(0.3, 0, 1.3),
        air_mass_scale=rng.uniform(0.5, 1.6) + latitude * rng.uniform(0, 0.05),
        air_mass_hours=rng.sample_log_uniform(25, 110),
        warming=rng.uniform(0.007, 0.02),
        warming_hours=rng.sample_log_uniform(1.3, 3.5),
        dew_point_depression=rng.uniform(1, 5) + max(clearness_logit, 0) * rng.uniform(0, 8),
        wind=rng.sample_log_uniform(0.8, 5.5),
        diurnal_wind=rng.uniform(0, 0.8),
        clear_sky_warming=rng.uniform(-0.8, 0.9),
    )
    return generate_weather(climate, rng.integers(365) + np.arange(days * DAY_STEPS) / DAY_STEPS, rng)


def sample_recorded_weather(record: pd.DataFrame, days: int, rng: Sampler) -> WeatherSeries:
    """Return `days` of an hourly `record`, shifted, rescaled and with added noise to prevent overfitting."""
    start = 24 * rng.integers(len(record) // 24) - record.index[0].hour
    rows = record.to_numpy()[(start + np.arange(24 * days)) % len(record)]
    hours = np.arange(24 * days) + 0.5
    by_day = rows[:, 2].reshape(days, 24)
    clear_sky = np.array([by_day[max(day - 10, 0) : day + 11].max(axis=0) for day in range(days)]).ravel()
    is_day = clear_sky > 0.25 * clear_sky.max()
    mean_day = clear_sky.reshape(days, 24).mean(axis=0) + 1e-6
    ratio = np.interp(hours, hours[is_day], rows[is_day, 2] / clear_sky[is_day]) if is_day.any() else 0 * hours + 0.5
    times = np.arange(days * DAY_STEPS) / HOUR_STEPS + rng.uniform(-1.5, 1)
    solar_hour = (times - np.average(hours[:24], weights=mean_day) + 12) % 24 - 12
    solar_time = solar_hour / np.clip((mean_day > 8).sum() / 2, 2, 11)
    temperature, humidity, base_radiation, wind = (np.interp(times, hours, column) for column in rows.T)

    def sample_noise(scale: float, correlation_hours: float) -> np.ndarray:
        return scale * sample_ar1_noise(len(times), correlation_hours * HOUR_STEPS, rng)

    base_clearness = np.interp(times, hours, ratio).clip(0.03, 0.98)
    logit_noise = sample_noise(rng.uniform(0.3, 1.2), 0.3) + sample_noise(0.4, 5) + rng.normal(0, 0.3)
    clearness = 1 / (1 + (1 / base_clearness - 1) * np.exp(-logit_noise))
    radiation = base_radiation * (clearness / base_clearness).clip(max=3) * rng.uniform(0.85, 1.1)
    mean = rows[:, 0].mean()
    temperature = mean + (temperature - mean) * rng.uniform(0.6, 1.1)
    temperature += rng.normal(2 + 0.4 * max(3 - mean, 0), 3) + sample_noise(0.15, 0.5)
    warming = 0.008 * filter_low_pass(radiation - base_radiation, 2 * HOUR_STEPS)
    temperature += filter_low_pass(sample_noise(0.6, 40), 5 * HOUR_STEPS) + warming
    humidity = 100 * (humidity.clip(2, 100) / 100) ** (rng.sample_log_uniform(0.7, 1.3) * np.exp(sample_noise(0.1, 2)))
    wind = (filter_low_pass(wind, 6) + 0.3) * np.exp(rng.normal(-0.1, 0.3) + sample_noise(0.2, 1))
    return WeatherSeries(temperature, humidity, radiation, wind, clearness, solar_time)


def sample_room_climate(weather: WeatherSeries, rng: Sampler) -> WeatherSeries:
    """Return the air around an indoor unit: a damped response to `weather`, plus a weekly occupancy cycle."""

    def smooth_randomly(values: np.ndarray, min_hours: float, max_hours: float) -> np.ndarray:
        return filter_low_pass(values, rng.sample_log_uniform(min_hours, max_hours) * HOUR_STEPS)

    steps = np.arange(len(weather.wind))
    is_workday = (steps // DAY_STEPS + rng.integers(7)) % 7 < (5 if rng.sample_bernoulli(0.5) else 7)
    is_occupied = is_workday & (np.abs(steps % DAY_STEPS / HOUR_STEPS - 13) < rng.uniform(4, 6))
    outside = smooth_randomly(weather.temperature + 0.01 * weather.radiation, 3, 40)
    temperature = rng.uniform(17, 25) + rng.sample_log_uniform(0.03, 0.6) * (outside - outside.mean())
    temperature += smooth_randomly(is_occupied * rng.normal(0, 1.5), 0.3, 3)
    vapour = smooth_randomly(compute_absolute_humidity(weather.temperature, weather.humidity), 1, 20)
    humidity = 100 * (rng.uniform(0.3, 0.9) * vapour + 2.5) / compute_absolute_humidity(temperature, 100)
    return WeatherSeries(temperature, humidity.clip(8, 90), 0 * steps, 3 + 0 * steps, 0 * steps, weather.solar_time)
