"""Parsing of text and numeric columns into timestamps."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timezone
from functools import cache
from itertools import count, product
from operator import methodcaller

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io.keywords import normalize_header

_OFFSET = r"(?:(?:GMT|UTC)\s?)?[-+]\d\d?(?::?\d\d)?"
_AM = "上午|午前|오전"
_PM = "下午|午後|오후"
TIME_OF_DAY = re.compile(
    rf"""(?: (?<=\d)(?<!\d{{4}}-\d\d)[/-](?=\d\d?:\d) | (?<=\d)[T_] | (?:{_AM}|{_PM})\s?
      | (?<![\d.:/])(?<!\d{{4}}-\d\d-) | (?<=\d{{4}}-\d\d-\d\d)[-:] | (?<=\d{{8}})[-:] | (?<=[a-z/]\d{{4}}): )
    (?: \d\d?:\d\d?(?::\d\d?(?:[.,]\d+)?)? | (?<=[\sT_])\d\d?[.-]\d\d(?:[.-]\d\d)?(?=\s?(?:uhr|uur)?$)
      | (?<=\d{{4}}[-_ ]\d\d[-_ ]\d\d[-_ ])\d\d[-_ ]\d\d(?:[-_ ]\d\d)?$
      | \d\d?\s?[hu时時点시](?:\s?\d\d?\s?(?:[分분]|min|m)?(?:\s?\d\d?[秒초s])?)?(?!\w)
      | \d\d?(?=\s?(?:[ap]m|uhr|uur)$)
      | (?:(?<=[-/.]\d\d[ T]) | (?<=[-/.]\d{{4}}\ ))[012]?\d$ | (?<=\d{{8}}[ T_:-])\d{{4}}(?:\d\d)?(?=Z|\b) )
    (?: \s?[ap](?:\.?\s?m)?\b\.? | \s?(?:h|hr?s|uhr|uur)\b\.? )?
    (?: \s?(?:{_OFFSET}\b|Z\b|UTC|(?-i:[A-Z]{{2,3}}T|MES?Z)\b) )*  (?: \s\(.*\) | \[\w+/.*\] )?""",
    re.IGNORECASE | re.VERBOSE,
)
_WORDS = r"(?:[-., ]*[^\W\d_]{1,12}\b){0,3}"  # A weekday before the date, or "at" after it.
_NUMERIC_DATE = r"(\d{4}|\d\d?) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d{4}|\d\d?)[日일]?"
_DATE = re.compile(rf"{_WORDS}[\[., ]*{_NUMERIC_DATE}{_WORDS}(?: -)?[\]., ]*")
_ENGLISH_MONTHS = "january february march april may june july august september october november december"
_LANGUAGES = "bg ca cs da de el es fi fr hu id it nb nl pl pt ro ru sv tr uk"
# UTC offsets in hours. Some abbreviations are ambiguous, so they apply only if a column mixes two offsets.
_ZONES = {"GMT": 0, "BST": 1, "IST": 1, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AST": -4, "ADT": -3}
_ZONES |= {"EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_DAY = pd.Timedelta(days=1)


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text.strip()) or _normalize_date(text.strip()))


def _normalize_date(text: str) -> str | None:
    """Convert a date with a month name, a day of the year or no separators to year-month-day."""
    if ordinal := re.fullmatch(r"((?:19|20)\d\d)[-/ ]([0-3]\d\d)", text):
        return f"{pd.Timestamp(int(ordinal[1]), 1, 1) + (int(ordinal[2]) - 1) * _DAY:%Y-%m-%d}"
    if compact := re.fullmatch(r"((?:19|20)\d\d)[_: ]?(0\d|1[0-2])[_: ]?([0-3]\d)", text):
        return "-".join(compact.groups())
    numbers = re.findall(r"\d+", text)
    words = re.findall(r"[^\W\d_]{3,}", text.casefold())
    if len(numbers) != 2 or not 1 <= len(words) <= 4 or re.search("[:=;]", text):
        return None
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    if len(year) not in (2, 4) or not 1 <= int(day) <= 31:
        return None
    # The last month name is used: a weekday comes first, and "mar" also abbreviates Tuesday.
    month = next(filter(None, map(_parse_month, reversed(words))), None)
    return f"{('20' + year)[-4:]}-{month}-{day}" if month else None


def _parse_month(word: str) -> int | None:
    months = [month for month, name in enumerate(_ENGLISH_MONTHS.split(), start=1) if name.startswith(word)]
    return months[0] if months else _load_month_names().get(word)


@cache
def _load_month_names() -> dict[str, int]:
    from babel.dates import get_month_names

    forms = product(["wide", "abbreviated"], ["format", "stand-alone"], _LANGUAGES.split())
    names = {(name.casefold().strip("."), month) for form in forms for month, name in get_month_names(*form).items()}  # type: ignore[arg-type]
    names |= {("mrz", 3)} | {(normalize_header(name), month) for name, month in names}
    counts = Counter(name for name, _ in names)
    return {name: month for name, month in names if counts[name] == 1}


def from_numbers(values: pd.Series) -> pd.Series | None:
    """Parse spreadsheet serial days, digits such as 202401311200, or Unix time; None if the magnitude fits none."""
    median = values.median()
    if 25_000 < median < 80_000:
        return pd.to_datetime((values.where(values.between(0, 2.9e6)) * 86_400).round(), unit="s", origin="1899-12-30")
    for digit_count, century in [(8, 0), (10, 0), (12, 0), (14, 0), (12, 20), (14, 20)]:
        offset = century * 10 ** (digit_count - 2)  # Before 2020, a year of two digits would resemble Unix time.
        if (2020 if century else 1990) < (median + offset) / 10 ** (digit_count - 4) < 2100:
            texts = (values + offset).round().astype("Int64").astype(str)
            times = pd.to_datetime(texts, format="%Y%m%d%H%M%S"[: digit_count - 2], errors="coerce")
            if times.count() >= 0.99 * values.count():
                return times
    for ticks_per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < median / ticks_per_second < 4.2e9:
            seconds = (values / ticks_per_second).round()
            return pd.to_datetime(seconds.where(seconds.between(0, 2.5e11)), unit="s", utc=True)
    return None


def from_text(texts: pd.Series, order: str | None, notes: list[str]) -> pd.Series:
    """Parse `texts` into timestamps or NaT. Those with UTC offsets are converted to the latest reading's offset."""
    with suppress(ValueError):  # Raised if the offset changes along the column.
        if pd.to_datetime(texts.iloc[:1000], format="ISO8601", errors="coerce").notna().any():
            times = pd.to_datetime(texts, format="ISO8601", errors="coerce")
            if not texts[times.isna()].str.contains(TIME_OF_DAY).any():
                return times
    # A column has few distinct dates and times of day, so each is parsed once. Most split at their first space.
    for split_text in (methodcaller("partition", " "), _partition_at_time_of_day):
        date_codes: dict[str, int] = defaultdict(count().__next__)
        time_codes: dict[str, int] = defaultdict(count().__next__)
        parts = map(split_text, texts.fillna("").tolist())
        codes = np.fromiter(((date_codes[date], time_codes[time]) for date, _, time in parts), (np.int32, 2))
        if all(map(TIME_OF_DAY.fullmatch, filter(None, time_codes))) and all(map(is_date, filter(None, date_codes))):
            break
    lines = texts.index[np.flatnonzero(np.diff(np.maximum.accumulate(codes[:, 0]), prepend=-1))]
    dates = _parse_dates(pd.Series(list(date_codes), lines).str.strip(), order, notes).to_numpy()[codes[:, 0]]
    elapsed, offsets = (part.to_numpy()[codes[:, 1]] for part in _parse_times_of_day(pd.Series(list(time_codes))))
    times = pd.Series(dates + elapsed, texts.index)
    offsets = pd.Series(offsets, texts.index).where(times.notna())
    if offsets.isna().all():
        return times
    if len(naive := texts[offsets.isna() & times.notna()]):
        raise InputError(f"Line {naive.index[0]} ({naive.iloc[0]!r}) has no UTC offset, but other times do.")
    if offsets.nunique() > 1:
        notes.append("The UTC offset changes, so all times are given in the latest one.")
    instants = (times - offsets).dt.tz_localize("UTC")
    return instants.dt.tz_convert(timezone(offsets[instants.idxmax()]))


