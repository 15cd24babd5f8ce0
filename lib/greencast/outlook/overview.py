"""The order and the counts of a site's index page."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from greencast.outlook.alerts import LEVELS, Alert
from greencast.outlook.report_data import ReportData

RISK_KINDS = ("cold", "heat", "unexpected", "humid")
# What costs a crop tonight comes first, then what hides such a risk, then the slower risk of mould.
_SUBJECT_TIERS = {"cold": 0, "heat": 0, "unexpected": 0, "humid": 2, "sensor/humidity": 3}
_TROUBLE_TIER, _QUIET_TIER = 1, 4


class Failure(NamedTuple):
    house: str
    reason: str


def rank_alert(alert: Alert) -> tuple[int, ...]:
    """Return a sort key by what is at stake for the crop. Frost ranks above any heat that has not yet come."""
    if not alert.is_raised:
        return _QUIET_TIER, *alert.rank
    return _SUBJECT_TIERS.get(alert.subject, _TROUBLE_TIER), alert.level != "now", *alert.rank[::-1]


def rank_house(result: ReportData | Failure) -> list[tuple[int, ...]]:
    return [(_TROUBLE_TIER,)] if isinstance(result, Failure) else sorted(map(rank_alert, result.all_alerts))


def format_counts(results: Iterable[ReportData | Failure]) -> str:
    """Return the sentence that counts the houses at risk, and those with a failure or a sensor or data alert."""
    kinds = [{"data"} if isinstance(result, Failure) else {alert.kind for alert in result.alerts} for result in results]
    risk_count = sum(not house.isdisjoint(RISK_KINDS) for house in kinds)
    trouble_count = sum(not house.issubset(RISK_KINDS) for house in kinds)
    return f"{len(kinds)} house{'s' * (len(kinds) != 1)}: {risk_count} at risk, {trouble_count} in trouble"


def summarize_alerts(report: ReportData) -> list[tuple[str, str]]:
    """Return (worst level, headings in time order) per subject that is not "unlikely", most important first."""
    alerts = [alert for alert in [*report.main.alerts, *report.warnings] if alert.level != "unlikely"]
    if len(unknown := [alert for alert in alerts if alert.level == "unknown"]) > 1:
        alerts = [*(alert for alert in alerts if alert.is_raised), unknown[0]._replace(heading=_join_unknown(unknown))]
    groups = [list(group) for _, group in groupby(alerts, lambda alert: alert.subject)]
    groups.sort(key=lambda group: min(map(rank_alert, group)))
    return [(min((alert.level for alert in group), key=LEVELS.index), _join_headings(group)) for group in groups]


def _join_unknown(alerts: list[Alert]) -> str:
    *others, last = ("grey mould" if alert.kind == "humid" else alert.kind for alert in alerts)
    return f"{', '.join(others).capitalize()} and {last} cannot be judged."


def _join_headings(alerts: list[Alert]) -> str:
    """Return, for example, "Cold below 2 °C is possible tonight; likely Tuesday night."."""
    later = [alert.heading.partition(" is ")[2] for alert in alerts[1:]]
    return "; ".join(heading.removesuffix(".") for heading in [alerts[0].heading, *later]) + "."
