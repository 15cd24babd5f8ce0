"""Rendering of a layout into a file, with the values that a correct reader must return.

A row template is literal text with placeholders:

    <%d/%m/%Y %H:%M>      the time, by strftime. Also %-d and the like (no padding), %3f (milliseconds), %s (Unix
                          seconds), %Q (Unix milliseconds), %J (spreadsheet serial) and %K (hour × 100 + minute)
    <temperature F 1>     a quantity of `quantities.py`, an optional unit of UNITS, and the number of decimals
    <temperature@2 1>     the same quantity in house 2
    <temperature#2 1>     a second sensor in the same air: either is a correct answer
    <noise*40+300 0>      a scale and an offset, for columns that have no role
"""

import csv
import gzip
import io
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.reader.quantities import WINDOW_DAYS, Climate

MIN_INTERVAL = pd.Timedelta("1min")  # Faster loggers are rendered at this interval.
UNITS = {  # Scale and offset from the standard unit.
    "": (1, 0),
    "F": (1.8, 32),
    "K": (1, 273.15),
    "tenths": (10, 0),
    "fraction": (0.01, 0),
    "km/h": (3.6, 0),
    "mph": (2.23694, 0),
    "knots": (1.94384, 0),
    "kW": (0.001, 0),
    "inHg": (0.02953, 0),
}
ENERGY_UNITS = {"J/cm2": 1e-4, "kJ/m2": 1e-3, "MJ/m2": 1e-6}  # Per sampling interval, from J/m².
_PLACEHOLDER = re.compile(r"<(%[^<>]*|[a-z][^<>]* \d)>")
_QUANTITY = re.compile(
    r"(?P<name>\w+)(@(?P<house>\d+))?(#(?P<sensor>\d+))?(\*(?P<scale>[\d.]+))?(?P<offset>[+-][\d.]+)?"
    r"( (?P<unit>\S+))? (?P<decimals>\d)"
)


@dataclass(frozen=True, kw_only=True)
class ExportLayout:
    """The facts about a file's form. The placeholders of `rows` state each column's quantity and unit."""

    rows: list[str]  # The templates of the lines written for each time.
    head: list[str] = field(default_factory=list)
    foot: list[str] = field(default_factory=list)
    source: str = ""
    evidence: str = ""
    file: str = "export.csv"  # The suffixes .gz, .zip, .xlsx and .parquet select a container.
    interval: str = "10min"
    jitter_seconds: int = 0
    midnight_as_24: bool = False  # Whether midnight is hour 24 of the previous day.
    decimal: str = "."
    trim_zeros: bool = False
    encoding: str = "utf-8"
    newline: str = "\n"
    row_suffix: str = ""  # Appended to every row but the last, as JSON's comma is.
    order: str = "ascending"  # Or "descending", or "series" for all rows of one template before the next.
    first_row_suffix: str = ""
    mean_temperature: float | None = None
    houses: list[str] = field(default_factory=list)  # The names of several houses, in the order of their numbers.
    questions: list[str] = field(default_factory=list)  # The options that the file leaves undetermined.
    answers: dict[str, str] = field(default_factory=dict)  # Option values that the file's owner would pass.


@dataclass(frozen=True)
class Column:
    """The values written for one placeholder, converted back to the standard unit."""

    quantity: str
    house: int
    values: pd.Series
    unit: str


@dataclass(frozen=True)
class RenderedExport:
    path: Path
    layout: ExportLayout
    columns: list[Column]
    is_real: bool


def render_export(layout: ExportLayout, directory: Path, rng: np.random.Generator) -> RenderedExport:
    """Write `layout` into `directory`, with readings and a start date drawn from `rng`."""
    times = _sample_times(layout, rng)
    templates = [_PLACEHOLDER.split(row) for row in layout.rows]
    placeholders = list(dict.fromkeys(part for template in templates for part in template[1::2]))
    if not re.search(r"%(-?S|[sQJ])", layout.rows[0]):
        times = times.floor("min")
    climate = Climate(times, set(re.findall(r"\w+", " ".join(placeholders))), rng, layout.mean_temperature)
    cells = {}
    columns = []
    for placeholder in placeholders:
        if placeholder.startswith("%"):
            cells[placeholder] = _format_times(times, placeholder, layout.midnight_as_24)
        else:
            cells[placeholder], column = _format_quantity(placeholder, climate, times, layout)
            columns.append(column)
    lines = np.empty((len(times), len(templates)), dtype=object)
    for index, template in enumerate(templates):
        parts = [cells[part] if position % 2 else [part] * len(times) for position, part in enumerate(template)]
        lines[:, index] = list(map("".join, zip(*parts, strict=True)))
    lines[0, 0] += layout.first_row_suffix
    body = {"ascending": lines, "descending": lines[::-1], "series": lines.T}[layout.order].ravel()
    text = layout.newline.join([*layout.head, (layout.row_suffix + layout.newline).join(body), *layout.foot, ""])
    directory.mkdir(parents=True, exist_ok=True)
    _write_container(directory / layout.file, text, layout.encoding)
    return RenderedExport(directory / layout.file, layout, columns, climate.is_real)


