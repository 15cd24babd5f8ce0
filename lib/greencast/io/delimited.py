"""Parsing of delimited and fixed-width text into rows under unique headers."""

import csv
import io
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import accumulate, chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.io.keywords import has_keyword
from greencast.io.timestamps import TIME_OF_DAY, is_date

MAX_COLUMNS = 1100  # A temperature and a humidity for each of 500 houses, and the weather.
HEAD_LINES = 500
_NUMBER = re.compile(r"\s*([-+]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*([%°º*]?\s?[^\W\d]{0,7}°?(?:/\w+\d?)?)\s*")
_SPACED_UNIT = re.compile(r"(?<=\d) ([°º*]?[CF]|% ?RH|%|[hk]Pa|ppm|lu?x|m/s|km/h|mph|W/m[2²]|mm|V)(?!\S)")
_WIDE_SPACE = re.compile(" {2,}")
_LABEL = r"[^\W\d]\w*(?: [^\W\d]\w*)*"
_LABELLED_NUMBER = re.compile(rf"[,;|\s]+(?![AP]M )({_LABEL}) ?[:=] ?(-?\d+(?:[.,]\d+)? ?(?:[°*]?[CF]\b|%)?)")
_LEGEND_ENTRY = re.compile(r"\W*([A-Z\d_]{1,8}) *[=:] +([^;()]+\([^;()]+\))")  # "T = Temperature (0.1 °C)"
# What a spreadsheet makes of a number such as 13.5: "13.May", "13-mei", "May-13" or a whole date.
SPREADSHEET_DATE = re.compile(r"\d\d?[-./] ?[^\W\d]{3,}\.?|[^\W\d]{3,4}[-.]\d\d|\d+([-./])\d\d?\1\d+( 00:00:00)?")


class Sheet(NamedTuple):
    name: str
    rows: pd.DataFrame  # Indexed by line number. The headers include any unit rows.
    preamble: str = ""  # The text above the header row.
    decimal: str = "."
    notes: tuple[str, ...] = ()
    guessed_encoding: str = ""  # Set if non-ASCII headers were decoded with a guessed encoding.


