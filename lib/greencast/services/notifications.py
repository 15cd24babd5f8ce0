"""Formats alert events as messages, and sends them to ntfy or a webhook."""

import base64
import html
import os
import re
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import pandas as pd

from greencast.outlook.alerts import LEVELS
from greencast.outlook.formatting import format_duration
from greencast.preprocessing.cleaning import HOUR
from greencast.services import http

MAX_MESSAGE_BYTES = 1900  # ntfy converts a message over 4,096 bytes to an attachment; Discord rejects one over 2,000.
PRIORITIES = {"now": 5, "likely": 4, "possible": 3, "clear": 2}
NTFY_REFILL_SECONDS = 5.0  # ntfy's 429 has no Retry-After; by default it allows one more request in this time.
_DISCORD_HOST = re.compile(r"(.+\.)?discord(app)?\.com")


class Event(NamedTuple):
    house: str
    kind: str
    level: str  # An alert level, or "clear".
    message: str
    period_start: str | None = None  # In ISO 8601, if the event is about one night or day.
    period_end: str | None = None


class Channel(NamedTuple):
    url: str
    is_ntfy: bool

    @classmethod
    def from_address(cls, address: str) -> Channel:
        """Treat a URL of only a host and a topic as ntfy's. The prefix "ntfy+" or "json+" overrides that.

        A URL that contains "hook" is a webhook's, unless a label of its hostname is "ntfy".
        """
        prefix, url = re.fullmatch(r"(?s)(ntfy\+|json\+)?(.*)", address.strip()).groups()  # type: ignore[union-attr]
        parts = urlsplit(http.validate_url(url, "The address to notify"))
        if prefix:
            is_ntfy = prefix == "ntfy+"
        elif "ntfy" in str(parts.hostname).split("."):
            is_ntfy = bool(re.fullmatch(r"/[-\w]{1,64}/*", parts.path))
        else:
            is_ntfy = bool(re.fullmatch(r"/[-\w]{1,64}/?", parts.path)) and "hook" not in url.lower()
        if is_ntfy:
            url = parts._replace(path=parts.path.rstrip("/")).geturl()  # ntfy answers 404 to a trailing slash.
        elif _DISCORD_HOST.fullmatch(str(parts.hostname)) and "wait" not in parse_qs(parts.query):
            # Without `wait`, Discord answers 204 even if it does not save the message.
            url = parts._replace(query=f"{parts.query}&wait=true".lstrip("&")).geturl()
        return cls(url, is_ntfy)

    def __repr__(self) -> str:
        return "Channel(hidden)"


def group_events(events: list[Event]) -> list[list[Event]]:
    """Sort `events` by severity and split them into messages of at most MAX_MESSAGE_BYTES."""
    messages: list[list[Event]] = []
    for event in sorted(events, key=lambda event: [*LEVELS, "clear"].index(event.level)):
        event = event._replace(house=_truncate_text(event.house, 1000), message=_truncate_text(event.message, 400))
        if not messages or len(_format_events([*messages[-1], event]).encode()) > MAX_MESSAGE_BYTES - 50:
            messages.append([])
        messages[-1].append(event)
    return messages


def send_message(channel: Channel, message_id: str, created_at: str, events: list[Event], now: pd.Timestamp) -> None:
    """Post one message, or raise ServiceError. `created_at` is an ISO 8601 time; `message_id` identifies a repeat."""
    delay = now - pd.Timestamp(created_at)
    text = _format_events(events) + (f"\n(Written {format_duration(delay)} ago.)" if delay > HOUR / 2 else "")
    token = os.environ.get("GREENCAST_NOTIFY_TOKEN", "").strip()
    options = _build_post(channel, message_id, created_at, events, text)
    parts = urlsplit(channel.url)
    options["secrets"] = [*parts.path.split("/"), *(field.split("=", 1)[-1] for field in parts.query.split("&"))]
    options["rate_limit_seconds"] = NTFY_REFILL_SECONDS if channel.is_ntfy else None
    http.send_request("The notification service", "POST", channel.url, token, **options)


def _truncate_text(text: str, max_length: int) -> str:
    """Also replaces surrogates, which an undecodable file name has and UTF-8 cannot encode."""
    return text[:max_length].encode(errors="replace").decode()


def _format_events(events: list[Event]) -> str:
    return "\n".join(" ".join(f"{event.house[:80]}: {event.message}".split()) for event in events)


def _build_post(channel: Channel, message_id: str, created_at: str, events: list[Event], text: str) -> dict[str, Any]:
    first = events[0]
    headers = {"Idempotency-Key": message_id}
    suffix = f" (and {len(events) - 1} more)" if len(events) > 1 else ""
    title = " ".join(f"{first.house[:80]}: {first.message.partition('. ')[0].removesuffix('.')}{suffix}".split())
    if channel.is_ntfy:
        if not title.isascii() or not title.isprintable() or "=?" in title:
            title = f"=?UTF-8?B?{base64.b64encode(title.encode()).decode()}?="  # RFC 2047, which ntfy decodes.
        headers |= {"Title": title, "Priority": str(PRIORITIES[first.level])}
        return {"data": text.encode(), "headers": headers | {"Content-Type": "text/plain; charset=utf-8"}}
    alerts = [event._asdict() for event in events]
    body = {"id": message_id, "written": created_at, "title": title, "message": text, "alerts": alerts}
    # The fields that Slack and Discord display, with mentions disabled.
    chat_fields = {"text": html.escape(text, quote=False), "content": text, "allowed_mentions": {"parse": []}}
    return {"json": body | chat_fields, "headers": headers}
