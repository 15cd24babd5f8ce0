"""The day-ahead protocol: the compartments, the origins, and the covariates that every forecaster receives."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.datasets import corpus
from greencast.models.pretrained.degraded_weather import build_degraded_weather
from greencast.models.pretrained.hourly import HourlyData
from greencast.preprocessing.windows import take_or_nan

HORIZON_HOURS = 24
ORIGINS_PER_SITE = 72
MIN_HISTORY_HOURS = 24 * 7
CACHE_DIRECTORY = Path("outputs/runs/bench-forecast")


class Compartment(NamedTuple):
    site: str
    name: str
    table: pd.DataFrame
    hourly: HourlyData
    scorable: np.ndarray  # Every hour that could be an origin, as row indices of `hourly`.
    origins: np.ndarray  # Those at which the peers run too.
    weather: pd.DataFrame | None  # Degraded measured weather, where any was measured.


def load_compartments(split: str = "test") -> Iterator[Compartment]:
    """Divide each site's origins among its compartments, and sample one from each equal stratum of a series."""
    for site, paths in corpus.list_sites(split).items():
        for path in paths:
            table = corpus.load_compartment(path)
            rng = np.random.default_rng(zlib.crc32(path.name.encode()))
            hourly = HourlyData.from_table(table)
            scorable = _find_scorable_hours(hourly)
            strata = np.array_split(scorable, ORIGINS_PER_SITE // len(paths))
            origins = np.array([rng.choice(stratum) for stratum in strata])
            weather = build_degraded_weather(hourly, rng)
            yield Compartment(site, path.name, table, hourly, scorable, origins, None if weather.empty else weather)


def _find_scorable_hours(hourly: HourlyData) -> np.ndarray:
    """Return the observed hours for which at least half of the previous week and of the next day is observed."""
    temperature = hourly.get_series("temperature")
    rows = np.arange(MIN_HISTORY_HOURS, len(temperature) - HORIZON_HOURS)
    missing_before, missing_after = (
        np.isnan(take_or_nan(temperature, rows[:, None] + offsets)).mean(axis=1)
        for offsets in (-np.arange(MIN_HISTORY_HOURS), np.arange(1, HORIZON_HOURS + 1))
    )
    return rows[~np.isnan(temperature[rows]) & (missing_before <= 0.5) & (missing_after <= 0.5)]
