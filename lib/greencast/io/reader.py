"""Reading of one greenhouse's exports into a cleaned table."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.io import containers, delimited, open_meteo_csv, time_columns, timestamps, units
from greencast.io.columns import find_measuring_headers
from greencast.io.inspection import Inspection
from greencast.io.joining import SheetData, join_parts
from greencast.io.layout import Layout, Rows, detect_layout, is_outdoors, is_weather
from greencast.io.options import ReadOptions, find_matching_names, format_names, resolve_name, sanitize_label
from greencast.preprocessing import cleaning

type SingleSource = str | os.PathLike[str] | pd.DataFrame
type Source = SingleSource | Sequence[SingleSource]
_MISSING_COLUMN_MESSAGES = {
    "house": "No header says which column is the air temperature inside; the columns with numbers are",
    "weather": "No column is an outside temperature, humidity, radiation, wind or cloud cover:",
    "setpoints": "No column says heating or ventilation:",
}


@suppress_traceback
def read(source: Source, **options: str | None) -> pd.DataFrame:
    """Read a logger export into a cleaned table: a time index, `temperature` in °C, `humidity` in %, other sensors.

    `source` is a path, a DataFrame, or a list of them from one greenhouse. The options are `time`, `temperature`,
    `humidity`, `unit`, `date_order`, `timezone`, `sensor` and `encoding`. An ambiguity raises an InputError that
    names the option which resolves it.
    """
    return inspect(source, **options).table


@suppress_traceback
def read_weather(source: Source, **options: str | None) -> pd.DataFrame:
    """Read outside weather, such as a forecast, with `read`'s options. "Temperature" is the outside temperature."""
    return _inspect(source, ReadOptions.from_mapping(options), "weather").table


@suppress_traceback
def read_setpoints(source: Source, **options: str | None) -> pd.DataFrame:
    """Read `heating_setpoint` and `ventilation_setpoint`, in °C, with `read`'s options."""
    return _inspect(source, ReadOptions.from_mapping(options), "setpoints").table


@suppress_traceback
def inspect(source: Source, **options: str | None) -> Inspection:
    """Read as `read` does, and report the columns, unit and time zone detected and the readings removed."""
    return _inspect(source, ReadOptions.from_mapping(options), "house")


def _inspect(source: Source, options: ReadOptions, kind: str) -> Inspection:
    return assemble_inspection(open_layouts(source, options), options, kind)


def open_layouts(source: Source, options: ReadOptions) -> list[Layout]:
    """Return the layout of every sheet that has timestamps. A workbook's other sheets are skipped with a note."""
    if not (sources := list(source) if isinstance(source, list | tuple) else [source]):
        raise InputError("No file was given.")
    layouts: list[Layout] = []
    for single_source in sources:
        failures = []
        for sheet in (sheets := _load_sheets(single_source, options)):
            try:
                layouts.append(detect_layout(sheet, options))
            except InputError as error:
                failures.append((sheet, error))
        for sheet, failure in failures:
            has_times = not isinstance(failure, time_columns.NoTimesError)  # Ambiguous dates must not be skipped.
            if len(failures) == len(sheets) or (has_times and find_measuring_headers(list(sheet.rows), "temperature")):
                raise _add_sheet_context(sheet, failure)
            layouts[-1].notes.append(f"{sheet.name} was left out: it has no times.")
    return layouts


