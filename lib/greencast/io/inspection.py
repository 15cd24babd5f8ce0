"""A cleaned table with a report of how it was read."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from greencast.preprocessing.cleaning import FAULT_REASONS, HOUR, infer_sampling_interval

CHOICE_PHRASE = "was taken as the air's"  # Marks a note that names plausible columns which are unused.


def describe_columns(headers: dict[str, str]) -> str:
    sources = [f"{name.replace('_', ' ')} from “{header}”" for name, header in headers.items() if name != "time"]
    return f"Columns used: {'; '.join(sources)}."


@dataclass(frozen=True, repr=False)
class Inspection:
    """A cleaned `table` and its provenance. Printing it gives a text report."""

    table: pd.DataFrame
    raw: pd.DataFrame  # With the table's names and units, before cleaning.
    faults: pd.DataFrame  # For each raw reading, an index into FAULT_REASONS.
    columns: dict[str, str]  # Maps column names to source headers.
    unit: str  # The source's temperature unit.
    clock: str  # A description of the time zone.
    ignored: list[str]
    notes: list[str]
    name: str  # The sensor name if there are several sensors, otherwise the file name.
    offset: tzinfo | None = None  # The UTC offset of naive timestamps, if their header specifies one.
    reasons: dict[str, str] = field(default_factory=dict)  # Maps headers to the evidence for their roles.

    @property
    def end(self) -> pd.Timestamp:
        """The time of the last row with any reading, valid or not."""
        return self.raw.index[-1]

    @property
    def simulated(self) -> bool:
        """Whether the temperature header contains "simulated", as `greencast sample` writes it."""
        return "simulated" in self.columns["temperature"].lower()

    def describe_sources(self, names: list[str]) -> str:
        """Return a sentence that lists the source headers of the columns `names`."""
        return describe_columns({name: header for name, header in self.columns.items() if name in names})

    def list_column_choices(self) -> list[str]:
        """Return the notes that name a plausible temperature or humidity which is unused."""
        return [note for note in self.notes if CHOICE_PHRASE in note]

    def count_removed_readings(self) -> dict[str, dict[str, int]]:
        """Count the readings that cleaning removed, by column and reason."""
        return {
            name: {FAULT_REASONS[code]: int(count) for code, count in enumerate(np.bincount(codes)) if code and count}
            for name, codes in self.faults.items()
            if codes.any()
        }

    def _find_gaps(self) -> pd.Series:
        """Return the hours of each gap in the temperature, indexed by the time of the reading before it."""
        times = self.table["temperature"].dropna().index
        steps = pd.Series(times[1:] - times[:-1], times[:-1])
        return steps[steps > max(3 * infer_sampling_interval(times), HOUR)] / HOUR

    def summary(self) -> dict[str, Any]:
        """Return the report as JSON-serialisable values."""
        temperature = self.table["temperature"].dropna()
        gaps = self._find_gaps()
        longest_gaps = gaps.sort_values(ascending=False, kind="stable").head(5)
        return {
            "readings": len(temperature),
            "start": temperature.index[0].isoformat(),
            "end": temperature.index[-1].isoformat(),
            "temperature_mean": round(temperature.mean(), 4),
            "temperature_range": [round(temperature.min(), 2), round(temperature.max(), 2)],
            "humidity_mean": round(self.table["humidity"].mean(), 4) if "humidity" in self.table else None,
            "columns": self.columns,
            "ignored_columns": self.ignored,
            "reasons": self.reasons,
            "unit": self.unit,
            "clock": self.clock,
            "cadence_seconds": infer_sampling_interval(temperature.index).total_seconds(),
            "gaps": len(gaps),
            "longest_gaps": [{"after": time.isoformat(), "hours": round(gap, 2)} for time, gap in longest_gaps.items()],
            "removed": self.count_removed_readings(),
            "notes": self.notes,
        }

    def list_remarks(self) -> list[str]:
        """Return sentences about gaps and removed readings, followed by `notes`."""
        remarks = []
        if len(gaps := self._find_gaps()):
            texts = [f"{gaps.iloc[i]:.1f} h, after {gaps.index[i]:%d %B %Y, %H:%M}" for i in (-1, gaps.argmax())]
            suffix = f" The longest was {texts[1]}." if gaps.max() > gaps.iloc[-1] else ""
            remarks.append(f"Gaps of over an hour: {len(gaps)}. The latest was {texts[0]}.{suffix}")
        removed: dict[str, Counter[str]] = defaultdict(Counter)
        for name, reasons in self.count_removed_readings().items():
            removed[name if name in ("temperature", "humidity") else "other sensors"].update(reasons)
        for name, reasons in removed.items():
            counts = ", ".join(f"{count} ({reason})" for reason, count in reasons.items())
            remarks.append(f"Readings removed from {name}: {counts}.")
        return remarks + self.notes

    def __repr__(self) -> str:
        summary = self.summary()
        low, high = summary["temperature_range"]
        seconds = summary["cadence_seconds"]
        fields = {
            "Readings": f"{summary['readings']:,} from {summary['start']} to {summary['end']}",
            "Cadence": f"{seconds:g} s" if seconds < 60 else f"{seconds / 60:.3g} min",
            "Clock": self.clock,
            "Temperature": f"mean {summary['temperature_mean']:.2f} °C, from {low} to {high} (read as °{self.unit})",
            "Humidity": "none" if summary["humidity_mean"] is None else f"mean {summary['humidity_mean']:.1f} %",
        }
        lines = [f"{label:<13}{value}" for label, value in fields.items()]
        lines += ["", "Columns", *(f"  {name:<21}from {header!r}" for name, header in self.columns.items())]
        if self.ignored:
            lines.append(f"  {'not used':<21}{', '.join(map(repr, self.ignored))}")
        lines += ["", "Evidence", *(f"  {header!r}: {reason}" for header, reason in self.reasons.items())]
        if remarks := self.list_remarks():
            lines += ["", "Notes", *(f"  {remark}" for remark in remarks)]
        return "\n".join(lines)
