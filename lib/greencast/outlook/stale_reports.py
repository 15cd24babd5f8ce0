"""Removes from a report whatever old readings cannot support: "now", "unlikely" and "tonight"."""

from dataclasses import replace

from greencast.outlook import alerts
from greencast.outlook.formatting import format_time
from greencast.outlook.freshness import SUBTYPES, Freshness
from greencast.outlook.periods import format_weekday_name
from greencast.outlook.report_data import ReportData, Scenario
from greencast.preprocessing.cleaning import HOUR

MAX_WARNING_AGE = 24 * HOUR  # A silent house keeps its warnings for periods that have not ended for this long.


def apply_freshness[Report: ReportData](report: Report, freshness: Freshness) -> Report:
    """Return `report` under `freshness`, which is its own or a staler one."""
    warnings = [alert for alert in report.warnings if alert.subtype not in SUBTYPES]
    if freshness.status == "silent":
        warnings = [alert for alert in warnings if alert.kind != "unexpected"]
    report = replace(report, freshness=freshness, warnings=warnings + freshness.build_alerts())
    if freshness.status not in ("delayed", "silent"):
        return report
    alternative = report.alternative and _restrict_scenario(report, report.alternative)
    return replace(report, main=_restrict_scenario(report, report.main), alternative=alternative)


def _restrict_scenario(report: ReportData, scenario: Scenario) -> Scenario:
    raised = [alert for alert in scenario.alerts if alert.is_raised]
    periods = scenario.periods
    if report.freshness.status == "silent":
        now = report.freshness.logger_time
        periods = [period._replace(name=format_weekday_name(period.start)) for period in periods]
        raised = [
            alert._replace(heading=alert.heading.replace(f" {old.name}.", f" {new.name}."))
            for alert in raised
            for old, new in zip(scenario.periods, periods, strict=True)
            if alert.period == (old.start, old.end) and alert.level != "now"
            if now - report.freshness.end <= MAX_WARNING_AGE and old.end > now
        ]
    raised = [alert._replace(heading=alert.heading.replace(" now.", " at the last reading.")) for alert in raised]
    temperature = report.units.format_value(report.latest["temperature"].value)
    reason = f"Nothing has been read since {format_time(report.data_end)}, when it was {temperature}."
    unknown = [
        alerts.build_unknown_alert(risk, report.data_end, reason, report.thresholds, report.units)
        for risk in scenario.risks
        if not any(alert.kind == risk for alert in raised)
    ]
    return scenario._replace(periods=periods, alerts=raised + unknown)
