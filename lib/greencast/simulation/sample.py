"""A simulated heated glasshouse at 52° north, as a table or a logger file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.files import write_table
from greencast.psychrometrics import compute_absolute_humidity
from greencast.simulation.physics import BoundaryConditions, HouseParameters, simulate_climate
from greencast.simulation.weather import ClimateParameters, generate_weather

MAX_STEP = pd.Timedelta("5min")
SOLAR_GAIN = 0.6


class Setpoints(NamedTuple):
    """The heating setpoints by night and day (°C), and the maximum heating power (W/m²)."""

    night: float = 17.0
    day: float = 21.0
    heating_power: float = 220.0


def simulate(
    days: int = 120,
    seed: int = 0,
    *,
    start: str = "2024-02-01",
    cadence: str = "5min",
    setpoints: Setpoints | None = None,
    faults: bool = True,
) -> pd.DataFrame:
    """Return `days` of readings from `start`, one row per `cadence`, with sensor noise and, if `faults`, faults."""
    rng = np.random.default_rng(seed)
    night, day, heating_power = setpoints or Setpoints()
    step = min(pd.Timedelta(cadence), MAX_STEP)
    times = pd.date_range(start, periods=int(pd.Timedelta(days=days) / step), freq=step, name="time")
    hour = (times.hour + times.minute / 60).to_numpy()
    day_of_year = times[0].day_of_year - 1 + hour[0] / 24 + np.arange(len(times)) * (step / pd.Timedelta(days=1))
    outside, outside_humidity, radiation, wind, clearness, _ = generate_weather(ClimateParameters(), day_of_year, rng)
    setpoint = np.interp(hour, [5, 8, 18, 21], [night, day, day, night])
    vapour = compute_absolute_humidity(outside, outside_humidity)
    conditions = BoundaryConditions(outside, vapour, SOLAR_GAIN * radiation, wind, clearness, setpoint, setpoint + 2)
    house = HouseParameters(heating_power=heating_power)
    temperature, humidity, opening, heating = simulate_climate(house, conditions, step.total_seconds()).T
    columns = {
        "temperature": temperature + rng.normal(0, 0.06, len(times)),
        "humidity": (humidity + rng.normal(0, 0.4, len(times))).clip(0, 100),
        "vent_lee": 100 * opening,
        "pipe_low": 20 + heating / 5,
        "outside_temperature": outside,
        "outside_humidity": outside_humidity,
        "radiation": radiation,
        "wind_speed": wind,
    }
    table = pd.DataFrame(columns, times).asfreq(cadence).round(1)
    if faults:
        for column, spike_size in [("temperature", 15.0), ("humidity", 40.0)]:
            table[column] = inject_faults(table[column], spike_size, rng)[0]
    return table


def write_sample(path: Path, days: int = 60) -> None:
    """Write a logger file of `days` that ends at the last full hour. Its headers mark it as simulated."""
    if not 1 <= days <= 3650:
        raise InputError(t"{Parameter('days')} should be from 1 to 3650; got {days}.")
    if path.exists() and b"simulated" not in path.read_bytes()[:200]:
        raise InputError(f"{path} exists and is not a sample. Choose another name.")
    start = pd.Timestamp.now().floor("h") - pd.Timedelta(days=days)
    headers = {"temperature": "temperature °C (simulated)", "humidity": "humidity % (simulated)"}
    write_table(path, simulate(days, start=str(start)).rename(columns=headers).reset_index())


def inject_faults(
    series: pd.Series, spike_size: float, rng: np.random.Generator, period: str = "10D"
) -> tuple[pd.Series, pd.Series]:
    """Return `series` with one fault of each kind per `period`, and each reading's fault label ("" if none).

    The kinds are a spike of about `spike_size`, an error code, a gap of up to 2 hours and 8 to 12 stuck hours.
    """
    values = series.to_numpy(float, copy=True)
    labels = np.full(len(series), "", dtype=object)
    span = series.index[-1] - series.index[0]
    rows_per_hour = len(series) / (span / pd.Timedelta(hours=1))
    for _ in range(int(span / pd.Timedelta(period))):
        durations = {"stuck": rng.uniform(8, 12), "gap": rng.uniform(0.2, 2), "error code": 0, "spike": 0}
        for kind, hours in durations.items():
            length = max(1, round(hours * rows_per_hour))
            start = int(rng.integers(1, len(series) - length))
            rows = slice(start, start + length)
            spike = values[start] + rng.choice([-1, 1]) * rng.uniform(0.7, 1.3) * spike_size
            values[rows] = {"stuck": values[start - 1], "gap": np.nan, "error code": -99.9, "spike": spike}[kind]
            labels[rows] = kind
    return pd.Series(values.round(3), series.index, name=series.name), pd.Series(labels, series.index)
