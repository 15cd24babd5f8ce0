"""Detection of the houses in one or more exports, and of the options that select each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from greencast.errors import InputError
from greencast.io.columns import SITE_VARIABLES, classify_header
from greencast.io.keywords import INPUTS, has_keyword, normalize_header
from greencast.io.layout import Layout, is_outdoors, is_weather
from greencast.io.options import ReadOptions, find_matching_names

MAX_HOUSES = 500
# What differs between successive exports of one house: a date, a month, a copy number or a part number.
_EXPORT_SUFFIX = re.compile(
    r"(?i)(?<!\d)(19|20)\d\d([-_. T]?\d\d){0,5}(?!\d)|\d\d[-_.]\d\d[-_.]\d{2,4}|\(\d+\)|(?<![a-z])"
    r"((part|week)[-_ ]?\d+|"
    r"(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)([ur]*ary|ch|il|e|y|ust|t?ember|ober)?)(?![a-z])"
)
_STOP_WORD = re.compile(r"(?i)air|inside|indoor|sensor|avg|mean|deg|[°º]\w?|degc|degf|%|column")


class DetectedHouse(NamedTuple):
    name: str
    layouts: list[Layout]
    options: ReadOptions
    aliases: tuple[str, ...] = ()  # If it is alone in its file, the names that it could have among several.
    is_empty: bool = False  # Its temperature column has no number.


def find_houses(layouts: list[Layout], options: ReadOptions) -> list[DetectedHouse]:
    """Return a house for each value of a sensor column, each of several temperature columns, or each sheet."""
    houses: dict[str, DetectedHouse] = {}
    layouts_by_title: dict[str, list[tuple[str, Layout, list[str]]]] = defaultdict(list)
    unassigned = []

    def add_layout(name: str, layout: Layout, aliases: Iterable[str] = (), **overrides: str | None) -> None:
        column = layout.columns.profiles.get(overrides.get("temperature") or "")
        is_empty = column is not None and column.matches("empty")
        house = DetectedHouse(name, [], replace(options, **overrides), tuple(filter(None, aliases)), is_empty)
        houses.setdefault(name, house).layouts.append(layout)

    for layout in layouts:
        headers = [options.temperature] if options.temperature else layout.columns.houses
        headers = [header for header in headers if has_keyword(header, "temperature")] or headers
        live = headers if options.temperature else layout.columns.filter_headers(headers, "!empty")
        if not headers or is_weather(layout, layouts):
            unassigned.append(layout)
        elif sensors := layout.sensors[1]:
            for name in filterfalse(is_outdoors, sensors):
                add_layout(name, layout, sensor=name)
        else:
            counts = Counter(map(extract_house_name, headers))
            for header in headers:
                name = extract_house_name(header)
                if live == [header] or len(headers) == 1:
                    layouts_by_title[strip_date(layout.title)].append((name, layout, [name, header, *layout.tags]))
                elif header in live or name:
                    is_unique = name and counts[name] == 1
                    sensor = name if is_unique and find_matching_names(name, [header]) else None
                    add_layout(name if is_unique else header, layout, temperature=header, sensor=sensor)
    for title, entries in layouts_by_title.items():
        for name, layout, aliases in entries:
            # Another export of the same series may still have all its houses.
            known = [key for key in aliases if key in houses and strip_date(houses[key].layouts[0].title) == title]
            is_named = name and any(entry[0] != name for entry in entries)
            add_layout(next(iter(known), name if is_named else title or "Greenhouse"), layout, aliases)
    if len(houses) > MAX_HOUSES:
        raise InputError(f"There are {len(houses)} houses, over the limit of {MAX_HOUSES}. Export fewer.")
    for layout in unassigned:
        for house in houses.values() if is_weather(layout, layouts) else _find_owners(layout, list(houses.values())):
            house.layouts.append(layout)
    if unassigned and not houses:  # Reading this house raises the specific error.
        return [DetectedHouse(unassigned[0].title or "Greenhouse", unassigned, options)]
    return sorted(houses.values(), key=lambda house: [word.zfill(9) for word in normalize_header(house.name).split()])


def strip_date(title: str) -> str:
    """Return a file or sheet `title` without dates and variable names; unchanged if it has none."""
    name = extract_house_name(_EXPORT_SUFFIX.sub(" ", title))
    return title if normalize_header(name) == normalize_header(title) else name


def extract_house_name(text: str) -> str:
    """Return a header or title without variable names and units."""
    words = re.findall(r"[^\s_.,:;()\[\]]+", re.sub(r"[(\[]\s*[°º]?[CFK]\s*[)\]]|_[cf]$", "", text))
    words = [word for word in words if not (word.isalpha() and word.isascii() and _is_variable_name(word.lower()))]
    return " ".join(word for word in words if not _STOP_WORD.fullmatch(word)).strip("- ")


def _is_variable_name(word: str) -> bool:
    """Names are keys in archives, so "shadehouse" stays left out of them, although it is no sensor."""
    return bool(classify_header(word)) or (has_keyword(word, "house_name") and has_keyword(word, *INPUTS))


def _find_owners(layout: Layout, houses: list[DetectedHouse]) -> list[DetectedHouse]:
    """Return the houses that a sheet without inside temperature names, or all of them if it has only weather."""
    labels = [layout.title, *layout.headers, *layout.sensors[1]]
    owners = [house for house in houses if find_matching_names(house.name, labels)]
    inside = [name for name in map(classify_header, layout.headers) if name and not name.startswith(SITE_VARIABLES)]
    return owners or (houses if len(houses) == 1 or not inside else [])
