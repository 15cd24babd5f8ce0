"""Random sensors and loggers: measurement error, sampling interval, quantisation and faults."""

from typing import NamedTuple

import numpy as np

from greencast.models.pretrained.hourly import HIGH, MEAN, SENSORS, TARGETS, aggregate_hourly, aggregate_partial_hour
from greencast.psychrometrics import compute_saturation_pressure
from greencast.simulation.climates import DAY_STEPS, HOUR_STEPS, STEP_SECONDS
from greencast.simulation.sampling import Sampler
from greencast.simulation.weather import filter_low_pass, sample_ar1_noise

TARGET_COLUMNS = slice(len(TARGETS))


class HourlyLog(NamedTuple):
    """Consecutive hours of one house, as training inputs and targets."""

    values: np.ndarray  # (hours, SENSORS, statistics), as `HourlyData.values`
    partial_hour: np.ndarray  # (hours, TARGETS, statistics): each hour aggregated up to a random minute
    targets: np.ndarray  # (hours, TARGETS, mean/low/high), without logger faults

    @classmethod
    def from_readings(cls, seconds: np.ndarray, readings: np.ndarray, hours: int, rng: Sampler) -> HourlyLog:
        """Aggregate (rows, SENSORS) `readings`, taken at `seconds` after the start of the first hour."""
        values = aggregate_hourly(seconds, readings, hours)
        rows = seconds % 3600 < rng.uniform(0, 3400, hours)[seconds // 3600]
        partial_hour = aggregate_partial_hour(seconds[rows], readings[rows, TARGET_COLUMNS], hours).astype(np.float32)
        # An hour is complete if its last reading is within one sampling interval of its end.
        interval_hours = np.median(np.diff(seconds)) / 3600 if len(seconds) > 1 else 1
        partial_hour[partial_hour[..., -1] + interval_hours > 0.999] = np.nan
        return cls(values, partial_hour, values[:, TARGET_COLUMNS, MEAN : HIGH + 1].copy())


def simulate_sensor(air: np.ndarray, radiation: np.ndarray, rng: Sampler) -> np.ndarray:
    """Return (steps, TARGETS): the true `air` as read by a sensor with lag, drift and heating by `radiation` (W/m²)."""

    def sample_noise(min_scale: float, max_scale: float) -> np.ndarray:
        scale = rng.sample_log_uniform(min_scale, max_scale)
        noise = sample_ar1_noise(len(air), rng.sample_log_uniform(0.1, 5) * HOUR_STEPS, rng)
        return scale * noise * (0.6 + radiation / 250)

    def sample_model_error(scale: float) -> np.ndarray:
        """Return effects that the physics omits: a fixed daily pattern, and slow drift in pattern and level."""
        time_constant = rng.sample_log_uniform(0.5, 6) * HOUR_STEPS
        total = np.zeros(len(air))
        for is_fixed in (True, False, False):
            pattern = np.roll(sample_ar1_noise(DAY_STEPS, time_constant, rng), rng.integers(DAY_STEPS))
            pattern = np.resize(pattern, len(air))
            drift = sample_ar1_noise(len(air), rng.sample_log_uniform(2, 25) * DAY_STEPS, rng)
            drift = filter_low_pass(drift, rng.sample_log_uniform(0.1, 2) * DAY_STEPS)
            component = pattern if is_fixed else drift * (rng.normal() + rng.random() * pattern)
            total += scale * rng.sample_log_uniform(0.1, 1) * rng.sample_bernoulli(0.45) * component
        return total

    lag = rng.sample_log_uniform(0.2, 2.5)
    is_sunlit = rng.sample_bernoulli(0.2)
    radiation_gain = rng.sample_log_uniform(0.01, 0.06) if is_sunlit else rng.sample_log_uniform(0.0005, 0.012)
    temperature = filter_low_pass(air[:, 0] + radiation_gain * radiation + sample_noise(0.02, 0.4), lag)
    temperature += rng.normal(0, 0.3)
    vapour = filter_low_pass(air[:, 1] * compute_saturation_pressure(air[:, 0]), lag)
    humidity = vapour / compute_saturation_pressure(temperature)
    humidity = humidity * rng.uniform(0.88, 1.08) + rng.normal(0, 2) + sample_noise(0.12, 2) + sample_model_error(5)
    temperature += sample_model_error(1)
    return np.c_[temperature, humidity.clip(2, 100 if rng.sample_bernoulli(0.6) else rng.uniform(90, 99.9))]


def simulate_logger(signals: np.ndarray, rng: Sampler) -> HourlyLog:
    """Sample, quantise and, for 15% of loggers, corrupt (steps, SENSORS) `signals`."""
    stride = int(rng.choice([1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 12, 12]))
    hours = len(signals) // HOUR_STEPS
    grouped = signals.reshape(-1, stride, len(SENSORS))
    readings = grouped.mean(axis=1) if rng.sample_bernoulli(0.3) else grouped[:, 0].copy()
    noise_scales = [rng.sample_log_uniform(0.01, 0.15), rng.sample_log_uniform(0.05, 0.8)]
    temperature_resolution = float(rng.choice([0.01, 0.1, 0.5, 1], p=[0.3, 0.62, 0.04, 0.04]))
    resolutions = [temperature_resolution, 1 if rng.sample_bernoulli(0.25) else 0.1]
    noisy = readings[:, TARGET_COLUMNS] + rng.normal(0, noise_scales, (len(readings), 2))
    readings[:, TARGET_COLUMNS] = np.round(noisy / resolutions) * resolutions
    readings[:, 1] = readings[:, 1].clip(1, 100)
    seconds = np.arange(len(readings)) * stride * STEP_SECONDS
    clean_log = HourlyLog.from_readings(seconds, readings, hours, rng)
    if not rng.sample_bernoulli(0.15):
        return clean_log
    rows_per_hour = HOUR_STEPS / stride
    match rng.integers(4):
        case 0:  # A stuck sensor, which cleaning masks after 4 hours.
            for start in rng.integers(len(readings), size=2):
                column = rng.integers(2)
                detection = start + round(4 * rows_per_hour)
                readings[start:detection, column] = readings[start, column]
                readings[detection : detection + round(rng.sample_log_uniform(1, 100) * rows_per_hour), column] = np.nan
        case 1:  # Packet loss at a constant rate.
            readings[rng.random(len(readings)) < rng.uniform(0.05, 0.7), TARGET_COLUMNS] = np.nan
        case 2:  # A failing battery: the loss rate increases.
            readings[rng.random(len(readings)) < np.linspace(-3, 1, len(readings)), TARGET_COLUMNS] = np.nan
        case _:  # A sampling interval of 2 to 4 hours.
            readings[seconds % (3600 * rng.choice([2, 2, 3, 4])) > 0] = np.nan
            values = HourlyLog.from_readings(seconds, readings, hours, rng).values
            return HourlyLog(values, clean_log.partial_hour * np.nan, clean_log.targets)
    return HourlyLog.from_readings(seconds, readings, hours, rng)._replace(targets=clean_log.targets)
