"""Access to a sheet's readings as named time series, in wide format or long (name and value) format."""

from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.io import time_columns
from greencast.io.column_profiles import build_profiles
from greencast.io.columns import ColumnIndex, classify_header
from greencast.io.delimited import MAX_COLUMNS, Sheet, parse_numbers, sample_cells
from greencast.io.keywords import has_keyword
from greencast.io.options import ReadOptions, format_names
from greencast.io.units import append_cell_unit
from greencast.preprocessing.cleaning import HOUR, infer_sampling_interval, to_epoch_seconds

MAX_HOLD = pd.Timedelta(hours=24)
MAX_SENSORS = 500
SAMPLE_SIZE = 500
type Rows = np.ndarray | slice


class Layout:
    """Wide format: one column per variable, and optionally a column that names each row's sensor."""

    def __init__(self, sheet: Sheet, times: pd.Series, time_headers: list[str], notes: list[str]) -> None:
        self.sheet = sheet
        self.time_headers = time_headers
        self.notes = notes
        self.times = pd.DatetimeIndex(times.dropna(), name="time").as_unit("us")
        self.rows = sheet.rows.drop(columns=time_headers)[times.notna()].set_axis(self.times)

    @property
    def title(self) -> str:
        """The sheet name in a workbook, otherwise the file name without its extension."""
        name = self.sheet.name
        return name.rpartition(" [")[2][:-1] if name.endswith("]") else name.rpartition(".")[0]

    @cached_property
    def cells(self) -> dict[str, pd.Series]:
        """Each series' cells as they were read, indexed by time."""
        return dict(self.rows.items())

    @cached_property
    def columns(self) -> ColumnIndex:
        samples = {header: sample_cells(cells, SAMPLE_SIZE) for header, cells in self.cells.items()}
        numbers = {header: parse_numbers(sample, self.sheet.decimal) for header, sample in samples.items()}
        return ColumnIndex(build_profiles(numbers, {name: append_cell_unit(name, samples[name]) for name in samples}))

    @cached_property
    def headers(self) -> list[str]:
        """The names of the series that have numbers."""
        return self.columns.filter_headers(self.cells, "!empty")

    @cached_property
    def temperature_headers(self) -> list[str]:
        return self.columns.filter_headers(self.columns.houses, "!empty")

    @cached_property
    def tags(self) -> list[str]:
        """The first cell of each column that names a sensor, a quantity or a unit."""
        return [_format_label(self.rows[name].iloc[0]) for name in self.rows if has_keyword(name, "series", "sensor")]

    @cached_property
    def sensors(self) -> tuple[str, dict[str, np.ndarray]]:
        """The header of the sensor column and each sensor's row indices; both are empty if there is no such column."""
        named = [name for name in self.columns.filter_headers(self.rows, "!counter") if has_keyword(name, "sensor")]
        unknown = self.columns.filter_headers(self.columns.by_role[None], "empty", "unknown !counter !percent")
        for header in dict.fromkeys(named + unknown):
            if not 2 <= (count := self.rows[header].nunique()) <= len(self.rows) / 2:
                continue
            is_listed = header in named and (count <= MAX_SENSORS or header not in self.headers)
            if is_listed or self.is_series_label(header, self.temperature_headers):
                if (count := len(groups := _group_rows(self.rows[[header]]))) > MAX_SENSORS:
                    raise InputError(f"Column {header!r} names {count} sensors, over the limit of {MAX_SENSORS}.")
                return header, {label: rows for (label,), rows in groups.items() if label}
        return "", {}

    def is_series_label(self, header: str, value_headers: list[str]) -> bool:
        """Return whether the labels in column `header` tell apart rows of equal time, or make the values smoother."""
        if not value_headers or (labels := self.rows[header]).isna().mean() > 0.1 or labels.dtype.kind == "f":
            return False
        labels = labels.iloc[rows := np.argsort(self.times.asi8, kind="stable")[:100_000]]
        duplicate_count = labels.index.duplicated().sum()
        is_key = labels.reset_index(allow_duplicates=True).duplicated().sum() < 0.1 * duplicate_count
        if duplicate_count > 0.2 * len(rows) and is_key and labels.nunique() <= 2 * labels.index.value_counts().max():
            return True
        values = parse_numbers(self.rows[value_headers[0]].iloc[rows], self.sheet.decimal)
        is_smoother = values.diff().abs().mean() > 1.5 * values.groupby(labels.to_numpy()).diff().abs().mean()
        is_cyclic = (labels.eq(labels.shift(labels.nunique())) & labels.ne(labels.shift())).mean() > 0.5
        return bool(is_smoother and (is_cyclic or header not in self.headers))  # Else a reading in whole numbers.

    def build_table(self, headers: list[str], rows: Rows = slice(None)) -> pd.DataFrame:
        values = {name: parse_numbers(self.cells[name].iloc[rows], self.sheet.decimal).to_numpy() for name in headers}
        return pd.DataFrame(values, self.times[rows], copy=False)


