"""Atomic file writes and directory locks."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

# Text that starts like a formula, in ASCII or full-width characters, and is not just a signed number or a dash.
_FORMULA = re.compile(r"(?![+-]?[\d.]*%?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step, following symbolic links and preserving permissions."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".greencast-{uuid.uuid4().hex}.draft")
    try:
        with temporary_path.open("wb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_directory(directory: Path, timeout_seconds: float = -1) -> Iterator[None]:
    """Hold an exclusive inter-process lock on `directory`. It is released when the process exits, even by a crash."""
    from filelock import FileLock

    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / ".greencast.lock", timeout_seconds):
        yield


def write_table(path: Path, table: pd.DataFrame, float_format: str | None = None) -> None:
    """Write `table` atomically as CSV without its index. Floats get four decimals, unless `float_format` is given."""
    write_atomically(path, format_csv(table if float_format else _round_floats(table), float_format).encode())


def format_csv(table: pd.DataFrame, float_format: str | None = None) -> str:
    """Return `table` as CSV without its index, with ISO 8601 timestamps and no text that a spreadsheet would run."""
    cells = table.set_axis(range(table.shape[1]), axis="columns")
    for index, column in cells.items():
        if not pd.api.types.is_numeric_dtype(column):
            cells[index] = column.map({value: _format_cell(value) for value in column.dropna().unique()})
    return cells.set_axis(table.columns.map(_format_cell), axis="columns").to_csv(
        index=False, float_format=float_format
    )


def _round_floats(table: pd.DataFrame) -> pd.DataFrame:
    return table.round(dict.fromkeys(table.select_dtypes("float"), 4))


def _format_cell(value: object) -> object:
    """A leading apostrophe marks a cell as text in Excel, LibreOffice and Google Sheets."""
    if isinstance(value, tuple):  # A header of several levels.
        return tuple(map(_format_cell, value))
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
