"""Training batches. A batch depends only on the configuration and the step, so a resumed run is reproducible."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from greencast.models.pretrained.degraded_weather import apply_forecast_errors, sample_forecast_errors
from greencast.models.pretrained.hourly import (
    COVARIATES,
    LOW,
    MAX_HORIZON_HOURS,
    MEAN,
    TARGETS,
    WEATHER,
    has_enough_history,
    take_or_nan,
)
from greencast.models.pretrained.network_inputs import CONTEXT_DAYS, build_network_inputs
from greencast.simulation.sampling import Sampler
from training import oversampling, real, simulated
from training.config import TrainingConfig
from training.sensors import TARGET_COLUMNS, HourlyLog

CONTEXT_HOURS = 24 * CONTEXT_DAYS
WINDOW_HOURS = CONTEXT_HOURS + MAX_HORIZON_HOURS + 1
SIMULATED_DAYS = CONTEXT_DAYS + 7
HOUSE_POOL_SIZE = 1000  # A sliding window of seeds, which advances by one at each step.
WEATHER_COLUMNS = slice(len(TARGETS), len(TARGETS) + len(WEATHER))
COVARIATE_GROUP_SIZES = [len(WEATHER), len(COVARIATES) - len(WEATHER)]  # weather, setpoints
# The probability that each covariate is available, given that its group is.
COVARIATE_PROBABILITIES = np.array([0.95, 0.7, 0.7, 0.55, 0.15, 0.95, 0.7])

_simulate_cached_house = lru_cache(2 * HOUSE_POOL_SIZE)(simulated.simulate_house)


class TrainingExample(NamedTuple):
    """One house at several origins. The inputs have the shapes of `build_network_inputs`, without the house axis."""

    values: np.ndarray
    future_covariates: np.ndarray
    partial_hour: np.ndarray
    targets: np.ndarray  # (origins, horizons, TARGETS, mean/low/high)


def build_batch(config: TrainingConfig, step: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the network's inputs, and the weighted targets for `compute_quantile_loss`.

    The horizon is 72 hours in every fifth batch, and otherwise 24.
    """
    rng = Sampler(config.seed, step)
    horizon_hours = MAX_HORIZON_HOURS if step % 5 == 4 else 24
    count = config.origins * 24 // horizon_hours
    origins = 23 + ((CONTEXT_HOURS - 23) * ((np.arange(count) + rng.random(count)) / count) ** 0.8).astype(int)
    is_oversampling = step >= config.drills_from
    examples = []
    for index in range(config.houses):
        if rng.sample_bernoulli(config.get_real_share(step)) and index:
            log = real.sample_window(config.real_sites, WINDOW_HOURS, rng)
            has_plans = False
        else:
            seed = 10_000_000 * config.seed + step + int(rng.integers(HOUSE_POOL_SIZE))
            seed -= seed % simulated.PLAN_SEED_PERIOD if is_oversampling and not index else 0
            start = rng.integers(24 * SIMULATED_DAYS - WINDOW_HOURS)
            _, full_log = _simulate_cached_house(seed, SIMULATED_DAYS, config.recorded_share)
            log = HourlyLog(*(array[start : start + WINDOW_HOURS] for array in full_log))
            has_plans = simulated.has_plans(seed)
            if is_oversampling and not index:
                origins = oversampling.move_origins_before_change(log, origins, rng)
            elif is_oversampling and rng.sample_bernoulli(0.06):
                log = oversampling.add_trend(log, rng)
        examples.append(_build_example(log, origins, horizon_hours, has_plans, rng))
    values, future_covariates, partial_hour, targets = map(np.stack, zip(*examples, strict=True))
    inputs = build_network_inputs(values, origins, future_covariates, partial_hour)
    # Short horizons have more weight because their errors are small. The hourly mean has more than the low and high.
    horizons = np.arange(horizon_hours)[:, None, None]
    horizon_weights = np.where(horizons < 24, 1, 0.5) + 4 * 0.5**horizons
    weights = ~np.isnan(targets) * horizon_weights * [1, 0.25, 0.25] / targets[..., 0].size
    scale_weights = (inputs.scale / np.array([0.2, 0.8], np.float32)).clip(max=1)[..., None]
    weights = inputs.to_network_layout(weights.astype(np.float32)) * scale_weights
    normalised_targets = (inputs.to_network_layout(targets) - inputs.base[..., None]) / inputs.scale[..., None]
    return inputs.arrays, np.stack([np.nan_to_num(normalised_targets), weights], axis=-1)


