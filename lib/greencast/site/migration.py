"""Migrates an archive from format 1, whose alerts belong to no period, to format 2."""

import json
import sqlite3
import zlib

import pandas as pd

from greencast.models.pretrained.risks import RISKS
from greencast.outlook.periods import get_period_bounds
from greencast.services.notifications import Event
from greencast.site import message_queue, record

FORMAT_2_STATEMENTS = [
    "CREATE TABLE houses (house TEXT PRIMARY KEY, data_end TEXT, first_seen TEXT, last_run TEXT)",
    "CREATE TABLE period_alerts (house TEXT, start TEXT, kind TEXT, level TEXT, written TEXT, data_end TEXT, "
    "PRIMARY KEY (house, start, kind))",
    "CREATE TABLE events (house TEXT, written TEXT, kind TEXT, level TEXT, start TEXT, message TEXT)",
    "CREATE INDEX events_by_house ON events (house, written)",
    "ALTER TABLE messages ADD COLUMN sent TEXT",
    "ALTER TABLE messages ADD COLUMN retry_at TEXT",
    "CREATE INDEX undelivered_messages ON messages (delivered) WHERE delivered = 0",
    "UPDATE messages SET sent = written WHERE delivered",
    "INSERT INTO houses SELECT house, data_end, written, written FROM forecasts "
    "WHERE rowid IN (SELECT max(rowid) FROM forecasts GROUP BY house)",
    "DELETE FROM alerts WHERE subject IN ('cold', 'heat', 'humid') AND level != 'now'",  # Replaced by `events`.
    "PRAGMA user_version = 2",
]


def migrate_to_format_2(database: sqlite3.Connection) -> None:
    """Add the new tables in one transaction, filled from the messages and from the forecasts that the record shows."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        for statement in FORMAT_2_STATEMENTS:
            database.execute(statement)
        periods = _restore_shown_alerts(database)
        for message_id, written, events in database.execute("SELECT id, written, events FROM messages").fetchall():
            restored = [Event(*fields) for fields in json.loads(events)]
            restored = [event._replace(period_start=periods.get((event.house, event.message))) for event in restored]
            message_queue.store_events(database, message_id, restored, pd.Timestamp(written))


def _restore_shown_alerts(database: sqlite3.Connection) -> dict[tuple[str, str], str]:
    """Fill `period_alerts`, and return the start of each raised risk's period by house and message text."""
    query = (
        "SELECT outlook FROM houses JOIN forecasts USING (house) "
        f"WHERE forecasts.data_end > date(substr(houses.data_end, 1, 10), '-{record.OUTCOME_DAYS + 3} days') "
        "ORDER BY written"
    )
    periods = {}
    for (compressed,) in database.execute(query):
        summary = json.loads(zlib.decompress(compressed))
        for alert in summary["alerts"]:
            if alert["kind"] not in RISKS:
                continue
            time = pd.Timestamp(summary["data_end"] if alert["level"] == "now" else alert["start"])
            periods[summary["house"], alert["message"]] = start = get_period_bounds(time)[0].isoformat()
            if alert["level"] != "now":
                record.store_shown_alert(database, summary, alert["kind"], start, alert["level"])
    return periods
