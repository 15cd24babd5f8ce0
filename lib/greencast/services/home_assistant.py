"""A client of Home Assistant's REST API: fetches readings, and publishes the forecast as sensor states."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from greencast.errors import InputError
from greencast.outlook import text
from greencast.outlook.report_data import ReportData
from greencast.preprocessing.cleaning import HOUR, infer_sampling_interval
from greencast.services import http
from greencast.services.failed_logins import FILE_NAME, LoginRecord

SERVICE = "Home Assistant"
TOKEN_VARIABLE = "GREENCAST_HA_TOKEN"
HISTORY_WINDOW, STATISTICS_WINDOW = pd.Timedelta(days=10), pd.Timedelta(days=65)
ENTITY_PATTERN = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+")
_RETRY_ADVICE = f"Create a new token, or delete .greencast/{FILE_NAME} to try this one again."


class HomeAssistant:
    """A client for one run, which began at `now`. Failed logins are recorded in `state_directory`."""

    def __init__(self, url: str, state_directory: Path | None = None, now: pd.Timestamp | None = None) -> None:
        self._url = url.rstrip("/")
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        self._now = now or pd.Timestamp.now("UTC")
        self._logins = LoginRecord(self._url, self._token, state_directory)
        self._consecutive_errors: list[http.ServiceError] = []
        self._statistics_note = ""

    @cached_property
    def config(self) -> dict[str, Any]:
        """Includes `time_zone`, `latitude` and `longitude`."""
        return dict(self._call_api("GET", "config"))

    @cached_property
    def states(self) -> dict[str, dict[str, Any]]:
        return {state["entity_id"]: state for state in self._call_api("GET", "states")}

    def fetch_readings(self, entities: Mapping[str, str], now: pd.Timestamp) -> tuple[pd.DataFrame, list[str]]:
        """Return a table in the server's timezone, with a column "name (unit)" per key of `entities`; and notes.

        A numeric state holds until the next state, or until `now`: Home Assistant records only changes.
        Readings within HISTORY_WINDOW of `now` come from the history, and older ones from the hourly statistics.
        """
        now = now.tz_convert("UTC").floor("s")
        try:
            if unknown := [entity for entity in entities.values() if entity not in self.states]:
                raise InputError(f"{SERVICE} has no entity {', '.join(unknown)}.")
            changes = self._fetch_changes(list(entities.values()), now)
            _validate_temperature(entities["temperature"], changes, now)
            start = max(changes[entities["temperature"]].index[0], now - HISTORY_WINDOW)
            table = _resample_changes(changes, self._fetch_statistics(list(changes), now), start, now)
            notes = [self._statistics_note] if self._statistics_note else []
            columns = {}
            for name, entity in entities.items():
                unit = self.states[entity]["attributes"].get("unit_of_measurement", "")
                if entity in table:
                    columns[f"{name} ({unit})".removesuffix(" ()")] = table[entity]
            return pd.DataFrame(columns).tz_convert(self.config["time_zone"]).rename_axis("time"), notes
        except InputError:
            raise
        except LookupError, TypeError, ValueError, AttributeError:
            raise http.ServiceError(f"{SERVICE} sent a reply that is not what was asked for.") from None

    def publish_states(self, slug: str, house: str, report: ReportData | None) -> None:
        """Set the three sensors `sensor.greencast_<slug>_*`. Without a `report`, they show that the house failed."""
        keys = {"tonight": "tonight_low", "tomorrow": "tomorrow_high"}  # By the period's name.
        states: dict[str, tuple[Any, dict[str, Any]]] = dict.fromkeys(keys.values(), ("unavailable", {}))
        states["alert"] = "failed", {}
        if report:
            for period in text.get_headline_periods(report.main):
                key = keys[period.name]
                celsius = period.value, period.lower, period.upper
                value, lower, upper = (round(report.units.convert_value(number), 1) for number in celsius)
                metadata = {"unit_of_measurement": report.units.get_symbol(), "device_class": "temperature"}
                states[key] = value, metadata | {"lower": lower, "upper": upper, "start": period.start.isoformat()}
            level = report.all_alerts[0].level
            alerts = [alert.to_dict() for alert in report.alerts]
            states["alert"] = "none" if level == "unlikely" else level, {"alerts": alerts}
        for key, (state, attributes) in states.items():
            friendly_name = f"{house} {key.replace('_', ' ')}"
            body = {"state": str(state), "attributes": attributes | {"friendly_name": friendly_name}}
            self._call_administrator_api(f"states/sensor.greencast_{slug}_{key}", json=body)

    def _fetch_changes(self, entities: list[str], now: pd.Timestamp) -> dict[str, pd.Series]:
        """Return each entity's states up to `now`, by the time of their change, with NaN for a non-numeric one."""
        path = f"history/period/{quote((now - HISTORY_WINDOW).isoformat())}"
        query = {"filter_entity_id": ",".join(entities), "end_time": now.isoformat()}
        query |= {"minimal_response": "", "no_attributes": ""}
        history = {rows[0]["entity_id"]: rows for rows in self._call_api("GET", path, params=query) if rows}
        changes = {}
        for entity in entities:
            # The history lacks the current state if its row is not committed yet, or has been purged.
            rows = [*history.get(entity, []), self.states[entity]]
            times = pd.to_datetime([row["last_changed"] for row in rows], format="ISO8601", utc=True)
            values = pd.Series(pd.to_numeric([row["state"] for row in rows], errors="coerce"), times, float)
            values = values.sort_index(kind="stable")
            values.index = values.index.floor("s")
            changes[entity] = values[~values.index.duplicated(keep="last")].loc[:now]
        return {entity: values for entity, values in changes.items() if len(values)}

    def _fetch_statistics(self, entities: list[str], now: pd.Timestamp) -> dict[str, pd.Series]:
        """Return hourly means by entity. After a failure, which sets `_statistics_note`, the run requests no more."""
        consequence = f"Only its last {HISTORY_WINDOW.days} days are used."
        if self._logins.is_administrator is None and not self._logins.save():
            self._statistics_note = f"A refusal by {SERVICE} could not be recorded on this disk. {consequence}"
        if self._statistics_note:
            return {}
        start = (now - STATISTICS_WINDOW).isoformat()
        body = {"start_time": start, "statistic_ids": entities, "period": "hour", "types": ["mean"]}
        try:
            response = self._call_administrator_api("services/recorder/get_statistics?return_response", json=body)
        except http.ServiceError as error:
            self._statistics_note = f"{error.message} {consequence}"
            return {}
        means = {}
        for entity, rows in response["service_response"]["statistics"].items():
            if rows:
                times = pd.to_datetime([row["start"] for row in rows], utc=True)
                means[entity] = pd.Series([row.get("mean") for row in rows], times, float)
        return means

    def _call_api(self, method: str, path: str, **options: Any) -> Any:
        """Call an endpoint that is open to every user."""
        self._raise_if_blocked()
        try:
            response = http.fetch_json(SERVICE, method, f"{self._url}/api/{path}", self._token, **options)
        except http.ServiceError as error:
            self._consecutive_errors.append(error)
            if error.status == 401:
                self._logins.record_login(False, self._now)
            raise
        self._consecutive_errors.clear()
        self._logins.record_login(True, self._now)
        return response

    def _call_administrator_api(self, path: str, **options: Any) -> Any:
        """POST to an endpoint for administrators, unless the token is known not to be an administrator's."""
        self._raise_if_blocked()
        # `config` is open to every user, so a 401 after it is caused by the role and not by the token.
        if self._logins.is_administrator is not False and self.config:
            try:
                response = http.fetch_json(SERVICE, "POST", f"{self._url}/api/{path}", self._token, **options)
            except http.ServiceError as error:
                if error.status != 401:
                    raise
                self._logins.record_role(False)
            else:
                self._logins.record_role(True)
                return response
        raise http.ServiceError(f"{SERVICE} needs an administrator's token for older days and for publishing.", 401)

    def _raise_if_blocked(self) -> None:
        """Raise in place of a request that would be another failed login, or another timeout for every house."""
        if not self._token:
            raise InputError(f"Set {TOKEN_VARIABLE} to a long-lived access token of {SERVICE}.")
        errors = [error for error in self._consecutive_errors if not error.is_permanent]
        if len(errors) > 1 or any(error.status in (401, 403, 429) for error in errors):
            raise errors[-1]
        if self._logins.is_suspended(self._now):
            problem = (
                f"{SERVICE} refused the token repeatedly, so it is withheld to keep this computer from being banned."
            )
            raise http.ServiceError(f"{problem} {_RETRY_ADVICE}", 401)


