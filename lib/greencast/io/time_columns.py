"""Detection of a sheet's time columns, and time zone handling."""

import re
from datetime import timezone, tzinfo
from itertools import product
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io import timestamps
from greencast.io.delimited import Sheet, parse_numbers, sample_cells
from greencast.io.keywords import has_keyword
from greencast.io.options import ReadOptions, format_names, resolve_name
from greencast.preprocessing.cleaning import to_epoch_seconds

MAX_YEARS = 20
MAX_STRAY_ROWS = 6
_MIDNIGHT = r"[ T]0?0:00(:00)?$"
_COMPONENTS = ["year", "month", "day", "hour", "minute", "second"]


class NoSuchTimeError(InputError):
    """A timestamp lies in the hour that daylight saving skips."""


class NoTimesError(InputError):
    """No column of a sheet holds times of day."""


def find_times(sheet: Sheet, options: ReadOptions, notes: list[str]) -> tuple[pd.Series, list[str]]:
    """Return each row's timestamp (NaT for a footer or an empty row) and the headers of the time columns."""
    rows = sheet.rows
    if options.time:
        is_single = any(options.time.lower() in header.lower() for header in rows)
        queries = [options.time] if is_single else options.time.split(",")
        headers = [resolve_name(query, list(rows), "time") for query in queries]
    else:
        headers = _find_time_headers(sheet)
    if len(headers) > 3 or (len(headers) > 1 and _is_year(rows[headers[0]])):
        times = _parse_components(rows[headers], sheet.decimal)
    else:
        columns = [rows[header] for header in headers]
        if am_pm := [name for name, cell in rows.iloc[0].items() if re.fullmatch(r"(?i)[ap]\.?m\.?", str(cell))]:
            columns[-1] = columns[-1].astype(str) + " " + rows[am_pm[0]]
        times = _parse_times(columns, sheet.decimal, options.date_order, notes)
    invalid = rows.loc[times.isna(), headers[0]].dropna().astype(str)
    for line in invalid.index[invalid == headers[0]]:  # A repeated header row, or that of another table.
        if any(has_keyword(cell, "temperature") and cell not in name for name, cell in rows.loc[line].map(str).items()):
            if not (later := times.loc[line:].dropna()).dt.normalize().equals(later):
                raise InputError(f"Line {line} starts a table with other columns. Save each table as its own file.")
            times = times.mask(times.index > line)
            notes.append(f"The table of daily values from line {line} was left out.")
    invalid = invalid[invalid.str.contains(r"\d.*\d") & ~invalid.str.contains(r"^\s*[^\W\d]{5}")]
    if times.isna().all() or len(invalid) > max(2, 0.02 * len(rows)):
        example = f", such as {invalid.iloc[0]!r} on line {invalid.index[0]}" if len(invalid) else ""
        raise InputError(
            t"Column {format_names(headers)} has times that cannot be read{example}. Pass "
            t"{Parameter('time', 'COLUMN')}, check {Parameter('date_order')}, or write times as 2024-01-31 14:05."
        )
    if len(invalid):
        notes.append(f"{len(invalid)} rows with an unreadable time were left out, first on line {invalid.index[0]}.")
    times = _mask_outlier_times(times, notes)
    return (times + pd.Timedelta("500ms")).dt.as_unit("s"), headers  # `round` fails in the repeated autumn hour.


def _parse_components(columns: pd.DataFrame, decimal: str) -> pd.Series:
    """Parse a year, then a month and day or a day of the year, then an hour and minute or a time of day."""
    values = [parse_numbers(column, decimal) for _, column in columns.items()]
    date_width = 2 if len(values) < 4 or has_keyword(columns.columns[1], "day_of_year") or values[1].max() > 12 else 3
    if date_width == 2:
        year = pd.to_datetime(values[0].astype("Int64").astype(str), format="%Y", errors="coerce")
        days = year + pd.to_timedelta((86_400 * (values[1] - 1)).round(), unit="s")
    else:
        days = pd.to_datetime(pd.DataFrame(dict(zip(_COMPONENTS, values[:3], strict=False))), errors="coerce")
    if len(time_values := values[date_width:]) == 1:
        texts = days.dt.strftime("%Y-%m-%d ") + _format_time_of_day(columns.iloc[:, date_width], decimal)
        return timestamps.from_text(texts, None, [])
    seconds = sum(size * value for size, value in zip((3600, 60, 1), time_values, strict=False))
    return days + pd.to_timedelta(seconds, unit="s")


