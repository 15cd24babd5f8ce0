"""Joining of several sheets' readings into one table in one time zone."""

from datetime import timezone, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io import time_columns
from greencast.preprocessing.cleaning import HOUR, infer_sampling_interval, is_out_of_bounds


class SheetData(NamedTuple):
    name: str
    table: pd.DataFrame  # One sheet's readings with standard names and units, not yet sorted or cleaned.
    headers: dict[str, str]
    unit: str
    header_offset: pd.Timedelta | None
    ignored: list[str]
    sensor: str
    reasons: dict[str, str]


def join_parts(
    parts: list[SheetData], zone: tzinfo | None, notes: list[str]
) -> tuple[pd.DataFrame, str, tzinfo | None]:
    """Return a table with a sorted, unique index, a description of its time zone, and any offset from a header."""
    primary_parts = [part for part in parts if part.table.columns[0] == parts[0].table.columns[0]]
    latest = max(primary_parts, key=lambda part: part.table.index.max().tz_localize(None))
    tables = []
    for part in parts:
        times = pd.Series(part.table.index)
        if part.header_offset is not None:
            times = times.dt.tz_localize(timezone(part.header_offset))
        times = time_columns.to_timezone(times, zone) if zone else times
        tables.append(part.table.set_axis(pd.DatetimeIndex(times, name="time")))
    is_naive = latest.header_offset is not None and not zone  # The header offset only aligns the parts.
    zone = zone or tables[[part is latest for part in parts].index(True)].index.tz
    if any((table.index.tz is None) != (zone is None) for table in tables):
        raise InputError(t"Some of the files state a UTC offset and some do not. Pass {Parameter('timezone', 'ZONE')}.")
    joined = pd.concat([table.tz_convert(zone) if zone else table for table in tables]).dropna(how="all")
    description = str(zone) if zone else "as written, with no zone"
    if is_naive:
        joined = joined.tz_localize(None)
        description = f"as written ({zone}, says the header)"
    if joined.empty:
        raise InputError(f"{latest.name} has no readings.")
    if len(parts) > 1:
        time_columns.check_span(pd.Series(joined.index), "Reading")
    joined = joined.sort_index(kind="stable").replace([np.inf, -np.inf], np.nan)
    return _merge_duplicates(joined, tables, notes), description, zone if is_naive else None


def _merge_duplicates(joined: pd.DataFrame, tables: list[pd.DataFrame], notes: list[str]) -> pd.DataFrame:
    """Average rows with equal timestamps, unless so many conflict that they must come from different sensors."""
    if not (is_duplicate := joined.index.duplicated(keep=False)).any():
        return joined
    rows = joined[is_duplicate]
    groups = rows.mask(is_out_of_bounds(rows.to_numpy(), list(rows))).groupby(level=0)
    ranges = (groups.max() - groups.min()).iloc[:, 0][groups.count().iloc[:, 0] > 1]
    conflicts = ranges.index[ranges > 0.11]
    overlaps = len(tables) > 1 and all(table.iloc[:, 0].dropna().index.duplicated().mean() < 0.1 for table in tables)
    max_conflicts = max(0.2 * (len(ranges) if overlaps else joined.index.nunique()), 2)
    # Sub-minute readings whose seconds were truncated share timestamps but differ only slightly.
    is_truncated = infer_sampling_interval(joined.index.unique()) <= HOUR / 60 and ranges.median() <= 0.5
    if len(conflicts) > max_conflicts and (overlaps or not is_truncated) and np.ptp(conflicts) > HOUR:
        raise InputError(
            t"{len(conflicts)} times have rows that disagree, the first at {conflicts[0]}. They look like different "
            t"sensors, or a 12-hour clock without AM and PM. Read one file at a time, or choose a sheet with "
            t"{Parameter('sensor', 'NAME')}."
        )
    if len(ranges):
        cause = "an hour repeated at a clock change, or overlapping exports"
        notes.append(f"{len(ranges)} times occur more than once ({cause}); their rows were averaged.")
    return pd.concat([joined[~is_duplicate], groups.mean()]).sort_index()