class LongLayout(Layout):
    """Long format: rows of names and values. Only the requested series are aligned in time."""

    value_header: str
    name_headers: list[str]

    @cached_property
    def cells(self) -> dict[str, pd.Series]:
        """A series' name is the field that names a variable, then the other tags in brackets."""
        if len(groups := _group_rows(self.rows[self.name_headers])) > MAX_COLUMNS:
            raise InputError(f"{format_names(self.name_headers)} name over {MAX_COLUMNS} series. Export fewer.")
        cells = {}
        has_unit = any(has_keyword(header, "unit") for header in self.name_headers)
        for key, rows in groups.items():
            parts = [f"°{part}" if has_unit and part in ("C", "F") else part for part in key if part]
            field = min(parts, key=lambda part: (classify_header(part) is None, len(part) < 4), default="")
            tags = " ".join(part for part in parts if part is not field)
            cells[f"{field} ({tags})" if tags else field] = self.rows[self.value_header].iloc[rows]
        if "temperature" not in map(classify_header, cells):  # Home Assistant gives a thermostat's readings in columns.
            thermostats = [key for key in groups if key[0].startswith("climate.")]
            for key, header in product(thermostats, self.rows.filter(regex="^current_")):
                cells[f"{key[0]} {header.removeprefix('current_')}"] = self.rows[header].iloc[groups[key]]
        return cells

    def build_table(self, headers: list[str], rows: Rows = slice(None)) -> pd.DataFrame:
        series = {name: parse_numbers(self.cells[name], self.sheet.decimal) for name in headers}
        series = {name: values[~values.index.duplicated(keep="last")].sort_index() for name, values in series.items()}
        if self.value_header.lower() != "state":
            return pd.concat(series, axis="columns", sort=True)
        has_milliseconds = str(sample_cells(self.sheet.rows[self.time_headers[0]]).iloc[0]).endswith(".000Z")
        return resample_state_changes({name: _shift_hourly_means(series[name], has_milliseconds) for name in series})


def _format_label(cell: object) -> str:
    return "" if pd.isna(cell) else " ".join(str(cell).split()).removesuffix(".0")


def _group_rows(labels: pd.DataFrame) -> dict[tuple[str, ...], np.ndarray]:
    """Map each combination of `labels` to its row indices. Those that differ in case or spacing are the same."""
    groups: dict[tuple[str, ...], np.ndarray] = {}
    spellings: dict[str, tuple[str, ...]] = {}
    codes = labels.groupby(list(labels), sort=False, dropna=False).ngroup()
    for rows in codes.groupby(codes.to_numpy()).indices.values():
        key = tuple(_format_label(labels[header].iat[rows[0]]) for header in labels)
        key = spellings.setdefault(repr(key).casefold(), key)
        groups[key] = np.union1d(groups[key], rows) if key in groups else rows
    return groups


def is_outdoors(name: str) -> bool:
    return has_keyword(name, "outside", "weather") and not has_keyword(name, "inside", "air")


