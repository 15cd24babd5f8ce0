"""Open-Meteo's JSON and CSV responses, whose naive timestamps share one UTC offset from the metadata."""

import re
from datetime import timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd

from greencast.errors import InputError
from greencast.preprocessing.cleaning import infer_sampling_interval

_FIELDS = "utc_offset_seconds timezone timezone_abbreviation"
_END_LABELLED = re.compile(r"(shortwave_radiation|precipitation|rain)(_previous_day\d)?( |$)")


def parse_response(response: Any, name: str) -> tuple[pd.DataFrame, str]:
    """Convert a JSON response to the rows and the preamble of its CSV form."""
    try:
        (response,) = response if isinstance(response, list) else [response]
        units = response.get("hourly_units", {})
        rows = pd.DataFrame(response["hourly"]).rename(columns=lambda key: f"{key} ({units.get(key, '')})")
        return rows, f"{_FIELDS} {response['utc_offset_seconds']} {response.get('timezone', 'GMT')} -"
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(f"{name} is not hourly Open-Meteo JSON for one location.") from None


def parse_timezone(preamble: str) -> tuple[tzinfo, tzinfo] | None:
    """Return the timestamps' UTC offset and the requested time zone; None if `preamble` is not Open-Meteo's."""
    if not (match := re.search(rf"{_FIELDS} (?:\S+ )*?(-?\d+) ([A-Za-z]\S*)", preamble)) or abs(int(match[1])) > 50_400:
        return None
    offset = timezone(timedelta(seconds=int(match[1])))
    return offset, ZoneInfo(match[2]) if "/" in match[2] and match[2] in available_timezones() else offset


def shift_to_step_start(table: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """Relabel radiation and precipitation, which cover the step before their timestamp, by that step's start."""
    names = [name for name, header in headers.items() if _END_LABELLED.match(header)]
    shifted = table[names].set_axis(table.index - infer_sampling_interval(table.index))
    return table.assign(**shifted[~shifted.index.duplicated()].reindex(table.index))
