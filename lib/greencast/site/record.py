"""A house's record: last week's forecasts and alerts, scored against what was then observed."""

import json
import sqlite3
from collections import defaultdict
from typing import Any

import pandas as pd

from greencast.outlook.observations import Observations
from greencast.outlook.report_data import Outcome, ReportData, ScoredAlert
from greencast.preprocessing.cleaning import HOUR

OUTCOME_DAYS = 7


def to_period_key(start: str | pd.Timestamp) -> str:
    """Return a period's start in local time without its offset, so that naming a time zone does not change it."""
    return (start if isinstance(start, str) else start.isoformat())[:19]


def store_shown_alert(database: sqlite3.Connection, summary: dict[str, Any], kind: str, start: str, level: str) -> None:
    """Keep when an advance alert was first in an outlook.json `summary`, and its worst level."""
    database.execute(
        "INSERT INTO period_alerts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (house, start, kind) DO UPDATE "
        "SET level = excluded.level WHERE excluded.level = 'likely'",
        [summary["house"], to_period_key(start), kind, level, summary["written"], summary["data_end"]],
    )


def compute_outcomes(database: sqlite3.Connection, report: ReportData) -> tuple[Outcome, ...]:
    """Score the stored periods of the last OUTCOME_DAYS, skipping those with too few readings."""
    since = to_period_key(report.data_end - 24 * OUTCOME_DAYS * HOUR)
    query = "SELECT written, period, limits FROM periods WHERE house = ? AND start > ? AND start < ? ORDER BY start"
    rows = database.execute(query, [report.house, since, to_period_key(report.data_end)]).fetchall()
    if not rows:
        return ()
    shown_alerts = _load_shown_alerts(database, report, since)
    observations = Observations.from_hourly(report.hourly_data)
    outcomes = {}
    for written, *documents in rows:
        period, thresholds = map(json.loads, documents)
        start, end = (pd.Timestamp(to_period_key(period[key])) for key in ("start", "end"))
        if not (crossings := observations.find_crossings(start, end, thresholds)):
            continue
        scored = []
        for risk, crossing in crossings.items():
            alert, data_end = shown_alerts[to_period_key(start)].get(risk, (None, None))
            if crossing is None:
                scored += [alert._replace(result="false")] if alert else []
            else:
                scored.append(alert if alert and data_end <= crossing else ScoredAlert(risk, "missed"))
        extreme = "low" if "low" in period else "high"
        observed = observations.get_extreme(start, end, extreme)
        outcomes[start] = Outcome(start, extreme, _to_local_time(written, report), period[extreme], observed, scored)
    return tuple(outcomes.values())


def _load_shown_alerts(database: sqlite3.Connection, report: ReportData, since: str) -> dict[str, dict[str, Any]]:
    """Return each alert, scored as right, and the local `data_end` at which it was first shown, by period and risk."""
    query = (
        "SELECT start, kind, min(sent) FROM events JOIN messages ON id = message "
        "WHERE house = ? AND events.written > ? AND level IN ('likely', 'possible') GROUP BY start, kind"
    )
    earliest = (report.issued_at - report.freshness.unchanged_for - 24 * (OUTCOME_DAYS + 3) * HOUR).isoformat()
    sent_times = {(start, kind): sent for start, kind, sent in database.execute(query, [report.house, earliest])}
    query = "SELECT start, kind, level, written, data_end FROM period_alerts WHERE house = ? AND start >= ?"
    shown: dict[str, dict[str, Any]] = defaultdict(dict)
    for start, kind, level, written, data_end in database.execute(query, [report.house, since]):
        sent = sent_times.get((start, kind))
        alert = ScoredAlert(
            kind, "right", level, _to_local_time(written, report), sent and _to_local_time(sent, report)
        )
        shown[start][kind] = alert, pd.Timestamp(to_period_key(data_end))
    return shown


def _to_local_time(time: str, report: ReportData) -> pd.Timestamp:
    local = report.issued_at_local
    if local.tz:
        return pd.Timestamp(time).tz_convert(local.tz)
    return local + (pd.Timestamp(time) - report.issued_at).round("s")