def _validate_temperature(entity: str, changes: dict[str, pd.Series], now: pd.Timestamp) -> None:
    """Reject a temperature with no change in HISTORY_WINDOW, which holding its state would present as healthy."""
    values = changes.get(entity)
    if values is None or values.loc[now - HISTORY_WINDOW :].nunique() < 2:
        problem = f"{SERVICE} has no recent history of {entity}, or only one value."
        raise InputError(f"{problem} Is the sensor working, and is it recorded?")


def _resample_changes(
    changes: dict[str, pd.Series], hourly_means: dict[str, pd.Series], start: pd.Timestamp, end: pd.Timestamp
) -> pd.DataFrame:
    """Forward-fill `changes` on a grid from `start` to `end`, so that means are time-weighted, after `hourly_means`."""
    is_fast = infer_sampling_interval(max(changes.values(), key=len).index) < pd.Timedelta(minutes=4)
    step = "1min" if is_fast else "5min"
    grid = pd.date_range(start.ceil(step), end, freq=step).union([start, end])
    older = {
        entity: means[means.index + HOUR <= max(changes[entity].index[0], start)]
        for entity, means in hourly_means.items()
    }
    for means in older.values():
        grid = grid.union(means.index)
    table = pd.DataFrame({entity: values.reindex(grid, method="ffill") for entity, values in changes.items()})
    for entity, means in older.items():
        table.loc[means.index, entity] = means
    return table
