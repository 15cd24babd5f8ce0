"""Synthetic tables in the shapes of the public data sets, for runs without data."""

import numpy as np
import pandas as pd

from greencast.datasets.public import GREENHOUSES, IFLYTEK_SENSORS, Competition
from greencast.simulation.sample import Setpoints, simulate


def simulate_greenhouse(name: str) -> pd.DataFrame:
    """Simulate the compartment `name`: a spring tomato crop, or a warmer autumn cucumber crop."""
    seed = list(GREENHOUSES).index(name)
    if name == "tomato":
        return simulate(120, seed)
    return simulate(115, seed, start="2024-08-14", setpoints=Setpoints(night=19, day=23))


def simulate_iflytek() -> Competition:
    """Simulate an unheated house: 20 days in 1-minute steps, 10 in 30-minute steps, and 10 of a second season."""
    table = _simulate_unheated(30, "2024-05-14", seed=10)
    split = 20 * 24 * 60
    return Competition(table.iloc[:split], table.iloc[split::30], _simulate_unheated(10, "2025-04-13", seed=11))


def _simulate_unheated(days: int, start: str, seed: int) -> pd.DataFrame:
    table = simulate(days, seed, start=start, cadence="1min", setpoints=Setpoints(8, 8, 0), faults=False)
    rng = np.random.default_rng(seed)
    pressure = 986 + np.cumsum(rng.normal(0, 0.03, len(table)))
    for column in ["outside_pressure", "pressure"]:
        glitches = np.where(rng.random(len(table)) < 0.005, rng.uniform(50, 500, len(table)), 0)
        table[column] = (pressure + rng.normal(0, 0.2, len(table)) - glitches).round(1)
    return table.mask(rng.random(table.shape) < 0.002)[[*IFLYTEK_SENSORS, "temperature"]]
