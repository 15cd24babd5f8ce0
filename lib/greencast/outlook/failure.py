"""Marks a directory's outputs as out of date after a failed run, even if no new file can be created."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from greencast.files import write_atomically
from greencast.outlook import page
from greencast.outlook.alerts import Alert
from greencast.outlook.periods import format_weekday_name, get_period_bounds
from greencast.preprocessing.cleaning import HOUR


def mark_failed(
    directory: Path,
    house: str,
    reason: str,
    now: pd.Timestamp,
    create: bool = False,
    index_name: str | None = None,
    alerts: Sequence[Alert] = (),
) -> None:
    """Replace the alerts of the JSON and pages in `directory` with `reason` and the current `alerts`.

    Missing files are written only if `create`. A new page links to `index_name` in the parent directory.
    """
    summary = load_summary(json_path := directory / "outlook.json")
    if summary is not None or (create and not json_path.exists()):
        summary = _mark_summary(summary or {"house": house, "hours": [], "periods": []}, reason, now, alerts)
        _replace_file(json_path, json.dumps(summary, indent=1) + "\n", json.dumps(summary))
    message = " ".join([reason, *(alert.heading for alert in alerts)])
    for name in ["report.html", *page.INDEX_NAMES]:
        html = page.load_own_page(path := directory / name)
        if html is not None or (create and name == "report.html" and not path.exists()):
            pages = [page.render_failure(previous, house, message, index_name) for previous in (html, None)]
            _replace_file(path, *pages)


def load_summary(path: Path) -> dict[str, Any] | None:
    """Return the content of an outlook.json, or None if `path` is missing or holds anything else."""
    try:
        summary = json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
    return summary if isinstance(summary, dict) and "hours" in summary and "house" in summary else None


def _mark_summary(summary: dict[str, Any], reason: str, now: pd.Timestamp, alerts: Sequence[Alert]) -> dict[str, Any]:
    time = now.isoformat(timespec="seconds")
    summary["alerts"] = [{"kind": "data", "level": "now", "start": time, "message": f"The forecast failed. {reason}"}]
    summary["alerts"] += [alert.to_dict() for alert in alerts]
    levels = {alert.kind: alert.level for alert in reversed(alerts)}
    summary["risks"] = {risk: levels.get(risk, "unknown") for risk in summary.get("risks", {})}
    for period in summary["periods"]:
        period["name"] = format_weekday_name(get_period_bounds(pd.Timestamp(period["start"]))[0])
    if "data_end" in summary:
        data_end = pd.Timestamp(summary["data_end"]).to_pydatetime().astimezone()
        summary["data_age_hours"] = round(abs(now - data_end) / HOUR, 1)
    summary.pop("what_if", None)
    return summary | {"failed": {"time": time, "message": reason}}


def _replace_file(path: Path, content: str, short_content: str) -> None:
    """On a full disk or in a read-only directory, overwrite the file's own blocks, or at worst empty it."""
    try:
        write_atomically(path, content.encode(errors="replace"))
    except OSError:
        with suppress(OSError), path.open("r+b", buffering=0) as file:
            byte_count = 0
            with suppress(OSError):
                byte_count = file.write(short_content.encode(errors="replace"))
            file.truncate(byte_count)
