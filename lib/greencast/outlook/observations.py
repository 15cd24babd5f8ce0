"""What a night or a day turned out to be: its extremes, and when each risk's threshold was first crossed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.models.pretrained.hourly import HIGH, LOW, HourlyData
from greencast.outlook.alerts import MOULD_HOURS, find_humid_runs
from greencast.preprocessing.cleaning import HOUR

MIN_OBSERVED_FRACTION = 0.75


class Observations(NamedTuple):
    """Hourly readings in °C and %. Times are local, without a time zone."""

    times: pd.DatetimeIndex
    lows: np.ndarray
    highs: np.ndarray
    humidity: np.ndarray

    @classmethod
    def from_hourly(cls, hourly_data: HourlyData) -> Observations:
        lows, highs = (hourly_data.get_series("temperature", statistic) for statistic in (LOW, HIGH))
        times = hourly_data.times[: len(hourly_data.values)].tz_localize(None)
        return cls(times, lows, highs, hourly_data.get_series("humidity"))

    def get_extreme(self, start: pd.Timestamp, end: pd.Timestamp, extreme: str) -> float:
        """Return the "low" or "high" temperature from `start` to `end`, or NaN if there is none."""
        combine, values = (np.fmin, self.lows) if extreme == "low" else (np.fmax, self.highs)
        return float(combine.reduce(values[self._get_rows(start, end)], initial=np.nan))

    def find_crossings(
        self, start: pd.Timestamp, end: pd.Timestamp, thresholds: Mapping[str, float | None]
    ) -> dict[str, pd.Timestamp | None]:
        """Return the start of the hour in which each risk first occurred in a finished period, or None if it did not.

        A risk is absent if its threshold is None, or if too few hours were observed to say that it did not occur.
        """
        if end > self.times[-1] + HOUR:
            return {}
        rows = self._get_rows(start, end)
        crossings: dict[str, pd.Timestamp | None] = {}
        for risk, series in [("cold", self.lows), ("heat", self.highs), ("humid", self.humidity)]:
            if (threshold := thresholds[risk]) is None:
                continue
            values = series[rows]
            is_beyond = values < threshold if risk == "cold" else values > threshold
            if risk == "humid":
                padded = np.r_[[np.nan] * MOULD_HOURS, series][rows.start : rows.stop + MOULD_HOURS]
                is_beyond = find_humid_runs(padded, threshold)[1:]
            if is_beyond.any():
                crossings[risk] = self.times[rows.start + np.argmax(is_beyond)]
            elif self._is_covered(values, end - start):
                crossings[risk] = None
        return crossings

    def _is_covered(self, values: np.ndarray, duration: pd.Timedelta) -> bool:
        return bool(np.count_nonzero(~np.isnan(values)) >= MIN_OBSERVED_FRACTION * duration / HOUR)

    def _get_rows(self, start: pd.Timestamp, end: pd.Timestamp) -> slice:
        return slice(self.times.searchsorted(start), self.times.searchsorted(end))
