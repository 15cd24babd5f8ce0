"""Windows of the corpus's training sites, randomly augmented to prevent overfitting."""

from functools import cache

import numpy as np

from greencast.datasets import corpus
from greencast.models.pretrained.hourly import SENSORS, compute_elapsed_seconds
from greencast.preprocessing.cleaning import floor_to_hour
from greencast.simulation.sampling import Sampler
from training.sensors import HourlyLog

TEMPERATURE_COLUMNS = [index for index, name in enumerate(SENSORS) if name.endswith(("temperature", "setpoint"))]
HUMIDITY_COLUMNS = [index for index, name in enumerate(SENSORS) if name.endswith("humidity")]


@cache
def load_compartments(split: str) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """Return each compartment's (elapsed seconds, readings) and its sampling probability.

    A site's probability is proportional to the square root of its day count.
    """
    compartments, weights = [], []
    for paths in corpus.list_sites(split).values():
        tables = [corpus.load_compartment(path) for path in paths]
        day_counts = np.array([table["temperature"].dropna().index.normalize().nunique() for table in tables])
        weights += list(day_counts / np.sqrt(day_counts.sum()))
        for table in tables:
            seconds = compute_elapsed_seconds(table.index, floor_to_hour(table.index[0]))
            compartments.append((seconds, table.reindex(columns=SENSORS).to_numpy(float)))
    return compartments, np.array(weights) / sum(weights)


def sample_window(split: str, hours: int, rng: Sampler) -> HourlyLog:
    """Return `hours` of a random compartment in `split`, subsampled, shifted and rescaled."""
    compartments, probabilities = load_compartments(split)
    seconds, readings = compartments[rng.choice(len(compartments), p=probabilities)]
    start_count = max(np.searchsorted(seconds, seconds[-1] - 3600 * hours // 2), 1)
    seconds = seconds - seconds[rng.integers(start_count)] + 300 * rng.integers(12)
    rows = np.flatnonzero((seconds >= 0) & (seconds < 3600 * hours))
    if len(rows) > 4 * hours:
        rows = rows[:: rng.choice([1, 1, 2, 3])]
    readings = readings[rows]
    mean = np.nanmean(readings[:, 0]) if not np.isnan(readings[:, 0]).all() else 0
    deviations = readings[:, TEMPERATURE_COLUMNS] - mean
    readings[:, TEMPERATURE_COLUMNS] = mean + rng.normal(0, 2.5) + deviations * rng.sample_log_uniform(0.7, 1.4)
    readings[:, HUMIDITY_COLUMNS] = 100 * (readings[:, HUMIDITY_COLUMNS] / 100) ** rng.sample_log_uniform(0.6, 1.5)
    readings[:, SENSORS.index("radiation")] *= rng.sample_log_uniform(0.7, 1.3)
    return HourlyLog.from_readings(seconds[rows], readings, hours, rng)
