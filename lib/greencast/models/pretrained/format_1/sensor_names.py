"""The names that format 1 gave to several sensors of one kind: `screen`, `screen_2` and so on, in header order."""

import re

import pandas as pd

from greencast.io.columns import classify_header
from greencast.io.keywords import INPUTS, has_keyword, normalize_header, parse_unit
from greencast.io.units import convert_to_celsius

# A header of this form was its own column name.
_STANDARD_NAME = re.compile(rf"({'|'.join(INPUTS)}|energy_screen|blackout_screen)(_(\d|lee|wind|low|grow))?")


def rename_sensors(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with format 1's names for the sensors that keep their headers, and with every pipe in °C."""
    headers = {name: table.attrs.get("headers", {}).get(name, name) for name in table if isinstance(name, str)}
    columns: dict[str, pd.Series] = {}
    for role in INPUTS:
        names = [name for name in headers if classify_header(name) == role and has_keyword(headers[name], role)]
        if not any(name[0].isupper() for name in names):
            continue
        for number, name in enumerate(sorted(names, key=lambda name: normalize_header(headers[name])), start=1):
            values = table[name]
            if role == "pipe" and name[0].isupper():
                values = convert_to_celsius(values, parse_unit(headers[name]) or table.attrs.get("unit", "C"))
            old_name = normalize_header(headers[name]).replace(" ", "_").replace("co_2", "co2")
            if not _STANDARD_NAME.fullmatch(old_name):
                old_name = role if number == 1 else f"{role}_{number}"
            columns[f"{old_name}_{number}" if old_name in columns else old_name] = values
    return table.assign(**columns)
