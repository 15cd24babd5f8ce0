"""The data of a report, independent of its rendering."""

from dataclasses import dataclass
from math import isfinite, isnan
from typing import Any, NamedTuple

import pandas as pd

from greencast.models.pretrained.hourly import MEAN, TARGETS, HourlyData
from greencast.models.pretrained.network_inputs import CONTEXT_DAYS
from greencast.models.pretrained.risks import RISKS, Thresholds
from greencast.outlook.alerts import Alert, Reading
from greencast.outlook.formatting import Units
from greencast.outlook.freshness import Freshness
from greencast.outlook.periods import Period
from greencast.preprocessing.cleaning import HOUR


class Scenario(NamedTuple):
    """The forecast under one set of setpoints, up to the end of its last period."""

    name: str
    hourly: pd.DataFrame  # A row per hour: targets with bounds, minimum, maximum, VPD, dew point, risk probabilities.
    periods: list[Period]
    alerts: list[Alert]  # One per risk and period at risk, in time order, or one that is not raised.
    probabilities: dict[str, list[float]]  # By risk, one per period.

    @property
    def risks(self) -> dict[str, str]:
        """Each risk's worst level."""
        levels = {alert.kind: alert.level for alert in sorted(self.alerts, key=lambda alert: alert.rank, reverse=True)}
        return {risk: levels[risk] for risk in RISKS if risk in levels}

    def to_dict(self, horizon_hours: int) -> dict[str, Any]:
        names = self.hourly.columns.tolist()
        rows = self.hourly.to_numpy(float)[:horizon_hours].round(3).tolist()
        periods = [
            period.to_dict() | {f"chance_{risk}": round(row[index], 3) for risk, row in self.probabilities.items()}
            for index, period in enumerate(self.periods)
        ]
        hours = [
            {
                "time": time.isoformat(),
                **{name: None if isnan(value) else value for name, value in zip(names, row, strict=True)},
            }
            for time, row in zip(self.hourly.index, rows, strict=False)
        ]
        return {"periods": periods, "risks": self.risks, "hours": hours}


class ScoredAlert(NamedTuple):
    """A past period's risk that was warned of in advance, or that occurred."""

    risk: str
    result: str  # "right", "false" or "missed"
    level: str | None = None  # The worst level that was shown in advance.
    shown: pd.Timestamp | None = None  # When it was first shown, in the file's time zone.
    sent: pd.Timestamp | None = None  # When a message about it was first delivered.

    def to_dict(self) -> dict[str, Any]:
        times = {"shown": self.shown and self.shown.isoformat(), "sent": self.sent and self.sent.isoformat()}
        return {"kind": self.risk, "result": self.result, "level": self.level} | times


class Outcome(NamedTuple):
    """A past period's extreme temperature in °C, as last forecast before the period and as observed."""

    start: pd.Timestamp
    extreme: str
    issued: pd.Timestamp  # Of that forecast, in the file's time zone.
    predicted: float
    observed: float
    alerts: list[ScoredAlert]

    def to_dict(self) -> dict[str, Any]:
        fields = {"start": self.start.isoformat(), "extreme": self.extreme, "issued": self.issued.isoformat()}
        values = {"predicted": self.predicted, "observed": round(self.observed, 2)}
        return fields | values | {"alerts": [alert.to_dict() for alert in self.alerts]}


@dataclass(frozen=True, repr=False)
class ReportData:
    house: str
    columns: dict[str, str]  # The source header of each column in use.
    issued_at: pd.Timestamp  # In UTC.
    issued_at_local: pd.Timestamp  # In the file's timezone.
    latest: dict[str, Reading]
    freshness: Freshness
    hourly_data: HourlyData  # The model's input history.
    forecast: pd.DataFrame  # The forecast table.
    main: Scenario
    alternative: Scenario | None  # Under other setpoints.
    warnings: list[Alert]  # Sensor, data and anomaly alerts.
    thresholds: Thresholds
    backtest_scores: dict[str, dict[str, Any]]
    future_covariates: list[str]  # Those with a value in the forecast hours.
    notices: list[str]  # Requests that could not be met in full.
    notes: list[str]
    column_choices: list[str]  # The notes on unused columns, which even a brief summary shows.
    units: Units  # For the page and the text only.
    simulated: bool = False
    uses_open_meteo: bool = False
    outcomes: tuple[Outcome, ...] = ()

    @property
    def hourly(self) -> pd.DataFrame:
        """A row per requested hour."""
        return self.main.hourly.iloc[: self.forecast["horizon"].max()]

    @property
    def history(self) -> pd.DataFrame:
        """The targets' last 24 hourly means."""
        values = self.hourly_data.values[:, : len(TARGETS), MEAN]
        return pd.DataFrame(values, self.hourly_data.times[: len(values)], TARGETS, float).tail(24)

    @property
    def history_days(self) -> float:
        """Days of temperature readings in the model's context window."""
        return float(pd.notna(self.hourly_data.get_series("temperature")[-24 * CONTEXT_DAYS :]).sum() / 24)

    @property
    def data_end(self) -> pd.Timestamp:
        return self.latest["temperature"].time

    @property
    def data_age(self) -> pd.Timedelta:
        return self.issued_at_local - self.data_end

    @property
    def is_current(self) -> bool:
        """Whether the latest temperature can be called the present one."""
        return self.freshness.status == "current" and max(self.data_age, self.freshness.unchanged_for) < 2 * HOUR

    def can_judge(self, risk: str) -> bool:
        """Return whether the readings are recent and the risk's sensor has no alert."""
        is_faulty = any(alert.subject == f"sensor/{RISKS[risk].target}" for alert in self.warnings)
        return not is_faulty and self.freshness.status not in ("delayed", "silent")

    @property
    def all_alerts(self) -> list[Alert]:
        """Most severe first, including the "unknown" and "unlikely" risks."""
        return sorted([*self.main.alerts, *self.warnings], key=lambda alert: alert.rank)

    @property
    def alerts(self) -> list[Alert]:
        """The raised alerts, most severe first."""
        return [alert for alert in self.all_alerts if alert.is_raised]

    def summary(self) -> dict[str, Any]:
        """Return the content of outlook.json, always in °C, % and kPa."""
        humidity = self.latest.get("humidity")
        thresholds = {risk: getattr(self.thresholds, risk) for risk in RISKS}
        summary = {
            "house": self.house,
            "crop": self.thresholds.crop,
            "written": self.issued_at.isoformat(timespec="seconds"),
            "origin": self.forecast["origin"].iloc[0].isoformat(),
            "data_end": self.data_end.isoformat(),
            "data_age_hours": round(max(abs(self.data_age), self.freshness.unchanged_for) / HOUR, 1),
            "simulated": self.simulated,
            "columns": self.columns,
            "now": {
                "time": self.data_end.isoformat(),
                "temperature": round(self.latest["temperature"].value, 2),
                "humidity": humidity and round(humidity.value, 2),
                "humidity_time": humidity and humidity.time.isoformat(),
            },
            "alerts": [alert.to_dict() for alert in self.alerts],
            "thresholds": {risk: value if isfinite(value) else None for risk, value in thresholds.items()},
            **self.main.to_dict(len(self.hourly)),
            "record": self.backtest_scores,
            "outcomes": [outcome.to_dict() for outcome in self.outcomes],
            "notes": self.notices + self.notes,
        }
        if self.alternative:
            summary["what_if"] = {"name": self.alternative.name, **self.alternative.to_dict(len(self.hourly))}
        return summary
