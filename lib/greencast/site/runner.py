"""One unattended run: forecast every house, archive the forecasts, write the pages and send notifications.

Runs may overlap or be killed. Alerts and their messages are stored in one transaction, under a lock, before any is
sent, so a message is duplicated only if the process dies between its delivery and the update of its row.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from greencast.errors import InputError, suppress_traceback
from greencast.outlook.alerts import Alert
from greencast.outlook.builder import Outlook
from greencast.outlook.overview import Failure, rank_house
from greencast.outlook.stale_reports import apply_freshness
from greencast.services.home_assistant import HomeAssistant
from greencast.services.notifications import Event
from greencast.site import alert_state, archive, identity, message_queue, outputs, record
from greencast.site.alert_state import FAILED, STORAGE
from greencast.site.configuration import SiteConfig, make_slugs
from greencast.site.fallback_archive import run_with_archive
from greencast.site.house_forecasts import SiteForecaster
from greencast.site.house_pool import HousePool
from greencast.site.site_file import load_minimal_config, parse_site_config

MAX_OVERLAP = pd.Timedelta(minutes=30)  # A run does nothing if one that started up to this much later has finished.


class SiteRunResult(NamedTuple):
    houses: dict[str, Outlook | Failure]  # By directory name, most important first.
    undelivered: list[str]  # Errors from sending messages or publishing states.
    page: Path
    unsaved: list[str]  # Errors from the archive or from writing the pages.


@suppress_traceback
def run(site_file: str | os.PathLike[str], now: pd.Timestamp | None = None) -> SiteRunResult:
    """Run the site that the TOML file `site_file` describes. `now`, a timezone-aware time, replaces the system time."""
    if now is not None and getattr(now, "tzinfo", None) is None:
        raise InputError(f"now should be a time with a time zone, such as pd.Timestamp.now('UTC'); got {now!r}.")
    now = pd.Timestamp.now("UTC") if now is None else pd.Timestamp(now).tz_convert("UTC")
    if not (path := Path(site_file).expanduser()).is_file():
        raise InputError(f"{path} is not a file. Make one with: greencast init LOGGER_FILE")
    site = replace(load_minimal_config(path), has_site_file=True)
    with report_failure(site, now):
        site = parse_site_config(path, site)
    return run_site(site, now)


def run_site(site: SiteConfig, now: pd.Timestamp) -> SiteRunResult:
    """Run `site` at the UTC time `now`. Without an overview there is one house, whose failure raises InputError."""
    with report_failure(site, now), HousePool() as pool:
        known_houses = identity.load_known_houses(site)
        forecaster = SiteForecaster(site, now, known_houses)
        results = forecaster.forecast_houses(pool)
        if not site.has_overview and isinstance(results[0], Failure):
            raise InputError(results[0].reason)
        known_slugs = {name: house.slug for name, house in known_houses.items()}
        slugs = make_slugs([result.house for result in results], known=known_slugs) if site.has_overview else [""]
        houses = dict(zip(slugs, results, strict=True))
        result = run_with_archive(site.state_directory, partial(_complete_run, site, houses, now, pool))
    if site.publish and forecaster.home_assistant:
        result.undelivered.extend(_publish_results(forecaster.home_assistant, list(result.houses.values())))
    return result


@contextmanager
def report_failure(site: SiteConfig, now: pd.Timestamp) -> Iterator[None]:
    """On any exception, mark the pages of `site` as out of date and send a notification; then re-raise."""

    def send_failure(database: sqlite3.Connection, _: str | None) -> None:
        with database:
            events = alert_state.update_failure(database, site.title, FAILED, f"The forecast failed. {reason}", now)
            message_queue.enqueue_events(database, events, now)
        _deliver_messages(database, site, now)

    try:
        yield
    except Exception as error:
        reason = site.describe_error(error)
        try:
            outputs.mark_site_failed(site, reason, now)
        finally:
            if site.channel:
                run_with_archive(site.state_directory, send_failure)
        raise


def _complete_run(
    site: SiteConfig,
    houses: dict[str, Outlook | Failure],
    now: pd.Timestamp,
    pool: HousePool,
    database: sqlite3.Connection,
    archive_problem: str | None,
) -> SiteRunResult:
    """Add what the archive knows to `houses`, write their files, store them, and send their events."""
    states = archive.load_house_states(database)
    houses = _add_history(database, houses, states, archive_problem)
    houses = dict(sorted(houses.items(), key=lambda item: rank_house(item[1])))
    if any(now < state.last_run < now + MAX_OVERLAP for state in states.values()):
        return SiteRunResult(houses, [], outputs.get_page_path(site), [])
    unsaved = [*filter(None, [archive_problem]), *outputs.write_outputs(site, houses, now, pool)]
    with database:
        for result in houses.values():
            if isinstance(result, Outlook):
                archive.store_forecast(database, result.summary())
        if site.channel:
            events = _collect_events(database, site, list(houses.values()), states, now)
            events += alert_state.update_failure(database, site.title, STORAGE, " ".join(unsaved), now)
            message_queue.enqueue_events(database, events, now)
    return SiteRunResult(houses, _deliver_messages(database, site, now), outputs.get_page_path(site), unsaved)


def _add_history(
    database: sqlite3.Connection,
    houses: dict[str, Outlook | Failure],
    states: dict[str, archive.HouseState],
    archive_problem: str | None,
) -> dict[str, Outlook | Failure]:
    """Return `houses` with their records, and with the freshness that earlier runs and the other houses imply."""
    outlooks = {slug: result for slug, result in houses.items() if isinstance(result, Outlook)}
    min_age = min((abs(outlook.freshness.age) for outlook in outlooks.values()), default=None)
    for slug, outlook in outlooks.items():
        freshness = outlook.freshness._replace(lag=outlook.freshness.age - min_age)
        state = states.get(outlook.house)
        is_last_row = freshness.end - outlook.data_end <= freshness.max_age  # Otherwise the sensor has its own alert.
        if state and state.data_end == outlook.data_end.isoformat() and is_last_row:
            freshness = freshness._replace(unchanged_for=max(outlook.issued_at - state.first_seen, pd.Timedelta(0)))
        outlook = apply_freshness(outlook, freshness)
        warnings = outlook.warnings
        if archive_problem:
            warnings = [*warnings, Alert("data", "now", outlook.issued_at_local, archive_problem, subtype="storage")]
        outlooks[slug] = replace(outlook, warnings=warnings, outcomes=record.compute_outcomes(database, outlook))
    return houses | outlooks


def _collect_events(
    database: sqlite3.Connection,
    site: SiteConfig,
    results: list[Outlook | Failure],
    states: dict[str, archive.HouseState],
    now: pd.Timestamp,
) -> list[Event]:
    events = []
    for result in results:
        message = f"The forecast failed. {result.reason}" if isinstance(result, Failure) else None
        events += alert_state.update_failure(database, result.house, FAILED, message, now)
        if isinstance(result, Outlook):
            state = states.get(result.house)
            events += alert_state.update_alerts(database, result, state.last_run if state else None)
    for house in set(alert_state.list_failed_houses(database)) - {result.house for result in results}:
        if house != site.title and site.has_overview:  # It has been removed, which is no recovery.
            alert_state.update_failure(database, house, FAILED, None, now)
        elif any(isinstance(result, Outlook) for result in results):
            events += alert_state.update_failure(database, house, FAILED, None, now)
    return events


def _deliver_messages(database: sqlite3.Connection, site: SiteConfig, now: pd.Timestamp) -> list[str]:
    return message_queue.deliver_messages(database, site.channel, now) if site.channel else []


def _publish_results(client: HomeAssistant, results: list[Outlook | Failure]) -> list[str]:
    try:
        for slug, result in zip(make_slugs([result.house for result in results], "a-z0-9"), results, strict=True):
            client.publish_states(slug.replace("-", "_"), result.house, None if isinstance(result, Failure) else result)
    except InputError as error:
        return [f"{error.message} The forecast was not published to it."]
    return []