def parse_offset(text: str) -> pd.Timedelta | None:
    """Return the UTC offset in `text`, as in "Date Time, GMT-05:00"; None if there is none."""
    if match := re.search(r"(?:GMT|UTC|\d|\b[AP]M|^) ?([-+])(\d\d?):?(\d\d)?\b(?![-/.]\d)", text, re.IGNORECASE):
        offset = int(f"{match[1]}1") * pd.Timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return offset if int(match[2]) <= 14 else None
    return pd.Timedelta(0) if re.search(r"\d ?Z\b|(?<![a-z])(UTC|GMT)\b", text, re.IGNORECASE) else None


def _partition_at_time_of_day(text: str) -> tuple[str, str, str]:
    match = TIME_OF_DAY.search(text)
    return (text[: match.start()] + text[match.end() :], "", match[0]) if match else (text, "", "")


def _parse_times_of_day(texts: pd.Series) -> list[pd.Series]:
    """Return the times since midnight (zero for an empty text) and the UTC offsets."""
    pattern = r"(\d+)(?:\s?[:.hHu时時点시-]\s?(\d+)(?:(?:[:.分분m]|min|-(?=\d\d$))\s?(\d+(?:[.,]\d+)?))?)?(.*)"
    texts = texts.str.replace(r"^\D?(\d\d)[_ ]?(\d\d)(?:[_ ]?(\d\d))?(?=Z|\b)", r"\1:\2:\3", regex=True)
    parts = texts.str.extract(pattern).fillna({0: "0", 1: "0", 2: "0", 3: ""})
    hour, minute, second = (parts[index].str.replace(",", ".").astype(float) for index in range(3))
    is_am = texts.str.contains(rf"\d\s?am?\b|{_AM}", case=False)
    is_pm = texts.str.contains(rf"\d\s?pm?\b|{_PM}", case=False)
    hour = hour.mask(is_am | is_pm, hour % 12 + 12 * (is_pm | (hour > 12)))
    seconds = (3600 * hour + 60 * minute + second).where((hour <= 24) & (minute < 60)).round()
    offsets = {suffix: parse_offset(suffix) for suffix in parts[3].unique()}
    zones = {suffix: _ZONES[name] for suffix in offsets for name in re.findall("[A-Z]+", suffix) if name in _ZONES}
    if len(set(zones.values())) > 1:
        offsets |= {suffix: pd.Timedelta(hours=hours) for suffix, hours in zones.items() if offsets[suffix] is None}
    return [pd.to_timedelta(seconds, unit="s").dt.as_unit("s"), pd.to_timedelta(parts[3].map(offsets)).dt.as_unit("s")]


