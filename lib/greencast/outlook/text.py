"""The report's sentences, shared by the page, the terminal and the notebook."""

from collections.abc import Mapping

from greencast.io.inspection import describe_columns
from greencast.models.pretrained.hourly import SETPOINTS, TARGETS, WEATHER
from greencast.outlook.alerts import Alert
from greencast.outlook.formatting import Units, format_date, format_datetime, format_time
from greencast.outlook.periods import Period
from greencast.outlook.report_data import ReportData, Scenario, ScoredAlert

MIN_HISTORY_DAYS = 7  # With less, the report carries a caveat and is never green.


def format_title(report: ReportData) -> str:
    crop = report.thresholds.crop
    return f"{report.house} · {'frost watch' if crop == 'frost' else crop}" if crop else report.house


def format_period_label(period: Period) -> str:
    return f"{period.name[0].upper()}{period.name[1:]}’s {period.extreme}"


def format_range(period: Period, units: Units) -> str:
    """A period whose extreme has passed has no range."""
    is_measured = period.lower == period.upper
    return "measured" if is_measured else f"{units.format_number(period.lower)} to {units.format_number(period.upper)}"


def get_headline_periods(scenario: Scenario) -> list[Period]:
    """Return tonight and tomorrow, or nothing for a silent house, whose periods are named by weekday."""
    return [period for period in scenario.periods if period.name in ("tonight", "tomorrow")]


def format_accuracy_note(report: ReportData) -> str:
    scores = report.backtest_scores.get("temperature")
    is_short = report.history_days < MIN_HISTORY_DAYS
    history = f"This rests on {'only ' * is_short}{report.history_days:.0f} days of readings"
    if is_short or not scores:
        return f"{history}, so take it as a rough guide."
    caveat = " That is worse than going by yesterday." * (scores["mae"] > scores["mae_same_hour_yesterday"])
    mae = report.units.format_difference(scores["mae"])
    return f"{history}. Lately it has been off by {mae} in a typical hour.{caveat}"


def format_backtest_scores(report: ReportData) -> list[str]:
    lines = []
    for target, scores in report.backtest_scores.items():
        errors = scores["mae"], scores["mae_same_hour_yesterday"]
        mae, baseline_mae = (report.units.format_difference(error, target) for error in errors)
        comparison = "the same as" if mae == baseline_mae else "better than" if errors[0] < errors[1] else "worse than"
        lines += [
            f"{target.capitalize()}, {format_date(scores['start'])} to {format_date(scores['end'])}: day-ahead "
            f"forecasts without the weather were off by {mae} on average. That is {comparison} “same hour yesterday” "
            f"({baseline_mae}). The 90% range held {scores['coverage']:.0%} of the hours."
        ] * (target in report.main.hourly)
    return lines or ["The history is too short to test the forecast on this house."]


def format_humidity(report: ReportData) -> list[str]:
    units, hourly = report.units, report.main.hourly
    if "humidity" not in hourly:
        return []
    margin = hourly["temperature"] - hourly["dew_point"]
    times = hourly["humidity"].idxmin(), hourly["humidity"].idxmax()
    low, high = (f"{units.format_value(hourly['humidity'][time], 'humidity')} ({format_time(time)})" for time in times)
    return [
        f"Hourly humidity should run from {low} to {high}, and VPD from {hourly['vpd'].min():.2f} to "
        f"{hourly['vpd'].max():.2f} kPa. The air comes within {units.format_difference(margin.min())} of its dew point "
        f"({format_time(margin.idxmin())})."
    ]


def describe_inputs(report: ReportData) -> list[str]:
    weather, planned = (set(report.future_covariates) & set(names) for names in (WEATHER, SETPOINTS))
    no_weather = "It has no weather forecast, so a change in the weather will surprise it."
    return [
        "It uses the weather forecast." if weather else no_weather,
        "It follows the planned setpoints." if planned else "It assumes that the climate settings stay as they were.",
        describe_columns(report.columns),
    ]