def _load_sheets(source: object, options: ReadOptions) -> list[delimited.Sheet]:
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "temperature")
    if isinstance(source, pd.DataFrame):
        return [containers.build_sheet("The DataFrame", source)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path, a DataFrame or a list of them; got {type(source).__name__}.")
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return containers.read_sheets(Path(source).expanduser(), options.encoding)


def _add_sheet_context(sheet: delimited.Sheet, error: InputError) -> InputError:
    hint = t" Its encoding is not known, and was taken as {sheet.guessed_encoding}: if these names look wrong, pass "
    hint += t"{Parameter('encoding', 'gbk')}, {Parameter('encoding', 'cp949')} or another."
    return InputError(t"{sheet.name}: {error}{hint if sheet.guessed_encoding else ''}")


def assemble_inspection(
    layouts: list[Layout], options: ReadOptions, kind: str = "house", extra_headers: Sequence[str] = ()
) -> Inspection:
    """Join `layouts` on time into one cleaned table. `kind` is "house", "weather" or "setpoints".

    `extra_headers` are included unconverted, under capitalised names, which no standard name can collide with.
    """
    extras: dict[str, str] = {}
    for header in dict.fromkeys(extra_headers):
        extras[sanitize_label(header, extras)] = header
    notes = [note for layout in layouts for note in layout.notes]
    worksheets = [layout for layout in layouts if layout.sheet.name.endswith("]")]
    selected = [sheet for sheet in worksheets if options.sensor and find_matching_names(options.sensor, [sheet.title])]
    if selected:
        excluded = [layout for layout in worksheets if layout not in selected and layout.temperature_headers]
        layouts = [layout for layout in layouts if layout not in excluded]
        options = replace(options, sensor=None)
    parts = []
    for layout in layouts:
        if is_outside := kind == "house" and is_weather(layout, layouts):
            notes.append(f"{layout.sheet.name} was read as the weather outside.")
        sheet_options = _resolve_sheet_options(options, layout, layouts)
        try:
            parts.append(_read_part(layout, sheet_options, "weather" if is_outside else kind, notes, extras))
        except InputError as error:
            raise _add_sheet_context(layout.sheet, error) from None
    primary = [part for part in parts if "temperature" in part.table or (kind != "house" and len(part.table.columns))]
    available = (header for layout in layouts for header in layout.headers)
    if not primary:
        hint = t" {layouts[0].columns.format_suggestion()}" if kind == "house" else t""
        message = t"{_MISSING_COLUMN_MESSAGES[kind]} {format_names(available) or 'none'}.{hint}"
        raise _add_sheet_context(layouts[0].sheet, InputError(message))
    notes += [f"{part.name} was left out: none of its columns is of use." for part in parts if part.table.columns.empty]
    parts = primary + [part for part in parts if id(part) not in map(id, primary) and len(part.table.columns)]
    if options.sensor and not any(part.sensor for part in parts):
        names = format_names(available)
        raise InputError(t"{Parameter('sensor', options.sensor)} matches no sensor or column: {names}.")
    if kind == "house" and not any(part.table["temperature"].count() for part in primary):
        hint = t"Check the sensor, or pass {Parameter('temperature', 'COLUMN')}."
        raise InputError(t"Column {primary[0].headers['temperature']!r} has no readings. {hint}")
    zone = time_columns.parse_timezone_name(options.timezone) if options.timezone else None
    raw, zone_description, offset = join_parts(parts, zone, notes)
    unit = primary[-1].unit
    shift, scale = units.TO_CELSIUS[unit]
    faults = cleaning.detect_faults(raw, zero=round(-shift * scale, 6))
    table = cleaning.mask_faults(raw, faults)
    headers = {name: header for part in parts[::-1] for name, header in part.headers.items()} | primary[-1].headers
    headers = {name: headers[name] for name in ["time", *raw]}
    if kind == "house" and table["temperature"].isna().all():
        hint = t"Check {Parameter('temperature')} and {Parameter('unit')}."
        raise InputError(t"Column {headers['temperature']!r} holds no possible temperature in °{unit}. {hint}")
    if len(primary) > 1 and kind == "house":
        units.check_constant_unit(table["temperature"], headers["temperature"])
    table = table.dropna(axis="columns", how="all").dropna(how="all")
    ignored = list(dict.fromkeys(header for part in parts for header in part.ignored))
    sensor = selected[0].title if selected else primary[-1].sensor
    name = sensor or next(layout.title for layout in layouts if layout.sheet.name == primary[0].name) or "Greenhouse"
    table.attrs = {"source": [sensor, headers["temperature"]]} if kind == "house" else {}
    table.attrs["max_celsius"] = {key: math.ceil(table[key].max()) for key in units.CELSIUS_COLUMNS if key in table}
    if any(name[0].isupper() for name in table):
        table.attrs |= {"headers": headers, "unit": unit}
    notes = list(dict.fromkeys(notes))
    reasons = {header: reason for part in parts for header, reason in part.reasons.items()}
    return Inspection(table, raw, faults, headers, unit, zone_description, ignored, notes, name, offset, reasons)


def _resolve_sheet_options(options: ReadOptions, layout: Layout, layouts: list[Layout]) -> ReadOptions:
    """Set `temperature` or `humidity` to "none" if only other sheets have the requested column."""
    for name in ["temperature", "humidity"] if len(layouts) > 1 else []:
        matches = [other for other in layouts if find_matching_names(getattr(options, name) or "?", other.headers)]
        if getattr(options, name) and matches and layout not in matches:
            options = replace(options, **{name: "none"})
    return options


def _read_part(layout: Layout, options: ReadOptions, kind: str, notes: list[str], extras: dict[str, str]) -> SheetData:
    sensor_header, sensors = layout.sensors
    sensor = ""
    rows: Rows = slice(None)
    outside = list(filter(is_outdoors, sensors))
    if sensors:
        inside = [name for name in sensors if name not in outside]
        if options.sensor is None and len(inside) != 1:
            raise InputError(
                t"Column {sensor_header!r} lists {len(sensors)} sensors: {format_names(sorted(sensors))}. "
                t"Choose one, as in {Parameter('sensor', min(inside or sensors))}."
            )
        rows = sensors[sensor := resolve_name(options.sensor or inside[0], sensors, "sensor")]
        notes.append(f"Only the rows with {sensor_header} = {sensor} were read as this house's.")
    headers = layout.columns.assign_columns(replace(options, sensor=None) if sensor else options, kind, notes)
    if options.sensor and not sensor and find_matching_names(options.sensor, [*headers.values(), *layout.tags]):
        sensor = options.sensor
    headers |= {name: header for name, header in extras.items() if header in layout.headers}
    reasons = layout.columns.describe_roles(headers)
    table, unit = _load_columns(layout, headers, rows, options, notes)
    if kind == "house" and outside and outside[0] != sensor:
        weather = layout.columns.assign_columns(options, "weather", notes)
        weather = {name: header for name, header in weather.items() if name.startswith("outside") and name not in table}
        table = pd.concat([table, _load_columns(layout, weather, sensors[outside[0]], options, notes)[0]])
        headers |= {name: f"{header} of {outside[0]}" for name, header in weather.items()}
    header_offset = timestamps.parse_offset(" ".join(layout.time_headers)) if table.index.tz is None else None
    if zones := open_meteo_csv.parse_timezone(layout.sheet.preamble):
        table = table if table.index.tz else table.tz_localize(zones[0])
        table = open_meteo_csv.shift_to_step_start(table, headers).tz_convert(zones[1])
    used = {sensor_header, *headers.values()}
    ignored = [header for header in layout.headers if header not in used]
    headers = {"time": " + ".join(layout.time_headers), **headers}
    return SheetData(layout.sheet.name, table, headers, unit, header_offset, ignored, sensor, reasons)


def _load_columns(
    layout: Layout, headers: dict[str, str], rows: Rows, options: ReadOptions, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    if not headers:
        return pd.DataFrame(index=layout.times[:0]), "C"
    table = layout.build_table(list(headers.values()), rows).set_axis(list(headers), axis="columns")
    for name in (name for name in ["temperature", "humidity"] if name in headers):
        if (cells := layout.cells[headers[name]]).dtype.kind in "fiu":
            continue
        cells = cells.iloc[rows].dropna()
        invalid = cells[delimited.parse_numbers(cells, layout.sheet.decimal).isna()].astype(str)
        if len(dates := invalid[invalid.str.fullmatch(delimited.SPREADSHEET_DATE)]) > 0.01 * len(cells):
            raise InputError(
                f"In column {headers[name]!r}, a spreadsheet has turned {len(dates)} numbers into dates, such as "
                f"{dates.iloc[0]!r} at {dates.index[0]}. Export the file again without opening it."
            )
        if len(invalid):
            examples = format_names(invalid.str[:30].unique(), 3)
            notes.append(f"{len(invalid)} {name} cells hold no number and count as missing: {examples}.")
    labels = {name: layout.columns.profiles[header].label for name, header in headers.items()}
    return units.convert_units(table, labels, " ".join([layout.sheet.preamble, *layout.tags]), options.unit, notes)