def _mask_outlier_times(times: pd.Series, notes: list[str]) -> pd.Series:
    """Mask small clusters over 180 days from all other rows, and rows that jump out of the file's order."""
    if (valid := times.dropna()).empty:
        return times
    seconds = to_epoch_seconds(pd.DatetimeIndex(valid))
    ordered = np.sort(seconds)
    cluster = np.searchsorted(ordered[1:][np.diff(ordered) > 180 * 86_400], seconds, side="right")
    sizes = np.bincount(cluster)
    spans = ordered[sizes.cumsum() - 1] - ordered[sizes.cumsum() - sizes]
    is_outlier = ((sizes <= 0.05 * sizes.max()) & (spans < 2 * 86_400))[cluster]
    direction = 1 if np.sign(np.diff(seconds)).sum() >= 0 else -1
    is_new = np.diff(seconds, prepend=seconds[0] - 1) != 0  # Several sensors' rows at one time count once.
    is_outlier |= _find_stray_times(seconds[is_new][::direction])[::direction][is_new.cumsum() - 1]
    if len(lines := valid.index[is_outlier]):
        first = f"first line {lines[0]}, {valid[lines[0]]:%d %B %Y, %H:%M}"
        notes.append(f"Rows dated far from those around them were left out: {len(lines)}, {first}.")
    return times.mask(times.index.isin(lines))


def _find_stray_times(seconds: np.ndarray) -> np.ndarray:
    """Flag short runs that leave an ascending sequence, which then resumes, unless they fill a gap elsewhere in it."""
    is_stray = np.zeros(len(seconds), bool)
    if np.sum((steps := np.diff(seconds)) > 0) < 20 or np.mean(steps < 0) > 0.05:
        return is_stray
    interval = np.median(steps[steps > 0])
    jumps = set((np.flatnonzero(np.abs(steps) > max(2.5 * interval, 1800)) + 1).tolist())
    for start, count in product([0, *sorted(jumps)], range(1, MAX_STRAY_ROWS + 1)):
        if (stop := start + count) in jumps and start == 0:
            is_stray[:stop] |= seconds[:stop].min() > seconds[stop:].max()
        elif stop in jumps and not is_stray[start - 1]:
            max_elapsed = max((count + 2) * interval, abs(steps[start - 1]) / 10)
            is_stray[start:stop] |= 0 <= seconds[stop] - seconds[start - 1] <= max_elapsed
    others = np.r_[-np.inf, np.sort(seconds[~is_stray]), np.inf]
    after = np.searchsorted(others, strays := seconds[is_stray])
    near, far = np.sort([others[after] - strays, strays - others[after - 1]], axis=0)
    stray_count = len(np.unique(strays))
    is_stray[is_stray] = (near <= interval / 2) | (np.isinf(far) & (near > (stray_count + 0.5) * interval))
    return is_stray & (stray_count <= 5 * MAX_STRAY_ROWS)  # Any more are a sensor with a clock of its own.


def check_span(times: pd.Series, row_label: str = "Line") -> None:
    """Reject a span of over MAX_YEARS, which only a wrong date can cause, before a grid is allocated for it."""
    if times.max().year - times.min().year > MAX_YEARS:
        outlier = (times - times.median()).abs().idxmax()
        raise InputError(
            f"The times run from {times.min().year} to {times.max().year}, over the limit of {MAX_YEARS} years. "
            f"{row_label} {outlier} is dated {times[outlier].isoformat()}: correct or delete it."
        )


def parse_timezone_name(name: str) -> tzinfo:
    offset = timestamps.parse_offset(name) if "/" not in name else None
    try:
        return ZoneInfo(name) if offset is None else timezone(offset)
    except ZoneInfoNotFoundError, ValueError, OSError:
        message = t"{Parameter('timezone')} should be a zone such as Europe/Amsterdam, or +01:00; got {name!r}."
        raise InputError(message) from None


