"""Conversion of declared or inferred units to °C, %, W/m² and m/s."""

import re
import unicodedata

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io.keywords import SECTIONS, has_keyword, parse_unit
from greencast.preprocessing.cleaning import infer_sampling_interval, to_epoch_seconds

TO_CELSIUS = {"C": (0.0, 1.0), "F": (32.0, 1 / 1.8), "K": (273.15, 1.0)}  # Subtract, then multiply.
CELSIUS_COLUMNS = ("temperature", "outside_temperature", "heating_setpoint", "ventilation_setpoint")
MAX_GLITCH_READINGS = 6  # A shorter run between two jumps is left to the cleaning.
_WRAPPED_ZEROS = [(-3276.8, -1), (3276.8, -1), (6553.6, 1)]  # With the sign of the distance from each.
_TENTHS = re.compile(r"(?i)(?:[(\[]|\bin )(?:0[.,]1|1/10|tenths of) ?(?:°|deg|grad|%|m/s|mm|C\b)")
_PER_AREA = r"[ /_.·]*(?:per )?"
# A units library would add a third to a forecast's run time, and would not recognise loggers' spellings.
FACTORS = SECTIONS["factors"]
JOULES = {rf"{unit}{_PER_AREA}{area}\^?-?2": size * (1e4 if area == "cm" else 1)  # Per m², over one step.
          for unit, size in {"j": 1, "kj": 1e3, "mj": 1e6, "wh": 3600, "kwh": 3.6e6}.items()
          for area in ("m", "cm")}  # fmt: skip


def append_cell_unit(header: str, cells: pd.Series) -> str:
    """Return `header` with the unit that follows the numbers in `cells`, if there is exactly one."""
    texts = [cell for cell in cells.tolist()[:50] if isinstance(cell, str) and cell.lstrip("-")[:1].isdigit()]
    units = {re.sub(r"^[-+\d\s.,]+", "", text) for text in texts} - {""}
    return f"{header} ({units.pop()})" if len(units) == 1 else header


