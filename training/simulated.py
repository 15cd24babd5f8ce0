"""Simulate one random house from a seed: its weather, construction, controls and logger."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from greencast.datasets import corpus
from greencast.simulation import climates, physics
from greencast.simulation.controls import ControlSampler
from greencast.simulation.houses import KIND_PROBABILITIES, sample_house
from greencast.simulation.sampling import Sampler
from greencast.simulation.weather import WeatherSeries, filter_low_pass, sample_ar1_noise
from training.sensors import HourlyLog, simulate_logger, simulate_sensor

SPIN_UP_DAYS = 3
PLAN_SEED_PERIOD = 8


@cache
def compile_physics() -> Callable[..., None]:
    return numba.njit(fastmath=True)(physics.compute_states)


def _sample_weather(kind: str, days: int, recorded_share: float, rng: Sampler) -> WeatherSeries:
    records = corpus.load_weather_records()
    if not (records and rng.sample_bernoulli(recorded_share)):
        return climates.sample_weather(days, rng, is_hot=kind == "pad and fan")
    weights = np.sqrt([len(record) for record in records])
    return climates.sample_recorded_weather(records[rng.choice(len(records), p=weights / weights.sum())], days, rng)


def has_plans(seed: int) -> bool:
    """Return whether this house has large setpoint changes, whose covariate group is never masked.

    Such houses teach the response to setpoints without making unannounced changes frequent in the training data.
    """
    return seed % PLAN_SEED_PERIOD == 0


def simulate_house(seed: int, days: int, recorded_share: float) -> tuple[str, HourlyLog]:
    """Return the house's kind and log. It uses recorded weather, if available, with probability `recorded_share`."""
    rng = Sampler(seed)
    kind = str(rng.choice(list(KIND_PROBABILITIES), p=list(KIND_PROBABILITIES.values())))
    weather = _sample_weather(kind, days + SPIN_UP_DAYS, recorded_share, rng)
    if kind in ("tunnel", "hobby box", "pad and fan") and weather.temperature.mean() < 6:  # Seldom used in winter.
        weather = _sample_weather(kind, days + SPIN_UP_DAYS, recorded_share, rng)
    ambient = climates.sample_room_climate(weather, rng) if kind == "indoor unit" else weather
    house = sample_house(kind, rng)
    conditions = ControlSampler(kind, ambient, rng, has_plans(seed)).sample_conditions()
    air = physics.simulate_climate(house, conditions, float(climates.STEP_SECONDS), compile_physics())

    def sample_noise(scale: float) -> np.ndarray:
        return scale * sample_ar1_noise(len(air), rng.sample_log_uniform(0.3, 10) * climates.HOUR_STEPS, rng)

    # The weather station has its own measurement errors, and may be at a distance from the house.
    outside = weather.temperature + rng.sample_or_zero(0.35, 0, 0.008) * weather.radiation
    outside = filter_low_pass(outside, rng.sample_log_uniform(0.3, 6))
    signals = np.c_[
        simulate_sensor(air, conditions.absorbed_radiation, rng),
        outside + sample_noise(rng.sample_log_uniform(0.05, 0.6)) + rng.normal(0, 0.5),
        (weather.humidity * rng.uniform(0.9, 1.05) + sample_noise(rng.sample_log_uniform(0.3, 4))).clip(1, 100),
        weather.radiation * rng.sample_log_uniform(0.7, 1.2) * np.exp(sample_noise(rng.sample_log_uniform(0.02, 0.2))),
        weather.wind * rng.sample_log_uniform(0.5, 1.5) * np.exp(sample_noise(0.12)),
        (135 - 130 * weather.clearness + sample_noise(18)).clip(0, 100),
        conditions.heating_setpoint,
        conditions.ventilation_setpoint,
    ]
    if not house.heating_power:
        signals[:, -2] = np.nan
    return kind, simulate_logger(signals[SPIN_UP_DAYS * climates.DAY_STEPS :], rng)
