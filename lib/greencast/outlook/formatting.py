"""Formats numbers and times for the report."""

import re
from datetime import datetime
from math import isnan
from typing import NamedTuple

import pandas as pd

from greencast.psychrometrics import Values

_UNQUOTED_TIMESTAMP = re.compile(r"""(?<![\w'"/.-])(\d{4}-\d\d-\d\d[ T]\d\d:\d\d):\d\d(?:\.\d+)?(?:[+-]\d\d:\d\d)?""")


class Units(NamedTuple):
    """The display units. Every method takes values of `target` in °C or %."""

    fahrenheit: bool

    def get_symbol(self, target: str = "temperature") -> str:
        return "%" if target == "humidity" else "°F" if self.fahrenheit else "°C"

    def convert_value(self, value: Values, target: str = "temperature") -> Values:
        return 32 + 1.8 * value if self.get_symbol(target) == "°F" else value

    def format_number(self, value: float, target: str = "temperature") -> str:
        return "–" if isnan(value) else f"{self.convert_value(value, target):z.{0 if target == 'humidity' else 1}f}"

    def format_value(self, value: float, target: str = "temperature") -> str:
        return f"{self.format_number(value, target)}{'' if target == 'humidity' else ' '}{self.get_symbol(target)}"

    def format_threshold(self, value: float, target: str = "temperature") -> str:
        return self.format_value(value, target).replace(".0 ", " ")

    def format_difference(self, difference: float, target: str = "temperature", sign: str = "") -> str:
        converted = self.convert_value(difference, target) - self.convert_value(0, target)
        return f"{converted:{sign}z.1f} {'points' if target == 'humidity' else self.get_symbol(target)}"


def format_time(time: datetime) -> str:
    return f"{time:%a %H:%M}"


def format_date(time: pd.Timestamp | str) -> str:
    time = pd.Timestamp(time)
    return f"{time.day} {time:%B %Y}"


def format_datetime(time: pd.Timestamp) -> str:
    return f"{time:%a} {time.day} {time:%b %Y, %H:%M}"


def format_timestamps(message: str) -> str:
    """Respell the ISO 8601 timestamps in an error `message` for a grower. Quoted ones are a file's cells, and stay."""

    def format_match(match: re.Match[str]) -> str:
        time = pd.to_datetime(match[1], errors="coerce")
        return match[0] if pd.isna(time) else format_datetime(time)

    return _UNQUOTED_TIMESTAMP.sub(format_match, message)


def format_duration(duration: pd.Timedelta) -> str:
    if (hours := abs(duration) / pd.Timedelta(hours=1)) < 1.5:
        return f"{60 * hours:.0f} minutes"
    return f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:,.0f} days"


def format_percent(value: float) -> str:
    return "–" if isnan(value) else "<1%" if value < 0.01 else ">99%" if value > 0.99 else f"{value:.0%}"