def convert_units(
    table: pd.DataFrame, labels: dict[str, str], metadata: str, requested_unit: str | None, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    """Return `table` in standard units, and its source temperature unit. `labels` are headers with their units."""
    names = [name for name in table if name[0].islower()]
    thermal = [name for name in names if name.endswith(("temperature", "setpoint")) or name.startswith("pipe")]
    main = next((name for name in thermal if not name.startswith("pipe")), None)
    header_units = {name: parse_unit(labels[name]) for name in thermal}
    declared_unit = (header_units[main] if main else None) or parse_unit(metadata, strict=True)
    if not declared_unit and len(other_units := set(header_units.values()) - {None}) == 1:
        declared_unit = other_units.pop()
    unit = (requested_unit or declared_unit if main == "temperature" else declared_unit or requested_unit) or "C"
    columns = dict(table.items())
    for name in (name for name in names if _TENTHS.search(labels[name])):
        columns[name] = columns[name] / 10
        notes.append(f"Column {labels[name]!r} is in tenths, and was divided by 10.")
    for name in thermal:
        columns[name] = _repair_sign_bit(columns[name], labels[name], notes)
        if name == main:
            check_constant_unit(columns[name], labels[name])
        columns[name] = convert_to_celsius(columns[name], unit if name == main else header_units[name] or unit)
    if main and not requested_unit:
        check_plausible(columns[main], labels[main], declared_unit)
        if not declared_unit:
            notes.append(f"Column {labels[main]!r} states no unit and was taken as °C.")
    for name in table.columns.intersection(["humidity", "outside_humidity", "cloud_cover"]):
        if not (name == "cloud_cover" and "%" in labels[name]) and is_fractional(columns[name]):
            columns[name] = (100 * columns[name]).round(6)
            notes.append(f"Column {labels[name]!r} holds fractions, which were turned into percent.")
    for name in table.columns.intersection(list(FACTORS)):
        label = re.sub("(?i)m/s or mph", "mph" if unit == "F" else "m/s", labels[name])  # Priva follows its °C or °F.
        columns[name] = _scale_weather(columns[name], name, label, notes)
    if "wind_speed" in columns and declared_unit == "F" and not has_keyword(labels["wind_speed"], "speed_unit"):
        del columns["wind_speed"]
        notes.append(f"Column {labels['wind_speed']!r} was left out: beside °F, its header must say m/s or mph.")
    return pd.DataFrame(columns, copy=False), unit


def convert_to_celsius(values: pd.Series, unit: str) -> pd.Series:
    shift, scale = TO_CELSIUS[unit]
    return ((values - shift) * scale).round(6) if shift else values


def is_cumulative(values: np.ndarray) -> bool:
    """Return whether `values`, in time order, mostly rise and are sometimes reset, as a daily sum is."""
    return bool(0 < np.sum((steps := np.diff(values)) < 0) < 0.3 * np.sum(steps > 0))


def is_fractional(humidity: pd.Series) -> bool:
    sample = humidity.to_numpy(float)[:: max(len(humidity) // 2000, 1)]
    return bool(len(sample := sample[sample > 0]) and np.mean(sample <= 1.05) >= 0.9)


def check_plausible(celsius: pd.Series, header: str, unit: str | None) -> None:
    """Raise InputError if the 5th, 50th and 90th percentiles are too high for °C; sooner if `unit` is undeclared."""
    sample = celsius.to_numpy(float)[:: max(len(celsius) // 2000, 1)]
    if not len(sample := np.sort(sample[(sample > -90) & (sample < 400) & (sample != 0)])):
        return
    low, median, high = sample[(len(sample) * np.array([0.05, 0.5, 0.9])).astype(int)]
    if median > 38 or high > 55 or (not unit and (median > 34 or (low > 27 and high > 38))):
        hint = " If it is in tenths of a degree, write (0.1 °C) in its header." * bool(median > 130)
        raise InputError(
            t"Column {header!r} {f'is marked °{unit}' if unit else 'states no unit'}, and a typical {median:.1f} °C "
            t"(from {low:.1f} to {high:.1f}) is unusual for a greenhouse. Pass {Parameter('unit', 'F')}, "
            t"{Parameter('unit', 'K')} or {Parameter('unit', 'C')}.{hint}"
        )


def check_constant_unit(temperature: pd.Series, header: str) -> None:
    """Raise InputError if `temperature` switches between °C and °F."""
    values = temperature.to_numpy()
    rows = np.flatnonzero((values > -40) & (values < 160) & (values != 0))
    values = values[rows]
    hours = to_epoch_seconds(temperature.index)[rows] / 3600
    bounds = np.r_[0, np.flatnonzero(np.abs(np.diff(values)) > 15) + 1, len(values)]
    for previous, jump, following in list(zip(bounds, bounds[1:], bounds[2:], strict=False))[:500]:
        if min(jump - previous, following - jump) <= MAX_GLITCH_READINGS or np.ptp(hours[jump:following]) < 0.5:
            continue
        start = max(jump - 2000, 0)
        before = values[start:jump][np.abs(hours[start:jump] - hours[jump - 1]) < 24]
        after = values[jump : jump + 2000][np.abs(hours[jump : jump + 2000] - hours[jump]) < 24]
        celsius, fahrenheit = (before, after) if values[jump] > values[jump - 1] else (after, before)
        is_gap = abs(hours[jump] - hours[jump - 1]) > 2  # Across a gap, daily medians are compared.
        lower, upper = map(np.median, (celsius, fahrenheit)) if is_gap else sorted(values[jump - 1 : jump + 1])
        is_sustained = np.quantile(fahrenheit, 0.1) > 1.8 * celsius.min() + 22
        if is_sustained and np.median(celsius) < upper - 10 and abs(upper - 32 - 1.8 * lower) < 9:
            raise InputError(
                f"Column {header!r} seems to change between °C and °F at {temperature.index[rows[jump]]}, from "
                f"{values[jump - 1]:g} to {values[jump]:g}. Convert one part, or split the file there and state each "
                "part's unit in its header."
            )


def _repair_sign_bit(values: pd.Series, header: str, notes: list[str]) -> pd.Series:
    """Restore negative temperatures whose sign bit a driver misread, as in −3275 for −1.8."""
    for wrapped, sign in _WRAPPED_ZEROS if (np.abs(values.to_numpy()) > 3000).any() else []:
        restored = (sign * (values - wrapped)).round(1)
        if (count := (is_wrapped := restored.between(-40, 0)).sum()) >= 3 and values[is_wrapped].nunique() > 2:
            values = values.mask(is_wrapped, restored)
            note = f"Column {header!r} wrote {count} readings below zero as about {wrapped:.0f}. They were restored."
            notes.append(note)
    return values


def _scale_weather(values: pd.Series, name: str, label: str, notes: list[str]) -> pd.Series:
    text = unicodedata.normalize("NFKC", label).lower().replace("−", "-")
    for unit, factor in (FACTORS[name] | (JOULES if name == "radiation" else {})).items():
        if match := re.search(rf"(?:(?<![a-z])|(?<=speed))(?:{unit})(?![a-z])", text):
            if unit in JOULES:
                ordered = values.dropna().groupby(level=0).last()
                is_hourly = re.match(rf"{_PER_AREA}h(ou)?r?\b", text[match.end() :])
                factor /= 3600 if is_hourly else infer_sampling_interval(ordered.index).total_seconds()
                if is_cumulative(ordered.to_numpy()) or factor * ordered.quantile(0.95) > 1500:
                    values = (-ordered.diff(-1)).clip(lower=0).reindex(values.index)
            notes.append(f"Column {label!r} was converted from {match[0]}.")
            return (values * factor).round(6)
    return values