def _assemble_dates(fields: pd.DataFrame, order: str) -> pd.Series:
    year, month, day = (fields.iloc[:, order.index(part)] for part in "ymd")
    year = year.mask(year < 69, year + 2000).mask(year.between(69, 99), year + 1900)
    texts = (10_000 * year + 100 * month + day).where(day < 32).astype("Int64").astype(str)
    return pd.to_datetime(texts, format="%Y%m%d", errors="coerce").dt.as_unit("s")


def _parse_dates(texts: pd.Series, order: str | None, notes: list[str]) -> pd.Series:
    """Parse distinct dates, which are in order of appearance and indexed by their first line."""
    texts = texts.str.rstrip(", ")
    has_prefix = texts.str.match(r"[^\W\d]") & texts.str.fullmatch(_DATE)
    texts = texts.mask(has_prefix & (has_prefix.mean() <= 0.5))  # A footer such as "Printed 2025-01-01".
    digits = texts.where(texts.str.fullmatch(_DATE)).str.extract(_NUMERIC_DATE)
    fields = digits.astype(float)
    is_numeric = fields[0].notna()
    is_year_first = digits[0].str.len() == 4
    is_ambiguous = is_numeric & ~is_year_first
    normalized = texts.mask(is_numeric).map(_normalize_date, na_action="ignore")
    dates = pd.to_datetime(normalized, format="%Y-%m-%d", errors="coerce").dt.as_unit("s")
    dates = dates.mask(is_year_first, _assemble_dates(fields, "ymd"))
    if not is_ambiguous.any():
        return dates
    order = order or _infer_date_order(fields[is_ambiguous], texts)
    first_field = {"d": "day", "m": "month", "y": "year"}[order[0]]
    notes.append(f"Dates such as {texts[is_ambiguous].iloc[0]} were read {first_field} first.")
    dates = dates.mask(is_ambiguous, _assemble_dates(fields, order))
    if not is_year_first.any():
        return dates
    # A spreadsheet in another locale rewrites the dates that it can misparse and leaves the others as text.
    repairs = [_assemble_dates(fields, "ydm"), _assemble_dates(fields.mod(100), order)]
    for candidate in [dates, *(dates.mask(is_year_first, repair) for repair in repairs)]:
        steps = candidate[is_numeric].diff().abs().iloc[1:]
        if (steps[is_year_first[is_numeric].diff().iloc[1:].astype(bool)] <= _DAY).all() and (steps < 28 * _DAY).all():
            if candidate is not dates:
                notes.append(
                    f"Mixed date spellings: a spreadsheet had rewritten dates such as {texts[is_year_first].iloc[0]} "
                    f"(line {is_year_first.idxmax()}). They were restored, which gives an unbroken series."
                )
            return candidate
    raise InputError(
        f"The dates have mixed spellings that give no unbroken series: {texts[is_ambiguous].iloc[0]!r} on line "
        f"{is_ambiguous.idxmax()} and {texts[is_year_first].iloc[0]!r} on line {is_year_first.idxmax()}. A spreadsheet "
        "may have swapped day and month. Export the file again without opening it."
    )


