"""Whether the readings are current, by their timestamps and by whether they have advanced between runs."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from greencast.io.inspection import Inspection
from greencast.outlook.alerts import Alert
from greencast.outlook.formatting import format_datetime, format_duration
from greencast.preprocessing.cleaning import HOUR, infer_sampling_interval

MAX_DATA_AGE = 3 * HOUR
MAX_CLOCK_SKEW = HOUR / 4
MAX_TIMEZONE_ERROR = 14 * HOUR  # Readings that advance may be current, although dated this much too early.
HISTORICAL_AGE = 30 * 24 * HOUR
MAX_STRAY_ROWS = 3
SUBTYPES = ("age", "clock")


class Freshness(NamedTuple):
    end: pd.Timestamp  # Of the last row.
    age: pd.Timedelta  # Negative if `end` is in the future.
    interval: pd.Timedelta
    unchanged_for: pd.Timedelta = pd.Timedelta(0)  # Since a run first saw these readings.
    lag: pd.Timedelta = pd.Timedelta(0)  # Behind the site's most recent house.

    @classmethod
    def from_inspection(cls, inspection: Inspection, now: pd.Timestamp) -> Freshness:
        """`now` is in the file's time zone."""
        return cls(inspection.end, now - inspection.end, infer_sampling_interval(inspection.table.index[-500:]))

    @property
    def max_age(self) -> pd.Timedelta:
        return MAX_DATA_AGE + self.interval

    @property
    def logger_time(self) -> pd.Timestamp:
        """The present by the logger's clock. While its readings advance, that is their end, whatever their `age`."""
        return self.end + (max(self.age, self.unchanged_for) if self.status == "silent" else self.unchanged_for)

    @property
    def status(self) -> str:
        """One of "current", "future", "delayed", "silent" and "historical".

        A historical file was already old when first seen, so its outlook is read as of its last row.
        """
        if self.age - self.unchanged_for > HISTORICAL_AGE:
            is_left_behind = self.lag > MAX_TIMEZONE_ERROR and min(self.lag, self.age - self.lag) <= HISTORICAL_AGE
            return "silent" if is_left_behind else "historical"
        if self.unchanged_for > self.max_age or self.age > MAX_TIMEZONE_ERROR + self.interval:
            return "silent"
        if self.age > self.max_age:
            return "delayed"
        return "future" if self.age < -max(MAX_CLOCK_SKEW, self.interval) else "current"

    def build_alerts(self) -> list[Alert]:
        """Return the data alert, unless the readings are current."""
        end = format_datetime(self.end)
        if self.status == "current":
            return []
        if self.status == "future":
            heading = f"The readings are dated {format_duration(self.age)} in the future."
            detail = f"They end at {end}. Check the logger's clock and time zone; their true age is not known."
            return [Alert("data", "now", self.end + self.age, heading, detail, subtype="clock")]
        heading = f"The readings are {format_duration(self.age)} old."
        if self.unchanged_for > self.age:
            heading = f"No new reading has arrived for {format_duration(self.unchanged_for)}."
        detail = f"They end at {end}, and the forecast starts there, not now."
        return [Alert("data", "now", self.end, heading, detail, subtype="age")]


def drop_stray_rows(inspection: Inspection, now: pd.Timestamp) -> Inspection:
    """Drop the last few rows if they alone are dated after `now`, following a gap. The reader cannot know the time."""
    times = inspection.raw.index
    first = times.searchsorted(now + MAX_CLOCK_SKEW)
    if not (0 < len(times) - first <= MAX_STRAY_ROWS < first):
        return inspection
    end = times[first - 1]
    if times[first] - end <= max(HOUR, 3 * infer_sampling_interval(times[-500:])):
        return inspection
    note = f"Readings dated in the future were left out, from {format_datetime(times[first])} on."
    tables = {name: getattr(inspection, name).loc[:end] for name in ("table", "raw", "faults")}
    return replace(inspection, notes=[*inspection.notes, note], **tables)


def to_logger_time(time: pd.Timestamp, inspection: Inspection) -> pd.Timestamp:
    """Convert `time` to the file's timezone. A file with no timezone or offset is assumed to use the system's."""
    if timezone := inspection.table.index.tz:
        return time.tz_convert(timezone)
    return pd.Timestamp(time.to_pydatetime().astimezone(inspection.offset)).tz_localize(None)