def parse_numbers(column: pd.Series, decimal: str = ".") -> pd.Series:
    """Convert `column` to floats. A unit after a number is dropped; other text becomes NaN."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    codes, cells = pd.factorize(column)
    values = np.array([*(_parse_number(cell, decimal) for cell in cells), np.nan])
    return pd.Series(values[codes], column.index, name=column.name)


def sample_cells(column: pd.Series, count: int = 60) -> pd.Series:
    """Return up to `count` non-null cells of `column`, at golden-ratio positions, which alias with no cycle."""
    indices = np.unique((np.arange(count) * 0.6180339887 % 1 * len(column)).astype(int))
    if len(column) > count and len(sample := column.take(indices).dropna()) > count / 3:
        return sample
    return sample_cells(column, count) if len(column := column.dropna()) > count else column


def _parse_number(cell: object, decimal: str) -> float:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else np.nan
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").lstrip("'")
    if not (match := _NUMBER.fullmatch(cell)) or SPREADSHEET_DATE.fullmatch(cell):
        return {"on": 1.0, "off": 0.0}.get(cell.strip().lower(), np.nan)
    thousands = "," if decimal == "." else "."
    is_grouped = re.fullmatch(rf"-?[1-9]\d?\d?(\{thousands}\d{{3}})+(\{decimal}\d+)?", match[1])
    try:
        return float((match[1].replace(thousands, "") if is_grouped else match[1]).replace(",", "."))
    except ValueError:
        return np.nan


@lru_cache(20_000)
def _has_date(cell: str) -> bool:
    return 5 < len(cell) < 100 and is_date(TIME_OF_DAY.sub(" ", cell, count=1))


def _is_value(cell: str) -> bool:
    return len(cell) < 100 and bool(_NUMBER.fullmatch(cell) or TIME_OF_DAY.fullmatch(cell) or _has_date(cell))


def parse_sheet(name: str, text: str) -> Sheet | None:
    """Return the table in `text`, or None if no rows with a time and a reading start within HEAD_LINES."""
    stream = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8")
    lines = [line[:100_000] for line in islice(stream, HEAD_LINES)]
    lines = ["" if re.match(r"#(group|datatype|default),", line) else line for line in lines]  # InfluxDB annotations
    separator = max(",;\t|", key=lambda candidate: _score_separator(candidate, lines))
    last_words = next((_SPACED_UNIT.sub("", line).split() for line in reversed(lines) if line.strip()), [])
    if not _score_separator(separator, lines) and sum(map(_is_value, last_words)) > len(last_words) / 2:
        cell_counts = [len(_WIDE_SPACE.split(line.strip())) for line in lines if line.strip()]
        if len(set(cell_counts)) == 1 and cell_counts[0] > 1:  # Single spaces are within cells.
            return parse_sheet(name, _WIDE_SPACE.sub("\t", re.sub(r"(?m)^ +| +(?=\r?$)", "", text)))
        if any(map(_SPACED_UNIT.search, lines)):  # Join each unit to its number, keeping the alignment.
            text = _SPACED_UNIT.sub(lambda match: match[1].replace(" ", "").ljust(len(match[0])), text)
            return parse_sheet(name, text)
        separator = " "
    head = _split_lines(separator, lines)
    if max(map(len, head), default=0) > MAX_COLUMNS:
        raise InputError(f"{name} is over the limit of {MAX_COLUMNS} columns. Export fewer sensors.")
    if (start := _find_first_data_row(head)) is None:
        return _parse_labelled_lines(name, text) if sum(map(bool, map(_LABELLED_NUMBER.search, lines))) > 9 else None
    if separator == " ":
        head[:start] = _align_fixed_width_header(lines[:start], lines[start : start + 100]) or head[:start]
    headers, preamble = _build_headers(head[:start], max(map(len, head[start:])))
    body = [row for row in head[start : start + 100] if any(row)]
    width = max(map(len, head[:start]), default=0)
    long_rows = [row for row in body if any(map(_is_value, row[width:]))]
    if separator in ", " and headers[0] != "column 1" and len(long_rows) > len(body) / 4:
        raise InputError(
            f"{name} has {width} headers but rows of {len(long_rows[0])} values, as when a comma is both the "
            "separator and the decimal mark. Save it with semicolons, or give every column a header."
        )
    marks = Counter(m[1] for row in body for cell in row if (m := re.fullmatch(r"-?\d+([.,])\d+ ?\D{0,4}", cell)))
    decimal = "," if marks[","] > marks["."] else "."
    stream.seek(0)
    for _ in range(start):  # Not `skiprows`, since the preamble may contain an unmatched quotation mark.
        stream.readline()
    indices = range(len(headers))
    dtypes = {index: object for index in indices if _is_time_text(body, index)}
    dialect = {"sep": separator, "decimal": decimal, "skipinitialspace": True, "skip_blank_lines": False}
    try:
        rows = pd.read_csv(stream, names=indices, usecols=indices, dtype=dtypes, na_values="<br>", **dialect)
    except ValueError as error:
        raise InputError(f"{name} could not be split into rows and columns: {error}") from error
    rows = rows.set_axis(headers, axis="columns").set_axis(rows.index + start + 1)
    if len(rows) <= 3 or (intact_count := _count_intact_cells(text[-20_000:], separator)) is None:
        return Sheet(name, rows, preamble, decimal)
    rows = rows.assign(**{header: rows[header].mask(rows.index == rows.index[-1]) for header in headers[intact_count:]})
    note = "The last line is cut short, as when a file is copied while it is written. Its end was left out."
    return Sheet(name, rows, preamble, decimal, (note,))


def _parse_labelled_lines(name: str, text: str) -> Sheet:
    """Parse a script's log of lines such as "2025-05-13 14:00 Temp=21.5C Humidity=60%"."""
    lines = filter(lambda parts: len(parts) > 1, (_LABELLED_NUMBER.split(line[:2000]) for line in text.splitlines()))
    records = [{"time": parts[0].strip("[]:- "), **dict(zip(parts[1::3], parts[2::3], strict=True))} for parts in lines]
    return Sheet(name, pd.DataFrame(records, columns=list(dict.fromkeys(chain(*records)))[:MAX_COLUMNS]))


def _count_intact_cells(tail: str, separator: str) -> int | None:
    """Count the usable cells of a last line that lacks cells or digits; None if it is not truncated."""
    rows = _split_lines(separator, tail.splitlines()[1:][-12:])
    if tail.endswith(("\n", "\r")) or len(earlier := list(filter(any, rows[:-1]))) < 2 or not any(last := rows[-1]):
        return None
    width = min(map(len, earlier))
    digits = [re.split("[.,]", row[-1])[0].lstrip("-") for row in [*earlier, last]]
    is_shorter = all(map(str.isdigit, digits)) and len(digits[-1]) < min(map(len, digits[:-1]))
    lacks_digits = is_shorter and last[-1].lstrip("-") == digits[-1] and int(digits[-1]) < int(digits[-2]) / 2
    lacks_cells = len(last) < width and last[-1][:1].isdigit()
    return len(last) - 1 if lacks_cells or (len(last) == width and lacks_digits) else None