def is_weather(layout: Layout, layouts: list[Layout]) -> bool:
    """Return whether one of several `layouts` is named as weather, or has wind or rain unlike a concurrent one."""
    if len(layouts) == 1 or is_outdoors(layout.title):
        return len(layouts) > 1
    stations = [other for other in layouts if other.columns.by_role.keys() & {"wind_speed", "rain"}]
    if layout not in stations or any(has_keyword(header, "inside", "outside") for header in layout.headers):
        return False
    span = to_epoch_seconds(layout.times)
    indices = (other.times for other in layouts if other not in stations and other.temperature_headers)
    return any(pd.Series(to_epoch_seconds(times)).between(span.min(), span.max()).mean() > 0.1 for times in indices)


def detect_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    """Parse the timestamps of `sheet` and return its wide or long layout."""
    notes = list(sheet.notes)
    times, time_headers = time_columns.find_times(sheet, options, notes)
    time_columns.check_span(times.dropna())
    layout = Layout(sheet, times, time_headers, notes)
    values = [header for header in layout.rows if has_keyword(header, "value") and not classify_header(header)]
    if not values:  # A lone numeric column is the value column, whatever its header.
        values = layout.columns.filter_headers(layout.headers, "!constant !counter")
        values = [header for header in values if not has_keyword(header, "series", "sensor")] or values
        if len(values) != 1 or not layout.columns.profiles[values[0]].matches("unknown"):
            return layout
    elif values[0] != "state" and "temperature" in map(classify_header, layout.rows):
        return layout
    others = [name for name in layout.columns.filter_headers(layout.rows, "!counter") if name != values[0]]
    others = [name for name in others if 0 < layout.rows[name].nunique() <= max(len(times) / 2, 1)]
    others = [name for name in others if not has_keyword(name, "bookkeeping")]
    tags = [header for header in others if has_keyword(header, "series", "sensor") or values[0] == "_value"]
    tags = tags or [header for header in others if layout.is_series_label(header, values)]
    labels = (str(label) for header in tags for label in layout.rows[header].unique()[:MAX_COLUMNS])
    if classify_header(layout.title) and values[0] != "state" and not any(map(classify_header, labels)):
        name = layout.title if has_keyword(values[0], "value") else f"{layout.title} {values[0]}"  # As in humidity.csv.
        return Layout(sheet._replace(rows=sheet.rows.rename(columns={values[0]: name})), times, time_headers, notes)
    if not tags:
        return layout
    if values[0].lower() == "state":
        notes.append("The file lists changes only: each value was held until the next, for at most a day.")
    long_layout = LongLayout(sheet, times, time_headers, notes)
    long_layout.value_header = values[0]
    long_layout.name_headers = tags
    long_layout.sensors = "", {}  # The series' names include them.
    return long_layout


def resample_state_changes(changes: dict[str, pd.Series]) -> pd.DataFrame:
    """Forward-fill state `changes` on a 5-minute grid (1-minute if they are faster), so that means are time-weighted.

    A steady sensor resembles a dead one, so its last value is held only for twice its 95th-percentile interval.
    """
    first = min(readings.index[0] for readings in changes.values())
    last = max(readings.index[-1] for readings in changes.values())
    step = "1min" if infer_sampling_interval(max(changes.values(), key=len).index) < pd.Timedelta("4min") else "5min"
    grid = pd.date_range(first.ceil(step), last, freq=step, name="time").union([first, last])
    table = {}
    for name, readings in changes.items():
        interval = readings.index.to_series().diff().quantile(0.95) if len(readings) > 10 else MAX_HOLD
        expiry = readings.index[-1] + (MAX_HOLD if has_keyword(name, "setting") else max(2 * interval, HOUR))
        table[name] = readings.reindex(grid, method="ffill", tolerance=MAX_HOLD).where(grid <= expiry)
    return pd.DataFrame(table)


def _shift_hourly_means(readings: pd.Series, has_milliseconds: bool) -> pd.Series:
    """Home Assistant's older rows are unmarked hourly means labelled by the hour's end; label them by its start."""
    count = int(np.argmin(np.r_[to_epoch_seconds(readings.index) % 3600 == 0, False]))
    if count < 3 or (count == len(readings) and not has_milliseconds):
        return readings
    return readings.set_axis((readings.index[:count] - HOUR).append(readings.index[count:]))
