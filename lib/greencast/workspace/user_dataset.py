"""A user's logger files as the dataset of a run: its read options, targets and covariates."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from greencast.errors import InputError
from greencast.io.inspection import Inspection
from greencast.io.options import sanitize_label
from greencast.io.selection import inspect_with_columns, resolve_column
from greencast.papers.ipso_lstm.one_step import MIN_STUDY_DAYS, Task

MAX_COVARIATES = 16


@dataclass(frozen=True)
class UserDataset:
    """Each of `requested_targets` and `requested_inputs` is a column name, a header, or words from one header."""

    paths: Sequence[Path]
    options: Mapping[str, str | None]
    requested_targets: Sequence[str] = ()
    requested_inputs: Sequence[str] = ()

    @property
    def stem(self) -> str:
        """The first file's name without its extension, and the count of further files."""
        return self.paths[0].stem + (f"-and-{len(self.paths) - 1}-more" if len(self.paths) > 1 else "")

    @property
    def name(self) -> str:
        return sanitize_label(self.stem) or "greenhouse"

    @cached_property
    def inspection(self) -> Inspection:
        """The result of `greencast.inspect`, plus any requested column that it ignores, unconverted."""
        queries = [*self.requested_targets, *self.requested_inputs]
        inspection = inspect_with_columns(self.paths, self.options, queries)
        for query in queries:  # Reject an unknown column before a run starts.
            resolve_column(query, inspection)
        return inspection

    @cached_property
    def targets(self) -> list[str]:
        """The requested targets; by default temperature, and humidity if it has enough readings."""
        targets = self._resolve_columns(self.requested_targets) or ["temperature"]
        for target in targets:
            Task.of(self.inspection.table, target)
        try:
            Task.of(self.inspection.table.reindex(columns=["temperature", "humidity"]), "humidity")
        except InputError:
            return targets
        return targets if self.requested_targets else [*targets, "humidity"]

    @property
    def inputs(self) -> list[str]:
        return self._resolve_columns(self.requested_inputs)

    def _resolve_columns(self, queries: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(resolve_column(query, self.inspection) for query in queries))

    def to_environment(self) -> dict[str, str]:
        """Return the environment variables from which `Run.from_options` rebuilds this dataset."""
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.options.items() if value is not None]
        return {
            "GREENCAST_FILE": shlex.join(str(path.resolve()) for path in self.paths),
            "GREENCAST_READ": shlex.join(flags),
            "GREENCAST_TARGETS": ",".join(self.requested_targets),
            "GREENCAST_INPUTS": ",".join(self.requested_inputs),
        }


def select_default_covariates(table: pd.DataFrame, target: str) -> list[str]:
    """Select non-constant columns, most complete first, while most days with `target` still have all of them."""
    has_reading = table.notna().groupby(table.index.date).any().loc[lambda days: days[target]]
    day_threshold = max(len(has_reading) / 2, min(len(has_reading), MIN_STUDY_DAYS + 2) - 1)
    selected: list[str] = []
    for name in has_reading.sum().drop(target).sort_values(ascending=False, kind="stable").index:
        if table[name].nunique() > 1 and has_reading[[*selected, name]].all(axis="columns").sum() > day_threshold:
            selected.append(name)
    return [name for name in table if name in selected[:MAX_COVARIATES]]