def _align_fixed_width_header(head: list[str], body: list[str]) -> list[list[str]] | None:
    """Return the preamble's lines, then one row with each header word in the column that it overlaps most."""
    rows = [line.rstrip() for line in body if line.strip()]
    mask = "".join(" " if set(letters) == {" "} else "x" for letters in zip_longest(*rows, fillvalue=" "))
    spans = np.array([match.span() for match in re.finditer("x+", mask)])
    spaced = [i for i, line in enumerate(head) if re.search(r"\w.*  \S", line) and len(line.split()) >= len(spans) / 3]
    if len(spans) != max(len(row.split()) for row in rows) or not spaced:
        return None
    indices = [i for i in spaced if i > spaced[-1] - 3]
    words = [list[str]() for _ in spans]
    for word in (word for i in indices for word in re.finditer(r"\S+", head[i])):
        words[(np.minimum(spans[:, 1], word.end()) - np.maximum(spans[:, 0], word.start())).argmax()].append(word[0])
    names = list(map(" ".join, words))
    return [[line.strip()] if i < indices[0] else names if i == indices[0] else [] for i, line in enumerate(head)]


def _split_lines(separator: str, lines: list[str]) -> list[list[str]]:
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def _score_separator(separator: str, lines: list[str]) -> int:
    rows = [row for row in _split_lines(separator, lines[:20] + lines[-20:]) if len(row) > 1]
    return sum(10 * any(map(_has_date, row[:50])) + sum(map(_is_value, row[:50])) for row in rows)


def _is_time_text(body: list[list[str]], index: int) -> bool:
    """Dates, and times such as 09.30 or 093000, must not be parsed as numbers."""
    cells = (cell for row in body[:5] for cell in row[index : index + 1])
    return any(_has_date(cell) or re.fullmatch(r"0\d\.\d\d|0\d{5}", cell) for cell in cells)


def _find_first_data_row(head: list[list[str]]) -> int | None:
    """Return the start of the run of timestamped rows, using the column with the most timestamps."""
    # The preamble may contain timestamps too, so the search starts at the header row if one is recognised.
    header = next((i for i, row in enumerate(head) if _count_headers(row) >= 2 and not any(map(_is_value, row))), 0)
    indices = [i for i, row in enumerate(head) if any(row[1:]) and (i >= header or header > 100)]
    rows = [head[i] for i in indices]
    for is_time in (_has_date, _is_value):
        counts = Counter(column for row in rows[-30:] for column, cell in enumerate(row) if is_time(cell))
        if counts and max(counts.values()) >= min(3, len(rows) / 3):
            break
    else:
        return None
    column = counts.most_common(1)[0][0]
    has_time = [column < len(row) and is_time(row[column]) for row in rows]
    for match, row in enumerate(rows):
        if all(has_time[match : match + 2]) and sum(map(_is_value, row)) >= 2:
            i = match
            while i and any(map(_is_value, rows[i - 1])) and (has_time[i - 1] or not _count_headers(rows[i - 1])):
                i -= 1
            return indices[i if i or has_time[0] else match]
    return None


def _count_headers(row: list[str]) -> int:
    return sum(has_keyword(cell, "time", "temperature", "humidity", "value") for cell in row if not _is_value(cell))


def _build_headers(head: list[list[str]], width: int) -> tuple[list[str], str]:
    """Return unique headers and the preamble. Rows below the header are units; the row above may name groups."""
    rows = [row for row in head if any(row)]
    indices = [i for i, row in list(enumerate(rows))[-4:] if sum(map(bool, row)) >= min(2, len(row) - 1) > 0]
    main = max(indices, key=lambda i: (_count_headers(rows[i]), sum(map(bool, rows[i]))), default=len(rows))
    cells = [(row + [""] * width)[:width] for row in rows]
    unit_rows = [[re.sub(r"^[CFK]$", r"(\g<0>)", cell) for cell in row] for row in cells[main + 1 :]]
    parts = cells[main : main + 1] + unit_rows
    has_duplicates = any(count > 1 for cell, count in Counter(chain(*parts[:1])).items() if cell)
    if 0 < main < len(rows) and (has_duplicates or has_keyword(" ".join(cells[main - 1][1:]), "outside", "soil")):
        groups = list(accumulate(cells[main - 1], lambda left, cell: cell or left, initial=""))[1:]
        parts = [groups, *parts] if len(set(groups)) > 1 else parts
    names = [" ".join(" ".join(dict.fromkeys(row[i] for row in parts)).split()) for i in range(width)]
    legend = {match[1]: match[2] for row in rows[:main] if (match := _LEGEND_ENTRY.match(" ".join(row)))}
    names = [f"{name} {legend.get(name, '')}".strip() or f"column {i + 1}" for i, name in enumerate(names)]
    headers = [f"{name} (column {i + 1})" if names.count(name) > 1 else name for i, name in enumerate(names)]
    return headers, " ".join(cell for row in rows[:main] for cell in row)