def get_standard_offset(zone: str) -> str:
    """Return the UTC offset of `zone` without daylight saving, such as "+01:00"."""
    dates = [pd.Timestamp(pd.Timestamp.now().year, month, 1, tz=zone) for month in (1, 7)]
    return min(dates, key=pd.Timestamp.utcoffset).isoformat()[-6:]


def to_timezone(times: pd.Series, zone: tzinfo) -> pd.Series:
    """Convert aware `times` to `zone`, or localise naive ones in it."""
    if times.dt.tz is not None:
        return times.dt.tz_convert(zone)
    # In the repeated autumn hour, readings are in daylight saving time until the timestamps step back.
    ascending = times if times.iloc[0] <= times.iloc[-1] else times[::-1]
    is_repeat = (ascending <= ascending.cummax().shift()).reindex(times.index)
    local = times.dt.tz_localize(zone, ambiguous=~is_repeat.to_numpy(), nonexistent="NaT")
    if local.isna().any():
        raise NoSuchTimeError(
            t"{times[local.isna()].iloc[0]} does not exist in {zone}, so this clock ignores daylight saving. "
            t"Pass its fixed offset, such as {Parameter('timezone', '+01:00')}, or leave {Parameter('timezone')} out."
        )
    return local


def _parse_times(columns: list[pd.Series], decimal: str, order: str | None, notes: list[str]) -> pd.Series:
    """Parse one column of timestamps, or a date column and then a time of day, or an hour and a minute."""
    column, *time_of_day = columns
    if len(time_of_day) == 2:
        time_of_day = [100 * parse_numbers(time_of_day[0]) + parse_numbers(time_of_day[1])]
    if pd.api.types.is_datetime64_any_dtype(column) and not time_of_day:
        return column
    if time_of_day and sample_cells(column).astype(str).str.fullmatch(r"\d{6}").all():  # No serial day has six digits.
        column = column.astype(str).str.replace(r"(\d\d)(\d\d)(\d\d)", r"\1/\2/\3", regex=True)
    elif _is_numeric(column, decimal):
        if (times := timestamps.from_numbers(parse_numbers(column, decimal))) is None or not time_of_day:
            return pd.Series(pd.NaT, column.index, "datetime64[s]") if times is None else times
        column = times
    if time_of_day:
        dates = column.ffill().astype(str).str.replace(_MIDNIGHT, "", regex=True)  # Manual logs give each date once.
        column = dates + " " + _format_time_of_day(time_of_day[0], decimal)
    elif pd.api.types.infer_dtype(column) != "string":
        column = column.astype(str)
    return timestamps.from_text(column, order, notes)


def _format_time_of_day(column: pd.Series, decimal: str) -> pd.Series:
    """Convert day fractions, numbers such as 14.05 or 1405, and times with a placeholder date to text."""
    if _is_numeric(column, decimal) and (values := parse_numbers(column, decimal)).max() <= 1:
        return pd.to_datetime((values * 86_400).round(), unit="s").dt.strftime("%H:%M:%S")
    if pd.api.types.is_float_dtype(column) and (column % 1 > 0).any():
        return column.map("{:.2f}".format)
    if _is_numeric(column, decimal) and not column.astype(str).str.contains(r"\.[1-5]").any():
        scale = 10_000 if values.max() <= 24 else 100 if values.max() <= 2400 else 1
        hhmmss = (values * scale).astype("Int64").astype(str).str.zfill(6)
        return hhmmss.str[:-4] + ":" + hhmmss.str[-4:-2] + ":" + hhmmss.str[-2:]
    return column.astype(str).str.replace(r"^(1899|1900|1970)-\d\d-\d\d[ T]", "", regex=True)


def _is_numeric(column: pd.Series, decimal: str) -> bool:
    sample = sample_cells(column)
    return parse_numbers(sample.astype(str), decimal).count() > len(sample) / 2


def _is_mostly_monotonic(values: pd.Series) -> bool:
    """A time of day reverses direction once a day, unlike a temperature that is also named "T"."""
    directions = np.sign(values.head(2000).diff().replace(0, np.nan))
    return not abs(directions.mean()) < 0.45


def _is_year(column: pd.Series) -> bool:
    values = parse_numbers(sample_cells(column))
    return has_keyword(str(column.name), "year") or bool(values.isin(range(1990, 2100)).all())


