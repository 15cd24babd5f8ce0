"""Oversampling, in the later steps, of two cases that are rare in random houses: setpoint changes and trends."""

import numpy as np

from greencast.models.pretrained.hourly import MEAN, SENSORS, SETPOINTS
from greencast.simulation.sampling import Sampler
from training.sensors import HourlyLog

MIN_HISTORY_HOURS = 96


def move_origins_before_change(log: HourlyLog, origins: np.ndarray, rng: Sampler) -> np.ndarray:
    """Return `origins` with a quarter moved to 1 to 17 hours before a setpoint's first large change, if any."""
    setpoint = log.values[: origins[-1] + 1, SENSORS.index(SETPOINTS[rng.sample_bernoulli(0.2)]), MEAN]
    change = np.nan_to_num(np.abs(setpoint[24:] - setpoint[:-24]))
    mean_change = np.cumsum(change) / np.arange(1, len(change) + 1)
    change_indices = 24 + np.flatnonzero(change > np.maximum(0.7, 4 * mean_change))
    if not len(change_indices := change_indices[change_indices > MIN_HISTORY_HOURS]):
        return origins
    origins = origins.copy()
    origins[::4] = change_indices[0] - rng.integers(1, 18, len(origins[::4]))
    return np.sort(origins)


def add_trend(log: HourlyLog, rng: Sampler) -> HourlyLog:
    """Add a ramp of 4 to 14 days to the temperature, the setpoints and, in 60% of cases, the outside temperature."""
    hours = np.arange(len(log.values), dtype=np.float32)
    start = rng.uniform(0.2, 0.9) * len(hours)
    duration = 24 * rng.sample_log_uniform(4, 14)
    if rng.sample_bernoulli(0.4):  # A daily staircase.
        hours = (hours + rng.integers(24)) // 24 * 24
    amplitude = rng.choice([-1, 1]) * min(rng.sample_log_uniform(0.3, 2) * duration / 24, 12)
    trend = (amplitude * ((hours - start) / duration).clip(0, 1)).astype(np.float32)
    values, partial_hour, targets = (array.copy() for array in log)
    columns = [0, *map(SENSORS.index, SETPOINTS)] + [SENSORS.index("outside_temperature")] * rng.sample_bernoulli(0.6)
    values[:, columns] += trend[:, None, None]
    partial_hour[:, 0, :-1] += trend[:, None]
    targets[:, 0] += trend[:, None]
    return HourlyLog(values, partial_hour, targets)