def _build_example(
    log: HourlyLog, origins: np.ndarray, horizon_hours: int, has_plans: bool, rng: Sampler
) -> TrainingExample:
    """Degrade `log` with gaps, missing sensors, weather forecast errors and partly known future covariates."""
    values = log.values[:CONTEXT_HOURS].copy()
    target_indices = origins[:, None] + np.arange(1, horizon_hours + 1)
    future = log.values[:, len(TARGETS) :, MEAN][target_indices]
    errors = sample_forecast_errors(WINDOW_HOURS, rng) * rng.uniform(0.7, 1.25)
    growth = 1 + 0.25 * (np.arange(horizon_hours) / 24 - 1).clip(0)[:, None]
    future[..., : len(WEATHER)] = apply_forecast_errors(future[..., : len(WEATHER)], errors[target_indices] * growth)
    hours = np.arange(CONTEXT_HOURS)
    for _ in range(rng.poisson(0.9)):
        gap_start = rng.integers(-20, CONTEXT_HOURS)
        gap_hours = rng.sample_log_uniform(1, 60 if rng.sample_bernoulli(0.8) else 500)
        columns = [slice(None), slice(None), TARGET_COLUMNS, slice(1, 2), WEATHER_COLUMNS][rng.integers(5)]
        values[(hours >= gap_start) & (hours < gap_start + gap_hours), columns] = np.nan
    if rng.sample_bernoulli(0.25):  # No outside sensor: past weather also comes from the weather service.
        measured = log.values[:CONTEXT_HOURS, WEATHER_COLUMNS, MEAN]
        values[:, WEATHER_COLUMNS, LOW:] = np.nan
        values[:, WEATHER_COLUMNS, MEAN] = apply_forecast_errors(measured, 0.7 * errors[:CONTEXT_HOURS])

    def sample_group_mask(probabilities: list[float], *shape: int) -> np.ndarray:
        return np.repeat(rng.random((*shape, 2)) < probabilities, COVARIATE_GROUP_SIZES, axis=-1)

    is_available = rng.random(len(COVARIATES)) < COVARIATE_PROBABILITIES
    is_available &= sample_group_mask([0.68, 1 if has_plans else 0.3])
    has_past = is_available & sample_group_mask([0.96, 0.92])
    values[:, np.r_[False, rng.sample_bernoulli(0.07), ~has_past]] = np.nan
    has_future = is_available & sample_group_mask([0.5, 1 if has_plans else 0.5], len(origins))
    has_future &= rng.random(len(COVARIATES)) < 0.95
    is_truncated = rng.random(len(origins)) < 0.08
    known_hours = np.where(is_truncated, rng.integers(horizon_hours, size=len(origins)), horizon_hours)
    future[~(has_future[:, None] & (np.arange(horizon_hours) < known_hours[:, None])[..., None])] = np.nan

    history = values[:, TARGET_COLUMNS, MEAN]
    has_partial_hour = (rng.random((len(origins), 1)) < 0.35) & ~np.isnan(take_or_nan(history, origins + 1))
    partial_hour = np.where(has_partial_hour[..., None], log.partial_hour[origins + 1], np.nan)
    targets = np.where(has_enough_history(history)[origins, None, :, None], log.targets[target_indices], np.nan)
    return TrainingExample(values, future, partial_hour, targets)
