"""Conversion of any accepted input to a cleaned table, with a fast path for DataFrames in standard form."""

from collections.abc import Callable, Mapping
from datetime import tzinfo
from typing import TypeGuard

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io import units
from greencast.io.columns import SETPOINTS, classify_header
from greencast.io.inspection import Inspection
from greencast.io.reader import Source, read, read_setpoints, read_weather
from greencast.preprocessing import cleaning
from greencast.schema import list_variables

type History = Source | Inspection


def to_table(history: History, memory: pd.Timedelta | None = None, before: pd.Timestamp | None = None) -> pd.DataFrame:
    """Return `history` as `read` would, starting `memory` earlier than the time `before` (by default, its end)."""

    def trim_start(table: pd.DataFrame) -> pd.DataFrame:
        if before is not None and (before.tz is None) != (table.index.tz is None):
            raise InputError("The origins should be on the table's clock: both with a zone, or both without.")
        return table if memory is None else table.iloc[table.index.searchsorted((before or table.index[-1]) - memory) :]

    if isinstance(history, Inspection):
        return trim_start(history.table)
    if not _is_standard_table(history, "temperature"):
        return trim_start(read(history))
    check_celsius(history)
    if (table := trim_start(history)).empty:
        raise InputError(f"The history ends at {history.index[-1]}, long before the origins.")
    units.check_constant_unit(table["temperature"], "temperature")
    cleaned = cleaning.clean_table(table)
    cleaned.attrs = history.attrs
    # `read` drops empty rows, so that the table ends with a reading.
    return trim_start(read(history, unit="C")) if np.isnan(cleaned.to_numpy()[-1]).all() else cleaned


def to_weather_table(source: Source | None, **options: str | None) -> pd.DataFrame | None:
    names = ("outside_temperature", "outside_humidity", "radiation", "wind_speed")
    table = _load_table(source, read_weather, *names, **options)
    if table is not None and not set(table) & set(list_variables("weather")):
        expected = "temperature, humidity, radiation, wind or cloud"
        raise InputError(f"The weather has only {', '.join(table)}. It takes {expected}.")
    return table


def to_setpoint_table(source: Source | None, **options: str | None) -> pd.DataFrame | None:
    return _load_table(source, read_setpoints, *SETPOINTS, **options)


def load_covariates(
    inspection: Inspection, weather: Source | None, setpoints: Source | None, options: Mapping[str, str | None]
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Read `weather` and `setpoints` with the logger file's `timezone`, `date_order` and, as a default, `unit`."""
    shared = {name: options.get(name) for name in ["timezone", "date_order", "unit"]}
    tables = []
    for name, source, reader in [("weather", weather, to_weather_table), ("setpoints", setpoints, to_setpoint_table)]:
        if (unit := inspection.unit) != "C" and not shared["unit"] and source is not None:
            variants = [reader(source, **shared | {"unit": candidate}) for candidate in ("C", unit)]
            if not pd.DataFrame(variants[0]).equals(variants[1]):
                raise InputError(
                    t"The logger file is in °{unit}, and the {name} file states no unit. Put °C or °{unit} in its "
                    t"header, or pass {Parameter('unit', unit)} if both files use it."
                )
        table = reader(source, **shared)
        tables.append(None if table is None else convert_to_logger_timezone(inspection, table))
    return tables[0], tables[1]


def convert_to_logger_timezone(inspection: Inspection, table: pd.DataFrame) -> pd.DataFrame:
    """Convert a timezone-aware `table` to the logger's time zone, if that is known."""
    if table.index.tz is None:
        return table
    if inspection.table.index.tz:
        return table.tz_convert(inspection.table.index.tz)
    # A named zone in the weather table is assumed to be the logger's.
    zone: tzinfo | None = inspection.offset or (table.index.tz if "/" in str(table.index.tz) else None)
    return table if zone is None else table.tz_convert(zone).tz_localize(None).sort_index(kind="stable")


def _load_table(
    source: Source | None, reader: Callable[..., pd.DataFrame], *columns: str, **options: str | None
) -> pd.DataFrame | None:
    if not _is_standard_table(source, *columns):
        return None if source is None else reader(source, **options)
    check_celsius(source)
    cleaned = cleaning.clean_table(source)
    cleaned.attrs = source.attrs
    return cleaned


def _is_standard_table(source: object, *columns: str) -> TypeGuard[pd.DataFrame]:
    """Return whether `source` has one of `columns` and nothing that `read` would sort, rename or parse."""
    return (
        isinstance(source, pd.DataFrame)
        and isinstance(source.index, pd.DatetimeIndex)
        and source.index.is_monotonic_increasing
        and source.index.is_unique
        and source.columns.is_unique
        and not source.empty
        and any(name in source for name in columns)
        and all(isinstance(name, str) for name in source)
        and all(name in source.attrs.get("headers", ()) or (classify_header(name) or "") in name for name in source)
        and all(dtype.kind in "fiu" for dtype in source.dtypes)
        and not any(units.is_fractional(source[name]) for name in ["humidity", "outside_humidity"] if name in source)
    )


def check_celsius(table: pd.DataFrame) -> None:
    """Raise InputError if the temperatures resemble °F or K, unless `attrs["max_celsius"]` declares them as °C."""
    name = next((name for name in units.CELSIUS_COLUMNS if name in table), None)
    if name and (table[name] > table.attrs.get("max_celsius", {}).get(name, -np.inf)).any():
        units.check_plausible(table[name], name, None)