def _infer_date_order(fields: pd.DataFrame, texts: pd.Series) -> str:
    """Return the order that gives the most valid dates and, among those, the most consecutive days."""
    parsed = {order: _assemble_dates(fields, order) for order in ("dmy", "mdy", "ymd")}
    max_count = max(dates.count() for dates in parsed.values())
    if max_count < 0.9 * len(fields):
        examples = [texts[parsed[order].isna().idxmax()] for order in ("dmy", "mdy")]
        raise InputError(f"The dates mix month-first and day-first ({examples[0]!r}, {examples[1]!r}).")
    orders = [order for order, dates in parsed.items() if dates.count() == max_count]
    scores = {order: (parsed[order].drop_duplicates().sort_values().diff() == _DAY).sum() for order in orders}
    best = max(scores, key=scores.__getitem__)
    swapped = {"dmy": "mdy", "mdy": "dmy"}.get(best, "")
    is_close = swapped in scores and (scores[swapped] == scores[best] or scores[best] < (max_count - 1) / 2)
    if is_close and not parsed[best].equals(parsed[swapped]):
        line = (parsed[best] != parsed[swapped]).idxmax()
        raise InputError(
            t"The date {texts[line]!r} on line {line} may be day-first ({parsed['dmy'][line]:%d %B %Y}) or "
            t"month-first ({parsed['mdy'][line]:%d %B %Y}), and no other row resolves it. "
            t"Pass {Parameter('date_order', 'dmy')} or {Parameter('date_order', 'mdy')}."
        )
    return best