def format_changes(changes: Mapping[str, float], units: Units) -> str:
    return " and ".join(f"{name} {units.format_difference(change, sign='+')}" for name, change in changes.items())


def compare_scenarios(report: ReportData) -> list[tuple[str, ...]]:
    """Return rows of (label, the main scenario's value, the alternative's value)."""
    if report.alternative is None:
        return []
    format_value = report.units.format_value
    rows: list[tuple[str, ...]] = []
    for main, alternative in zip(report.main.periods, report.alternative.periods, strict=True):
        rows.append((format_period_label(main), format_value(main.value), format_value(alternative.value)))
    for target in report.main.hourly.columns.intersection(TARGETS):
        means = [scenario.hourly[target].mean() for scenario in (report.main, report.alternative)]
        rows.append((f"Mean {target}", *(format_value(mean, target) for mean in means)))
    labels = {"heat": "Heat", "cold": "Cold", "humid": "Grey mould"}
    return rows + [(labels[risk], level, report.alternative.risks[risk]) for risk, level in report.main.risks.items()]


def format_outcome_counts(report: ReportData) -> str:
    results = [alert.result for outcome in report.outcomes for alert in outcome.alerts]
    return f"Alerts: {results.count('right')} right, {results.count('false')} false, {results.count('missed')} missed."


def format_scored_alert(alert: ScoredAlert) -> str:
    result = f"{'Grey mould' if alert.risk == 'humid' else alert.risk.capitalize()}: {alert.result}."
    if alert.shown is None:
        return result
    delivery = f"sent {format_time(alert.sent)}" if alert.sent else "not sent"
    return f"{result} Shown {format_time(alert.shown)}, {delivery}."


def format_brief_summary(report: ReportData) -> list[str]:
    """Return the terminal lines for one of several houses."""
    values = [f"{report.units.format_value(report.latest['temperature'].value)} at {format_time(report.data_end)}"]
    for period in get_headline_periods(report.main):
        values.append(f"{format_period_label(period).lower()} {report.units.format_value(period.value)}")
    columns = describe_columns({name: header for name, header in report.columns.items() if name in TARGETS})
    alerts = [_format_alert(alert) for alert in report.all_alerts if alert.level != "unlikely"]
    heading = f"{format_title(report)}{' (simulated data)' * report.simulated}: {', '.join(values)}."
    return [heading, *(f"  {line}" for line in [*alerts, *report.notices, columns, *report.column_choices])]


def format_report(report: ReportData) -> list[str]:
    """Return the terminal lines of the full report."""
    comparison = compare_scenarios(report)
    return [
        f"{format_title(report)}{' (simulated data)' * report.simulated}",
        _format_latest_reading(report),
        *map(_format_alert, report.all_alerts),
        *report.notices,
        "",
        *(_format_period(period, report.units) for period in report.main.periods),
        *format_humidity(report),
        *([f"What if, {report.alternative.name}:"] if report.alternative else []),
        *(f"  {label}: {alternative}, against {main} {report.main.name}." for label, main, alternative in comparison),
        "",
        format_accuracy_note(report),
        *describe_inputs(report),
        *report.notes,
        *["Weather data by Open-Meteo.com (CC BY 4.0)."] * report.uses_open_meteo,
    ]


def _format_latest_reading(report: ReportData) -> str:
    time, temperature = report.latest["temperature"]
    values = report.units.format_value(temperature)
    if humidity := report.latest.get("humidity"):
        values += f" and {report.units.format_value(humidity.value, 'humidity')} humidity"
        values += f" (that at {format_time(humidity.time)})" if abs(humidity.time - time).total_seconds() > 3600 else ""
    return f"The latest reading, at {format_datetime(time)}{f' {time.tzname()}' if time.tz else ''}: {values}."


def _format_period(period: Period, units: Units) -> str:
    return f"{format_period_label(period)}: {units.format_value(period.value)} ({format_range(period, units)})."


def _format_alert(alert: Alert) -> str:
    return {"unknown": "? ", "unlikely": ""}.get(alert.level, "! ") + alert.message
