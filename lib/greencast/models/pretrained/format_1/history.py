"""The sensors of a format 1 model as hourly arrays."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.models.pretrained.format_1.sensor_names import rename_sensors
from greencast.models.pretrained.hourly import (
    LAST,
    LATE,
    MAX_HORIZON_HOURS,
    MEAN,
    TARGETS,
    aggregate_hourly,
    compute_elapsed_seconds,
)
from greencast.psychrometrics import compute_vapour_pressure

WEATHER = ("outside_temperature", "outside_humidity", "radiation", "wind_speed", "rain", "cloud_cover")


class SensorHistory(NamedTuple):
    """Arrays of (hours, columns): the model's sensors, then the vapour pressure if there is humidity."""

    times: pd.DatetimeIndex
    columns: list[str]
    mean: np.ndarray
    late: np.ndarray
    last: np.ndarray
    weather: np.ndarray | None  # On all of `times`.

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, times: pd.DatetimeIndex, sensors: list[str], weather: pd.DataFrame | None
    ) -> SensorHistory:
        readings = rename_sensors(table).reindex(columns=sensors)
        count = len(times) - MAX_HORIZON_HOURS
        if "humidity" in sensors:
            readings["vapour_pressure"] = compute_vapour_pressure(*(readings[name] for name in TARGETS))
        seconds = compute_elapsed_seconds(table.index, times[0])
        columns = list(readings)
        values = readings.to_numpy(float)
        is_late = seconds % 3600 >= 40 * 60
        statistics = aggregate_hourly(seconds, values, count + 1, float)[:-1]
        late_mean = aggregate_hourly(seconds[is_late], values[is_late], count + 1, float)[:-1, :, LATE]
        mean = statistics[..., MEAN]
        outside = None
        if weather is not None:
            available = weather.reindex(columns=[name for name in columns if name in WEATHER])
            hourly = available.groupby(compute_elapsed_seconds(weather.index, times[0]) // 3600).mean()
            padded = hourly.reindex(range(-6, len(times) + 6))
            is_short_gap = padded.ffill(limit=5).notna() & padded.bfill(limit=5).notna()
            outside = padded.interpolate().where(is_short_gap).reindex(range(len(times)), columns=columns).to_numpy()
            missing = [index for index, name in enumerate(columns) if name in WEATHER and name not in table]
            mean[:, missing] = outside[:count, missing]
        return cls(times, columns, mean, late_mean, statistics[..., LAST], outside)
