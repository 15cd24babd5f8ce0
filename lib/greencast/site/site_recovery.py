"""Finds a key's value in a site file that may be invalid, so that the failure can be reported."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Iterator
from typing import Any

_ASSIGNMENT = re.compile(r"""\s*["']?([-\w.]+)["']?(?:\s*[=:]+\s*|\s+(?=["']|http))(.+)""")
_DELIMITERS = "\"'`“”„\N{LEFT SINGLE QUOTATION MARK}’«»[],; \t"
MIN_KEY_SIMILARITY = 0.6  # No valid key is this similar to "out" or "notify".


def find_values(content: bytes, key: str) -> list[str]:
    """Return the strings assigned to `key` in any section of `content`, and then those of its misspellings."""
    text = _decode_text(content)
    try:
        assignments = list(_flatten_table(tomllib.loads(text)))
    except tomllib.TOMLDecodeError, RecursionError:
        assignments = [assignment for line in text.splitlines() for assignment in _parse_line(line)]
    matches = [(name, value) for name, value in assignments if _is_similar_key(name.lower(), key)]
    return [value for _, value in sorted(matches, key=lambda match: match[0] != key)]


def _decode_text(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    lines = []
    for line in content.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"").splitlines():
        try:
            lines.append(line.decode())
        except UnicodeDecodeError:
            lines.append(line.decode("cp1252", "replace"))
    return "\n".join(lines)


def _flatten_table(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield each string in `value` with its key; a URL or a variable also with its tables' names, as in [notify]."""
    if isinstance(value, str):
        is_address = "://" in value or value.startswith("$")
        yield from ((key, value) for key in (keys if is_address else keys[-1:]))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten_table(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _flatten_table(item, keys)


def _parse_line(line: str) -> list[tuple[str, str]]:
    """Parse one assignment, tolerating missing or typographic quotes and a colon in place of the equals sign."""
    try:
        return list(_flatten_table(tomllib.loads(line)))
    except tomllib.TOMLDecodeError, RecursionError:
        match = _ASSIGNMENT.fullmatch(re.sub(r"\s#.*", "", line))
    if not match:
        return []
    quoted = re.match(r'"([^"]+)"(\s|$)', match[2])
    value = quoted[1] if quoted else match[2].strip(_DELIMITERS)
    return [(match[1], value)] if value else []


def _is_similar_key(name: str, key: str) -> bool:
    return difflib.SequenceMatcher(None, name, key).ratio() >= MIN_KEY_SIMILARITY