def _find_time_headers(sheet: Sheet) -> list[str]:
    """Prefer one column of timestamps, then a date and a time of day, then year, month, day and hour."""
    datetimes: list[str] = []
    dates: list[str] = []
    times_of_day: list[str] = []
    for header in sorted(sheet.rows, key=lambda h: (has_keyword(h, "secondary_time"), not has_keyword(h, "time"))):
        column = sheet.rows[header]
        is_named = has_keyword(header, "time")
        is_unnamed_number = pd.api.types.is_numeric_dtype(column) and not is_named and header != "column 1"
        if is_unnamed_number and (datetimes or dates or not 6e8 < column.iloc[0] != column.iloc[-1]):
            continue  # It cannot be Unix time.
        texts = sample_cells(column).astype(str).str.strip()
        days = texts.str.replace(timestamps.TIME_OF_DAY, " ", n=1, regex=True).str.strip()
        if is_named and dates and texts.str.fullmatch(r"\d\d\.\d\d\.\d\d|\d{6}").any():
            times_of_day.append(header)
        elif is_named and texts.str.fullmatch(r"[0-3]\d{5}").all() and texts.nunique() <= len(texts) / 2:
            dates.append(header)
        elif sum(map(timestamps.is_date, days)) > len(days) / 2 and not days.str.match("1899|1900").any():
            sample = pd.concat([texts, column.iloc[:30].dropna().astype(str)])
            has_time = sample.str.replace(_MIDNIGHT, "", regex=True).str.contains(timestamps.TIME_OF_DAY).any()
            is_constant = texts[days.map(timestamps.is_date)].nunique() == 1 and len(texts) > 1
            if not (has_time and is_constant):
                (datetimes if has_time else dates).append(header)
        elif texts.str.contains(timestamps.TIME_OF_DAY).mean() > 0.5:
            times_of_day.append(header)
        elif is_named or is_unnamed_number or header == "column 1":
            values = parse_numbers(column, sheet.decimal)
            if (times := timestamps.from_numbers(sample_cells(values))) is not None:
                is_date_only = times.dt.tz is None and (values.dropna() % 1 == 0).all() and values.max() < 1e8
                (dates if is_date_only else datetimes).append(header)
            elif is_named and values.between(0, 240_000 if dates else 2400).any() and _is_mostly_monotonic(values):
                times_of_day.append(header)
    if datetimes:
        preferred = [header for header in datetimes if not has_keyword(header, "secondary_time")] or datetimes
        return [min(preferred, key=lambda header: _is_numeric(sheet.rows[header], sheet.decimal))]
    times_of_day += [header for header in sheet.rows if has_keyword(header, "hour") and header not in dates]
    components = [next((header for header in sheet.rows if has_keyword(header, name)), "") for name in _COMPONENTS]
    if dates and times_of_day:
        is_split = all(name and sheet.rows[name].isin(range(60)).mean() > 0.9 for name in components[3:5])
        return [dates[0], *(components[3:5] if is_split else times_of_day[:1])]
    if components[0] and (day := next((header for header in sheet.rows if has_keyword(header, "day_of_year")), None)):
        remaining = [header for header in dict.fromkeys([*times_of_day, components[4]]) if header and header != day]
        return [components[0], day, *(remaining if components[4] else remaining[:1])]
    if all(components[:4]):
        return list(filter(None, components))
    numeric = list(sheet.rows.select_dtypes("number"))
    for index in (index for index, header in enumerate(numeric[:-2][:10]) if _is_year(sheet.rows[header])):
        for headers in (numeric[index : index + count] for count in (3, 4, 5)):  # The fewest that make the times rise.
            times = _parse_components(sheet.rows[headers].head(2000).dropna(), sheet.decimal)
            if len(times) > 9 and times.diff().between(pd.Timedelta(1), pd.Timedelta("12h")).mean() > 0.9:
                return headers
    if dates:
        raise NoTimesError(t"Column {dates[0]!r} has dates but no time of day. Pass {Parameter('time', 'DATE,TIME')}.")
    names = format_names(sheet.rows)
    raise NoTimesError(t"No column holds dates and times. Pass {Parameter('time', 'COLUMN')}, one of {names}.")
