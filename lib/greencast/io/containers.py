"""Unpacking and decoding of a file into sheets: text, workbooks, JSON, Parquet, and any of them in gzip or zip."""

import gzip
import io
import json
import re
import zipfile
from itertools import chain
from pathlib import Path, PurePosixPath

import chardet
import pandas as pd

from greencast.errors import InputError
from greencast.io import open_meteo_csv
from greencast.io.delimited import HEAD_LINES, Sheet, parse_sheet

MAX_BYTES = 500_000_000  # Also after unpacking.
MAX_WORKBOOK_BYTES = 100_000_000
SINGLE_BYTE_ENCODINGS = ["cp1252", "cp1250", "cp1251", "cp1254"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp949", "cp932", *SINGLE_BYTE_ENCODINGS]


def read_sheets(path: Path, encoding: str | None = None) -> list[Sheet]:
    """Return the tables in the file at `path`. The format is detected from the content."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    _check_size(path.name, path.stat().st_size)
    content = path.read_bytes()
    try:
        members = _extract_members(path.name, content)
        sheets = [sheet for name, member in members for sheet in _parse_member(name, member, encoding) if sheet]
    except InputError:
        raise
    except Exception as error:  # The libraries' errors share no narrower class.
        message = f"{path.name} is not a readable workbook, archive or table ({error}). Save it as CSV."
        raise InputError(message) from error
    if not sheets:
        raise InputError(f"{path.name} has no rows with a time and a reading in its first {HEAD_LINES} lines.")
    return sheets


def build_sheet(name: str, frame: pd.DataFrame) -> Sheet:
    rows = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex), allow_duplicates=True).rename(columns=str)
    if rows.empty or rows.columns.has_duplicates:
        raise InputError(f"{name} should have rows, and a different name for each column.")
    return Sheet(name, rows)


def _check_size(name: str, byte_count: int, limit: int | None = None) -> None:
    if byte_count > (limit := limit or MAX_BYTES):
        raise InputError(f"{name} is over the limit of {limit // 10**6} MB. Export a shorter period.")


def _extract_members(name: str, content: bytes) -> list[tuple[str, bytes]]:
    """Return the name and content of each file in an archive. Those in a zip file are named like worksheets."""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.open(io.BytesIO(content)).read(MAX_BYTES + 1)  # noqa: SIM115
        _check_size(f"{name}, unpacked,", len(content))
    elif content.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        _check_size(f"{name}, unpacked,", sum(member.file_size for member in archive.filelist))
        if not {"[Content_Types].xml", "mimetype"} & set(paths := archive.namelist()):
            paths = [path for path in paths if not re.search(r"(^|/)\.|/$|\.(html?|xml|pdf|png|jpe?g)$", path)]
            return [(f"{name} [{PurePosixPath(path).stem}]", archive.read(path)) for path in paths]
    return [(name.removesuffix(".gz"), content)]


def _parse_member(name: str, content: bytes, encoding: str | None) -> list[Sheet | None]:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # xlsx and ods; xls.
        _check_size(name, len(content), MAX_WORKBOOK_BYTES)
        stream = _remove_stray_cells(name, content) if content.startswith(b"PK") else io.BytesIO(content)
        book = pd.read_excel(stream, None, header=None, engine="calamine", dtype=object)
        return [parse_sheet(f"{name} [{title}]", book[title].to_csv(index=False, header=False)) for title in book]
    if content.startswith(b"PAR1"):
        from fastparquet import ParquetFile

        file = ParquetFile(io.BytesIO(content))
        stored_bytes = sum(group.total_byte_size for group in file.row_groups)
        _check_size(f"{name}, unpacked,", max(8 * file.count() * len(file.columns), stored_bytes))
        return [build_sheet(name, file.to_pandas())]
    # Rows of ASCII digits would dilute the evidence of the few words.
    prefix = content[:5000].rstrip(b"\0")
    words = b"\n".join([line for line in prefix.split(b"\n")[:-1] if not line.isascii()][:5])
    candidates = SINGLE_BYTE_ENCODINGS if re.search(rb"[ -?\[]\xb0[CF]", words) else ENCODINGS  # "°C" in one byte.
    codec = encoding or chardet.detect(words or prefix, include_encodings=candidates)["encoding"] or "utf-8"
    text = content.decode(codec, "replace").replace("\0", "").lstrip("\ufeff")
    if re.match(r"\s*<", text):
        raise InputError(f"{name} is a web page or XML, not a table. Open it in a spreadsheet and save it as CSV.")
    sheet = _parse_json(name, text) if re.match(r'[\s\[]*\{\s*"', text) else parse_sheet(name, text)
    is_guess = sheet and not encoding and not codec.lower().startswith("utf") and not "".join(sheet.rows).isascii()
    return [sheet._replace(guessed_encoding=codec) if sheet and is_guess else sheet]


def _remove_stray_cells(name: str, content: bytes) -> io.BytesIO:
    """Return a workbook without cells far from its tables, since calamine allocates the rectangle that holds all."""
    source = zipfile.ZipFile(io.BytesIO(content))
    _check_size(f"{name}, unpacked,", sum(member.file_size for member in source.filelist))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as target:
        for path in source.namelist():
            xml = re.sub(rb'(?s)<c r="[B-X][A-Z]{2}\d+"(?:[^>]*/>|.*?</c>)', b"", source.read(path))
            max_row = 10 * xml.count(b"<row ") + 10_000
            stray = next((row for row in re.finditer(rb'<row r="(\d{5,})"', xml) if int(row[1]) > max_row), None)
            target.writestr(path, xml[: stray.start()] + xml[xml.rindex(b"</sheetData>") :] if stray else xml)
    return stream


def _parse_json(name: str, text: str) -> Sheet | None:
    """Parse an Open-Meteo response, or the longest run of records in a JSON or JSON Lines document."""
    is_lines = re.match(r"\s*\{.*\}\s*\n\s*\{", text)
    document = [json.loads(line) for line in text.splitlines() if line.strip()] if is_lines else json.loads(text)
    if '"utc_offset_seconds"' in text[:1000]:
        return Sheet(name, *open_meteo_csv.parse_response(document, name))
    names = document.get("channel", {}) if isinstance(document, dict) and "feeds" in document else {}  # ThingSpeak.
    return parse_sheet(name, pd.json_normalize(_find_records(document)).rename(columns=names).to_csv(index=False))


def _find_records(node: object) -> list[dict[str, object]]:
    children = list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []
    min_count = 1 if isinstance(node, list) else 10
    if len(children) >= min_count and all(isinstance(child, dict) for child in children):
        return max([children, *(_find_records(child) for child in children[:9])], key=len)
    arrays = {key: child for key, child in node.items() if isinstance(child, list)} if isinstance(node, dict) else {}
    if len(arrays) > 1 and not any(isinstance(cell, dict | list) for array in arrays.values() for cell in array[:1]):
        return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=False)]
    groups = [_find_records(child) for child in children]
    return list(chain(*groups)) if isinstance(node, list) else max(groups, key=len, default=[])
