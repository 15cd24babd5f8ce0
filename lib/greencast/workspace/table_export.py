"""A result table as CSV, LaTeX and Markdown."""

import re
from pathlib import Path

import pandas as pd

from greencast.files import format_csv, write_atomically

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # After a row's \\, either would start its argument.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"−": "$-$", "→": r"$\to$", "₂": r"\textsubscript{2}", "μ": r"$\mu$", "≤": r"$\le$", "≥": r"$\ge$"}
)


def write_table(table: pd.DataFrame, stem: Path) -> None:
    """Write `stem`.csv, and `stem`.tex as a bare `tabular` that needs the booktabs package."""
    write_atomically(Path(f"{stem}.csv"), format_csv(table).encode())
    write_atomically(Path(f"{stem}.tex"), to_latex(table).encode())


def to_latex(table: pd.DataFrame) -> str:
    style = table.reset_index(drop=True).style.hide().format(_format_latex_cell, na_rep="")
    return str(style.format_index(_format_latex_cell, axis="columns").to_latex(hrules=True))


def to_markdown(table: pd.DataFrame) -> str:
    """Emphasis in a cell is kept. Its pipes, line breaks, HTML and links become plain text."""
    escaped = table.map(_escape_markdown).rename(columns=_escape_markdown)
    return str(escaped.to_markdown(index=False, disable_numparse=True))


def _format_latex_cell(value: object) -> str:
    return (f"{value:g}" if isinstance(value, float) else str(value)).translate(_LATEX_ESCAPES)


def _escape_markdown(value: object) -> object:
    if not isinstance(value, str):
        return value
    return re.sub(r"\\|\||(?<=\])\(", r"\\\g<0>", " ".join(value.splitlines())).replace("<", "&lt;")
