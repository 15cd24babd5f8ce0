"""Turns each run's alerts into events. The table `alerts` holds the conditions that a grower has been told of."""

import sqlite3
from collections.abc import Iterator

import numpy as np
import pandas as pd

from greencast.models.pretrained.hourly import HIGH
from greencast.models.pretrained.risks import RISKS
from greencast.outlook import freshness
from greencast.outlook.alerts import LEVELS, Alert
from greencast.outlook.report_data import ReportData
from greencast.preprocessing.cleaning import HOUR
from greencast.services.notifications import Event
from greencast.site import advance_warnings, message_queue
from greencast.site.advance_warnings import MIN_CROSSING_GAP, Change, HouseHistory
from greencast.site.record import to_period_key

WEEK = 7 * 24 * HOUR
RISK_HOLD_TIME = 6 * HOUR
ANOMALY_HOLD_TIME = 3 * HOUR
FLAPPING_CLEAR_COUNT = 2  # After so many in a week, a warning clears only after FLAPPING_HOLD_TIME.
FLAPPING_HOLD_TIME = 24 * HOUR
ROUTINE_HEAT_MARGIN = 2.0  # °C above the previous three days' high
FAILED, STORAGE = "data/failed", "data/storage"
CLEAR_MESSAGES = {
    "unexpected": "The temperature is no longer far from its forecast.",
    "sensor/temperature": "The temperature sensor works again.",
    "sensor/humidity": "The humidity sensor works again.",
    "data/age": "The readings are current again.",
    "data/clock": "The readings are no longer dated in the future.",
    "data/model": "The saved model is of this house again.",
    FAILED: "The failure is over.",
    STORAGE: "Everything can be saved again.",
}


def update_alerts(database: sqlite3.Connection, report: ReportData, last_run: pd.Timestamp | None) -> list[Event]:
    """Return the events to send about a house, and store the conditions that they raise or clear."""
    logged = message_queue.load_events(database, report.house, report.issued_at - WEEK)
    run_interval = last_run and report.issued_at - last_run
    history = HouseHistory(advance_warnings.find_announced_levels(logged), logged, run_interval)
    changes = [*_update_conditions(database, report, history), *advance_warnings.find_advance_changes(report, history)]
    if not any(change.is_urgent for change in changes):
        return []
    for event, _, subject in changes:
        if subject:
            _set_level(database, report.house, subject, event.level, report.freshness.end)
    return list(dict.fromkeys(change.event for change in changes))


def update_failure(
    database: sqlite3.Connection, house: str, subject: str, message: str | None, now: pd.Timestamp
) -> list[Event]:
    """Raise the FAILED or STORAGE `subject`, or clear it if `message` is None. Return the event of a change."""
    is_active = database.execute("SELECT 1 FROM alerts WHERE house = ? AND subject = ?", [house, subject]).fetchone()
    if bool(is_active) == bool(message):
        return []
    event = Event(house, "data", "now" if message else "clear", message or CLEAR_MESSAGES[subject])
    _set_level(database, house, subject, event.level, now)
    return [event]


def list_failed_houses(database: sqlite3.Connection) -> list[str]:
    return [house for (house,) in database.execute("SELECT house FROM alerts WHERE subject = ?", [FAILED])]


def _update_conditions(database: sqlite3.Connection, report: ReportData, history: HouseHistory) -> Iterator[Change]:
    """Yield the changes of crossings and warnings, and update when each continuing one was last seen."""
    crossings = [alert for alert in report.main.alerts if alert.level == "now"]
    current = {alert.subject: alert for alert in [*crossings, *report.warnings] if alert.subject != STORAGE}
    query = "SELECT subject, level, seen FROM alerts WHERE house = ? AND subject NOT IN (?, ?)"
    rows = database.execute(query, [report.house, FAILED, STORAGE])
    stored = {subject: (level, pd.Timestamp(seen)) for subject, level, seen in rows}
    for subject, alert in current.items():
        level, last_seen = stored.get(subject, ("unlikely", None))
        is_new_crossing = (
            subject in RISKS and last_seen and alert.start.tz_localize(None) - last_seen > MIN_CROSSING_GAP
        )
        if is_new_crossing or LEVELS.index(alert.level) < LEVELS.index(level):
            yield Change(
                advance_warnings.build_event(report.house, alert), not _is_routine(alert, report, history), subject
            )
        else:
            _set_level(database, report.house, subject, level, report.freshness.end)
    for subject, (_, last_seen) in stored.items():
        if subject in current:
            continue
        absence = abs(report.freshness.end.tz_localize(None) - last_seen)
        if subject in RISKS and subject not in report.main.risks:  # Its threshold has been removed.
            _set_level(database, report.house, subject, "clear", last_seen)
        elif event := _build_justified_clear(report, subject, absence):
            clear_count = sum(logged[:2] == (event.kind, "clear") for logged in history.events)
            if subject in RISKS:
                yield Change(event, not history.is_busy, subject)
            elif clear_count < FLAPPING_CLEAR_COUNT or absence >= FLAPPING_HOLD_TIME:
                yield Change(event, True, subject)


def _is_routine(alert: Alert, report: ReportData, history: HouseHistory) -> bool:
    """Return whether a busy house's crossing is announced mould weather, or announced heat like the last days'."""
    if not (history.is_busy and alert.period and (alert.kind, to_period_key(alert.period[0])) in history.announced):
        return False
    earlier_highs = report.hourly_data.get_series("temperature", HIGH)[-84:-12]
    max_routine = np.fmax.reduce(earlier_highs, initial=-np.inf) + ROUTINE_HEAT_MARGIN
    return alert.kind == "humid" or (alert.kind == "heat" and report.latest["temperature"].value <= max_routine)


def _build_justified_clear(report: ReportData, subject: str, absence: pd.Timedelta) -> Event | None:
    """Return the event that clears a condition, if current readings show that it is over."""
    kind, _, subtype = subject.partition("/")
    if subtype in freshness.SUBTYPES:
        is_over = report.freshness.status == "current" and absence > pd.Timedelta(0)
    elif kind == "sensor":
        is_over = report.freshness.status != "silent" and subtype in report.latest
    elif kind == "data":
        is_over = True
    elif kind == "unexpected":
        is_crossed = any(alert.level == "now" and alert.kind != "humid" for alert in report.main.alerts)
        is_over = absence >= ANOMALY_HOLD_TIME and report.can_judge("cold") and not is_crossed
    else:
        is_remote = max(report.main.probabilities.get(kind, [1])) < advance_warnings.MAX_CLEARED_PROBABILITY
        is_over = report.main.risks[kind] == "unlikely" and (is_remote or absence >= RISK_HOLD_TIME)
        return advance_warnings.build_clear_event(report, kind) if is_over else None
    return Event(report.house, kind, "clear", CLEAR_MESSAGES[subject]) if is_over else None


def _set_level(database: sqlite3.Connection, house: str, subject: str, level: str, time: pd.Timestamp) -> None:
    if level == "clear":
        database.execute("DELETE FROM alerts WHERE house = ? AND subject = ?", [house, subject])
    else:
        row = house, subject, level, time.tz_localize(None).isoformat()
        database.execute("INSERT OR REPLACE INTO alerts VALUES (?, ?, ?, ?)", row)
