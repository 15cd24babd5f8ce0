"""Columns that the user asks for by name, by header or by words of a header, known to the reader or not."""

from collections.abc import Mapping, Sequence

from greencast.errors import InputError
from greencast.io import reader
from greencast.io.inspection import Inspection
from greencast.io.keywords import normalize_header
from greencast.io.options import ReadOptions, find_matching_names, format_names


def parse_names(names: str | Sequence[str] | None) -> list[str]:
    """Parse "temperature, co2" or a sequence into stripped, non-empty names."""
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names or []) if name.strip()]


def inspect_with_columns(source: reader.Source, options: Mapping[str, object], queries: Sequence[str]) -> Inspection:
    """Return what `greencast.inspect` does, plus each column in `queries` that it would ignore, as it was logged."""
    read_options = ReadOptions.from_mapping(options)
    layouts = reader.open_layouts(source, read_options)
    inspection = reader.assemble_inspection(layouts, read_options)
    headers = [header for query in queries for header in _match_headers(query, inspection)[:1]]
    ignored = [header for header in headers if header in inspection.ignored]
    return reader.assemble_inspection(layouts, read_options, extra_headers=ignored) if ignored else inspection


def resolve_column(query: str, inspection: Inspection) -> str:
    """Return the name in `inspection.table` of the one column that `query` means."""
    names = {header: name for name, header in inspection.columns.items() if name != "time"}
    if len(matches := _match_headers(query, inspection)) != 1:
        choices = format_names(matches or [*names.values(), *inspection.ignored])
        raise InputError(f"A target or input should be one of {choices}; got {query!r}.")
    if names[matches[0]] not in inspection.table:
        raise InputError(f"Column {matches[0]!r} has no valid reading.")
    return names[matches[0]]


def _match_headers(query: str, inspection: Inspection) -> list[str]:
    """Match exactly, then after normalisation, then as words within a header."""
    columns = {name: header for name, header in inspection.columns.items() if name != "time"}
    headers = [*columns.values(), *inspection.ignored]
    return (
        [header for name, header in columns.items() if name == query]
        or [header for header in headers if header == query]
        or [header for name, header in columns.items() if normalize_header(name) == normalize_header(query)]
        or [header for header in headers if normalize_header(header) == normalize_header(query)]
        or find_matching_names(query, headers)
    )
