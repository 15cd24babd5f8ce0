"""A site's SQLite archive: its schema, and the forecasts that it stores. docs/unattended.md describes the tables."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from greencast.errors import InputError
from greencast.site import migration, record

FORMAT = 2
BUSY_TIMEOUT_SECONDS = 10
# A new archive is created in format 1 and migrated, so that each table is defined once.
FORMAT_1_SCHEMA = """
BEGIN;
CREATE TABLE forecasts (house TEXT, data_end TEXT, written TEXT, outlook BLOB, PRIMARY KEY (house, data_end));
CREATE TABLE periods (house TEXT, start TEXT, written TEXT, period TEXT, limits TEXT, PRIMARY KEY (house, start));
CREATE TABLE alerts (house TEXT, subject TEXT, level TEXT, seen TEXT, PRIMARY KEY (house, subject));
CREATE TABLE messages (id TEXT PRIMARY KEY, written TEXT, events TEXT, delivered INTEGER DEFAULT 0);
PRAGMA user_version = 1;
COMMIT;
"""


class NewerArchiveError(InputError):
    """The archive's format is newer than FORMAT."""


class HouseState(NamedTuple):
    data_end: str  # As in the last run's outlook.json.
    first_seen: pd.Timestamp  # The first run with that `data_end`.
    last_run: pd.Timestamp


@contextmanager
def open_archive(path: Path | str) -> Iterator[sqlite3.Connection]:
    """Open, create or migrate the archive at `path`. A newer or corrupt one raises an error and is not modified."""
    with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS)) as database:
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise NewerArchiveError(f"it has format {version}, newer than this greencast reads; upgrade greencast")
        if version < 1:
            database.executescript(FORMAT_1_SCHEMA)
        if version < 2:
            migration.migrate_to_format_2(database)
        yield database


def load_house_states(database: sqlite3.Connection) -> dict[str, HouseState]:
    rows = database.execute("SELECT house, data_end, first_seen, last_run FROM houses")
    return {house: HouseState(data_end, *map(pd.Timestamp, times)) for house, data_end, *times in rows}


def store_forecast(database: sqlite3.Connection, summary: dict[str, Any]) -> None:
    """Store an outlook.json: the first for each `data_end`, each period's last before its start, and its alerts."""
    house, data_end, written = (summary[key] for key in ("house", "data_end", "written"))
    database.execute(
        "INSERT INTO houses VALUES (?1, ?2, ?3, ?3) ON CONFLICT (house) DO UPDATE "
        "SET first_seen = CASE data_end WHEN ?2 THEN first_seen ELSE ?3 END, data_end = ?2, last_run = ?3",
        [house, data_end, written],
    )
    for alert in summary["alerts"]:
        if "period_start" in alert and alert["level"] != "now":
            record.store_shown_alert(database, summary, alert["kind"], alert["period_start"], alert["level"])
    row = house, data_end, written, zlib.compress(json.dumps(summary).encode())
    if database.execute("INSERT OR IGNORE INTO forecasts VALUES (?, ?, ?, ?)", row).rowcount:
        thresholds = json.dumps(summary["thresholds"])
        for period in summary["periods"]:
            if period["start"][:19] > data_end[:19]:
                period_row = house, period["start"], written, json.dumps(period), thresholds
                database.execute("INSERT OR REPLACE INTO periods VALUES (?, ?, ?, ?, ?)", period_row)
