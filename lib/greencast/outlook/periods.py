"""Splits a forecast into nights and days, each with its minimum or maximum temperature."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from greencast.models.pretrained.distribution import LOWER, MEDIAN, UPPER, Distribution
from greencast.models.pretrained.hourly import HIGH, LOW

DAY_START, NIGHT_START = 9, 19  # Hours of day. The night ends late because its minimum comes around sunrise.
TONIGHT_END = 6  # Before this hour of day, "tonight" is the current night.
_DAY_NAMES = ["today", "tomorrow", "the day after tomorrow"]


class Period(NamedTuple):
    """A whole night or day. The current period's extreme includes its readings so far."""

    name: str
    start: pd.Timestamp
    end: pd.Timestamp
    extreme: str  # "low" for a night, "high" for a day
    value: float  # The extreme's median in °C; `lower` and `upper` bound its 90% prediction interval.
    lower: float
    upper: float
    span: slice  # The indices of its forecast hours on the horizon axis.

    def to_dict(self) -> dict[str, Any]:
        values = {self.extreme: round(self.value, 2), "lower": round(self.lower, 2), "upper": round(self.upper, 2)}
        return {"name": self.name, "start": self.start.isoformat(), "end": self.end.isoformat()} | values


def get_period_bounds(time: pd.Timestamp) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the start and end of the night or day that contains `time`, in its time zone."""
    hours = [NIGHT_START - 24, DAY_START, NIGHT_START, DAY_START + 24]
    index = (time.hour >= DAY_START) + (time.hour >= NIGHT_START)
    midnight = time.tz_localize(None).normalize()
    start, end = ((midnight + pd.Timedelta(hours=hour)).tz_localize(time.tz) for hour in hours[index : index + 2])
    return start, end


def format_weekday_name(start: pd.Timestamp) -> str:
    """Return the name of the period that begins at `start`, independent of the current time."""
    return f"{start:%A}{' night' * (start.hour == NIGHT_START)}"


def build_periods(forecast: Distribution, now: pd.Timestamp, horizon_hours: int) -> list[Period]:
    """Return the periods up to the end of tomorrow, and any that start within `horizon_hours`, named from `now`."""
    hourly_data = forecast.hourly_data
    times = hourly_data.times[forecast.target_indices[0]]
    hours = times.hour.to_numpy()
    is_day = (hours >= DAY_START) & (hours < NIGHT_START)
    night_names = ["tonight"] if now.hour < TONIGHT_END else ["this morning", "tonight"]
    periods = []
    for first, stop in pairwise([0, *(np.flatnonzero(np.diff(is_day)) + 1).tolist()]):
        start, end = get_period_bounds(times[first])
        day_offset = (end.date() - now.date()).days  # A night belongs to the day on which it ends.
        if day_offset > 1 and first >= horizon_hours:
            break
        names = _DAY_NAMES if is_day[first] else night_names
        name = names[day_offset] if day_offset < len(names) else format_weekday_name(start)
        statistic, combine = (HIGH, np.fmax) if is_day[first] else (LOW, np.fmin)
        span = slice(first, stop)
        quantiles = forecast.compute_extreme_quantiles("temperature", statistic, span)[0, [MEDIAN, LOWER, UPPER]]
        observed = hourly_data.get_series("temperature", statistic)[hourly_data.times.searchsorted(start) :]
        value, lower, upper = combine(quantiles, combine.reduce(observed, initial=np.nan)).tolist()
        periods.append(Period(name, start, end, "high" if is_day[first] else "low", value, lower, upper, span))
    return periods
