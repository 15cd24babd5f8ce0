"""The archive's messages: queued in one transaction with the alerts that cause them, and delivered afterwards."""

import json
import sqlite3
import uuid
from typing import NamedTuple

import pandas as pd

from greencast.preprocessing.cleaning import HOUR
from greencast.services.http import ServiceError
from greencast.services.notifications import Channel, Event, group_events, send_message
from greencast.site.record import to_period_key

ABANDONED = -1  # The value of `delivered` for a message whose content the service has rejected for MAX_REJECTED_TIME.
MAX_REJECTED_TIME = 24 * HOUR
MAX_RETRY_DELAY = 24 * HOUR


class LoggedEvent(NamedTuple):
    kind: str
    level: str
    start: str | None  # The key of its period.
    message_id: str


def enqueue_events(database: sqlite3.Connection, events: list[Event], now: pd.Timestamp) -> None:
    for message in group_events(events):
        row = uuid.uuid4().hex, now.isoformat(), json.dumps(message)
        database.execute("INSERT INTO messages (id, written, events) VALUES (?, ?, ?)", row)
        store_events(database, row[0], message, now)


def store_events(database: sqlite3.Connection, message_id: str, events: list[Event], time: pd.Timestamp) -> None:
    written = time.tz_convert("UTC").isoformat(timespec="seconds")
    for event in events:
        row = event.house, written, event.kind, event.level, event.period_start and to_period_key(event.period_start)
        database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", [*row, message_id])


def load_events(database: sqlite3.Connection, house: str, since: pd.Timestamp) -> list[LoggedEvent]:
    """Return the events about `house` that were queued after the UTC time `since`, oldest first."""
    query = "SELECT kind, level, start, message FROM events WHERE house = ? AND written > ? ORDER BY rowid"
    return [LoggedEvent(*row) for row in database.execute(query, [house, since.isoformat(timespec="seconds")])]


def deliver_messages(database: sqlite3.Connection, channel: Channel, now: pd.Timestamp) -> list[str]:
    """Send the queued messages, oldest first, and return the errors. Only a rejected message is overtaken."""
    errors: list[str] = []
    query = "SELECT id, written, events, retry_at FROM messages WHERE delivered = 0 ORDER BY rowid"
    for message_id, written, events, retry_at in database.execute(query).fetchall():
        if retry_at and now < pd.Timestamp(retry_at):
            return [*errors, "The notification service has asked for a pause. A later run will try again."]
        try:
            send_message(channel, message_id, written, [Event(*fields) for fields in json.loads(events)], now)
        except ServiceError as error:
            if error.is_permanent and now - pd.Timestamp(written) > MAX_REJECTED_TIME:
                _update_message(database, message_id, ABANDONED)
                errors.append(f"{error.message} It has rejected this message for a day, so it is not sent again.")
                continue
            if error.retry_after:
                _update_message(database, message_id, 0, retry_at=now + min(error.retry_after, MAX_RETRY_DELAY))
            errors.append(f"{error.message} The next run will try again.")
            if not error.is_permanent:
                break
        else:
            _update_message(database, message_id, 1, sent=now)
    return list(dict.fromkeys(errors))


def _update_message(
    database: sqlite3.Connection,
    message_id: str,
    delivered: int,
    sent: pd.Timestamp | None = None,
    retry_at: pd.Timestamp | None = None,
) -> None:
    row = delivered, sent and sent.isoformat(), retry_at and retry_at.isoformat(), message_id
    with database:
        database.execute("UPDATE messages SET delivered = ?, sent = ?, retry_at = ? WHERE id = ?", row)
