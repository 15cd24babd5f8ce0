"""Decides when the alert for a coming night or day is sent, escalated or withdrawn."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from greencast.outlook.alerts import LEVELS, Alert
from greencast.outlook.report_data import ReportData
from greencast.preprocessing.cleaning import HOUR
from greencast.services.notifications import Event
from greencast.site.message_queue import LoggedEvent
from greencast.site.record import to_period_key

# When a period is due; earlier, it must be likely. A missed frost costs the most.
MIN_SENT_PROBABILITIES = {"cold": 0.3, "heat": 0.4, "humid": 0.4}
MAX_CLEARED_PROBABILITY = 0.02
MAX_LEAD = 34 * HOUR  # Before the expected start of the risk.
LATEST_LEAD = 13 * HOUR  # Until this lead, a full house's heat or mould waits for another message.
MIN_CROSSING_GAP = 3 * HOUR  # A threshold that is crossed again sooner continues the same crossing.
DUE_HOUR = 11  # From this hour of day, tonight and tomorrow are due: over six hours before the night starts.
EPISODE_GAP = 38 * HOUR  # A risk is new unless a period that started within this time was announced.
# Messages about a house in the last week, from which routine events wait for another message, and from which each
# message also announces the periods that are not yet due.
BUSY_MESSAGE_COUNT, FULL_MESSAGE_COUNT = 4, 10
RISK_NOUNS = {"cold": "Cold", "heat": "Heat", "humid": "Grey-mould weather"}


class Change(NamedTuple):
    """An event that can be sent. One that is not urgent is sent only together with an urgent one."""

    event: Event
    is_urgent: bool
    subject: str = ""  # Its row of the table `alerts`, if it has one.


class HouseHistory(NamedTuple):
    announced: dict[tuple[str, str], str]  # The worst level sent and not withdrawn, by risk and period key.
    events: list[LoggedEvent]  # Of the last week.
    run_interval: pd.Timedelta | None  # The time since its last run, if there was one.

    @property
    def extra_interval(self) -> pd.Timedelta:
        """How much later than in an hour the next run may come."""
        return MAX_LEAD if self.run_interval is None else max(self.run_interval - HOUR, pd.Timedelta(0))

    @property
    def message_count(self) -> int:
        return len({event.message_id for event in self.events})

    @property
    def is_busy(self) -> bool:
        return self.message_count >= BUSY_MESSAGE_COUNT

    @property
    def is_full(self) -> bool:
        return self.message_count >= FULL_MESSAGE_COUNT


def find_announced_levels(events: list[LoggedEvent]) -> dict[tuple[str, str], str]:
    levels: dict[tuple[str, str], str] = {}
    for kind, level, start, _ in events:
        if level == "clear":
            levels = {key: value for key, value in levels.items() if key[0] != kind or start not in (None, key[1])}
        elif start:
            levels[kind, start] = min(level, levels.get((kind, start), level), key=LEVELS.index)
    return levels


def build_event(house: str, alert: Alert) -> Event:
    return Event(house, alert.kind, alert.level, alert.message, *(time.isoformat() for time in alert.period or ()))


def build_clear_event(report: ReportData, risk: str) -> Event:
    temperature = report.units.format_value(report.latest["temperature"].value)
    suffix = "" if risk == "humid" else f" It reads {temperature}."
    return Event(report.house, risk, "clear", f"{RISK_NOUNS[risk]} is no longer expected.{suffix}")


def find_advance_changes(report: ReportData, history: HouseHistory) -> Iterator[Change]:
    """Yield the announcements, escalations and withdrawals of the periods in `report`."""
    clock = report.freshness.logger_time
    crossed_risks = [alert.kind for alert in report.main.alerts if alert.level == "now"]
    changes: list[Change] = []
    for alert in reversed(report.main.alerts):
        lead = alert.start - clock
        is_continuation = alert.kind in crossed_risks and lead < MIN_CROSSING_GAP
        if not alert.period or alert.level == "now" or is_continuation or lead > MAX_LEAD:
            continue
        event = build_event(report.house, alert)
        if level := history.announced.get((alert.kind, to_period_key(alert.period[0]))):
            if LEVELS.index(alert.level) < LEVELS.index(level):
                changes.append(Change(event, not history.is_busy))
        elif alert.probability >= MIN_SENT_PROBABILITIES[alert.kind] and _is_due(alert.period[0], clock, history):
            can_wait = history.is_full and alert.kind != "cold" and lead - history.extra_interval > LATEST_LEAD
            changes.append(Change(event, not can_wait))
        elif alert.level == "likely" and (history.is_full or _is_new_risk(alert.kind, clock, history)):
            changes.append(Change(event, not history.is_busy))
        elif any(_is_same_risk_and_hour(change.event, event) for change in changes):  # A later night names the nearer.
            changes.append(Change(event, False))
    yield from reversed(changes)
    for event in _find_withdrawals(report, clock, history):
        yield Change(event, not history.is_busy)


def _is_same_risk_and_hour(first: Event, second: Event) -> bool:
    """Return whether two events are of one risk, and both of nights or both of days."""
    return first.kind == second.kind and pd.Timestamp(first.period_start).hour == pd.Timestamp(second.period_start).hour


def _is_due(start: pd.Timestamp, clock: pd.Timestamp, history: HouseHistory) -> bool:
    """Return whether the period's DUE_HOUR has come, or will have passed by over an hour at the next run."""
    due_time = (start.tz_localize(None) - 12 * HOUR).normalize() + DUE_HOUR * HOUR
    return bool(clock.tz_localize(None) + history.extra_interval >= due_time)


def _is_new_risk(risk: str, clock: pd.Timestamp, history: HouseHistory) -> bool:
    since = to_period_key(clock - EPISODE_GAP)
    return not any(kind == risk and start > since for kind, start in history.announced)


def _find_withdrawals(report: ReportData, clock: pd.Timestamp, history: HouseHistory) -> Iterator[Event]:
    """A period is withdrawn only before its start, since its probability falls anyway as it passes."""
    for risk, probabilities in report.main.probabilities.items():
        for period, probability in zip(report.main.periods, probabilities, strict=True):
            is_announced = (risk, to_period_key(period.start)) in history.announced and period.start > clock
            if not (is_announced and probability < MAX_CLEARED_PROBABILITY and report.can_judge(risk)):
                continue
            if report.main.risks[risk] == "unlikely":
                yield build_clear_event(report, risk)
            else:
                message = f"{RISK_NOUNS[risk]} is no longer expected {period.name}."
                yield Event(report.house, risk, "clear", message, period.start.isoformat(), period.end.isoformat())