def find_header(layout: ExportLayout, quantity: str) -> str | None:
    """Return the header above the first column of `quantity`, if one line of `layout.head` has a cell per column."""
    for separator in ";\t|,":
        cells = next(csv.reader(layout.rows[0].splitlines(), delimiter=separator))
        indices = [index for index, cell in enumerate(cells) if re.search(rf"<{quantity}[ @#]", cell)]
        for headers in csv.reader(layout.head, delimiter=separator):
            if indices and len(cells) > 1 and len(headers) >= len(cells):
                return headers[indices[0]].strip()
    return None


def _sample_times(layout: ExportLayout, rng: np.random.Generator) -> pd.DatetimeIndex:
    interval = max(pd.Timedelta(layout.interval), MIN_INTERVAL)
    start = pd.Timestamp("2021-01-01") + pd.Timedelta(days=int(rng.integers(4 * 365)), hours=int(rng.integers(16)))
    times = pd.date_range(start, start.normalize() + pd.Timedelta(days=WINDOW_DAYS - 0.3), freq=interval)
    return times.as_unit("ns") + pd.to_timedelta(
        rng.integers(1000 * layout.jitter_seconds + 1, size=len(times)), unit="ms"
    )


def _format_times(times: pd.DatetimeIndex, pattern: str, midnight_as_24: bool) -> list[str]:
    milliseconds = times.as_unit("ms").asi8
    is_hour_24 = (times == times.normalize()) & midnight_as_24
    hours = times.hour + 24 * is_hour_24
    times = times - pd.to_timedelta(is_hour_24.astype(int), unit="D")
    extensions: dict[str, Iterable[object]] = {
        "%s": milliseconds // 1000,
        "%Q": milliseconds,
        "%J": (milliseconds / 86_400_000 + 25_569).round(6),
        "%K": hours * 100 + times.minute,
        "%H": [f"{hour:02d}" for hour in hours],
        "%-H": hours,
        "%3f": [f"{value % 1000:03d}" for value in milliseconds],
    }
    parts = [
        list(map(str, extensions[part])) if index % 2 else times.strftime(part).tolist()
        for index, part in enumerate(re.split(r"(%[sQJK]|%3f|%-?H)", pattern))
        if part
    ]
    return list(map("".join, zip(*parts, strict=True)))


def _format_quantity(
    placeholder: str, climate: Climate, times: pd.DatetimeIndex, layout: ExportLayout
) -> tuple[list[str], Column]:
    if not (match := _QUANTITY.fullmatch(placeholder)):
        raise ValueError(f"Placeholder <{placeholder}> should be a quantity, an optional unit and a decimal count.")
    house = int(match["house"] or 1)
    unit = match["unit"] or ""
    decimals = int(match["decimals"])
    values = climate.get_series(match["name"], house, int(match["sensor"] or 1))
    values = values * float(match["scale"] or 1) + float(match["offset"] or 0)
    scale, offset = (ENERGY_UNITS[unit] * climate.step_seconds, 0) if unit in ENERGY_UNITS else UNITS[unit]
    written = (values * scale + offset).round(decimals) + 0.0  # Adding zero removes the sign of -0.0.
    cells = [f"{value:.{decimals}f}" for value in written]
    if layout.trim_zeros and decimals:
        cells = [cell.rstrip("0").rstrip(".") for cell in cells]
    column = Column(match["name"], house, pd.Series((written - offset) / scale, times), unit)
    return [cell.replace(".", layout.decimal) for cell in cells], column


def _write_container(path: Path, text: str, encoding: str) -> None:
    match path.suffix:
        case ".gz":
            path.write_bytes(gzip.compress(text.encode(encoding)))
        case ".zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(f"{path.stem}.csv", text.encode(encoding))
        case ".xlsx":
            pd.read_csv(io.StringIO(text), parse_dates=[0]).to_excel(path, index=False)
        case ".parquet":
            pd.read_csv(io.StringIO(text), parse_dates=[0]).to_parquet(path, index=False)
        case _:
            path.write_bytes(text.encode(encoding))
