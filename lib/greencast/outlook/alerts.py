"""Risk probabilities, and the alerts derived from them."""

from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from greencast.models.pretrained.distribution import MEDIAN, Distribution, compute_exceedance_probability
from greencast.models.pretrained.hourly import LOW, MEAN
from greencast.models.pretrained.risks import RISKS, Thresholds
from greencast.outlook.formatting import Units, format_percent, format_time
from greencast.outlook.periods import Period, get_period_bounds
from greencast.preprocessing.cleaning import HOUR

LIKELY, POSSIBLE = 0.5, 0.15  # The minimum probability of each level.
MOULD_HOURS = 6
MAX_READING_AGE = 4 * HOUR  # Of a reading that counts as "now", before the first forecast hour.
STUCK_TEMPERATURE = "The temperature sensor may be stuck."  # The entry of `sensor_faults` for a constant reading.
LEVELS = ["now", "likely", "possible", "unknown", "unlikely"]  # Most severe first. Only the first three are raised.
KINDS = ["cold", "heat", "unexpected", "sensor", "data", "humid"]


class Alert(NamedTuple):
    kind: str
    level: str
    start: pd.Timestamp
    heading: str
    detail: str = ""
    probability: float = 1.0
    subtype: str = ""  # Distinguishes alerts of one kind, such as those of two sensors.
    period: tuple[pd.Timestamp, pd.Timestamp] | None = None  # The start and end of a raised risk's night or day.

    @property
    def message(self) -> str:
        return f"{self.heading} {self.detail}".strip()

    @property
    def is_raised(self) -> bool:
        return self.level in LEVELS[:3]

    @property
    def rank(self) -> tuple[int, int]:
        return LEVELS.index(self.level), KINDS.index(self.kind)

    @property
    def subject(self) -> str:
        return f"{self.kind}/{self.subtype}" if self.subtype else self.kind

    def to_dict(self) -> dict[str, Any]:
        fields = {"kind": self.kind, "level": self.level, "start": self.start.isoformat(), "message": self.message}
        if self.period:
            fields |= {"period_start": self.period[0].isoformat(), "period_end": self.period[1].isoformat()}
        return fields


class Reading(NamedTuple):
    time: pd.Timestamp
    value: float


def get_level(probability: float) -> str:
    return "likely" if probability >= LIKELY else "possible" if probability >= POSSIBLE else "unlikely"


def compute_period_risk(risk: str, forecast: Distribution, periods: list[Period], thresholds: Thresholds) -> np.ndarray:
    """Return each period's probability of crossing the threshold; for "humid", of MOULD_HOURS in a row above it."""
    target, extreme = RISKS[risk]
    if risk != "humid":
        quantiles = [forecast.compute_extreme_quantiles(target, extreme, period.span) for period in periods]
        return compute_exceedance_probability(np.concatenate(quantiles), getattr(thresholds, risk), extreme)
    paths = forecast.sample_paths(target, MEAN, slice(periods[-1].span.stop))[0]
    past = forecast.hourly_data.get_series(target)[forecast.origins[0] + 2 - MOULD_HOURS : forecast.origins[0] + 1]
    ends_run = find_humid_runs(np.c_[np.tile(past, (len(paths), 1)), paths], thresholds.humid)
    return np.array([ends_run[:, period.span].any(axis=1).mean() for period in periods])


def find_humid_runs(humidity: np.ndarray, threshold: float) -> np.ndarray:
    """Return whether each window of MOULD_HOURS along the last axis of `humidity` (%) is at or above `threshold`."""
    windows = np.lib.stride_tricks.sliding_window_view(humidity >= threshold, MOULD_HOURS, axis=-1)
    return np.asarray(windows.all(axis=-1))


def format_risk_name(risk: str, thresholds: Thresholds, units: Units) -> str:
    if risk == "humid":
        return "Grey-mould weather"
    return f"{'Heat above' if risk == 'heat' else 'Cold below'} {units.format_threshold(getattr(thresholds, risk))}"


def build_unknown_alert(risk: str, start: pd.Timestamp, reason: str, thresholds: Thresholds, units: Units) -> Alert:
    heading = f"{format_risk_name(risk, thresholds, units)} cannot be judged."
    return Alert(risk, "unknown", start, heading, reason, np.nan)


def classify_risks(
    forecast: Distribution,
    periods: list[Period],
    thresholds: Thresholds,
    probabilities: dict[str, list[float]],
    latest: dict[str, Reading],
    sensor_faults: dict[str, str],
    units: Units,
) -> list[Alert]:
    """Return an Alert per risk and period at risk. A risk with none is "unlikely", or "unknown" by `sensor_faults`."""
    alerts = []
    first_hour = forecast.hourly_data.times[forecast.origins[0] + 1]
    for risk, (target, _) in RISKS.items():
        if not isfinite(threshold := getattr(thresholds, risk)):
            continue
        name = format_risk_name(risk, thresholds, units)
        raised = []
        is_judged = risk in probabilities and first_hour - latest[target].time <= MAX_READING_AGE
        is_stuck = sensor_faults.get(target) == STUCK_TEMPERATURE
        if (
            is_judged
            and not is_stuck
            and (exceedance := _find_current_exceedance(risk, threshold, forecast, latest[target], units))
        ):
            bounds = get_period_bounds(latest[target].time)
            raised.append(Alert(risk, "now", exceedance[0], f"{name} now.", exceedance[1], period=bounds))
        for period, probability in zip(periods, probabilities.get(risk, []), strict=False):
            if probability >= POSSIBLE and not (raised and raised[0].period == (period.start, period.end)):
                raised.append(_build_period_alert(risk, forecast, period, probability, thresholds, units))
        if raised:
            alerts += raised
        elif target in sensor_faults or not is_judged:
            reason = sensor_faults.get(target, f"There is no recent {target} reading.")
            alerts.append(build_unknown_alert(risk, first_hour, reason, thresholds, units))
        else:
            alerts.append(Alert(risk, "unlikely", first_hour, f"{name} is unlikely.", "", max(probabilities[risk])))
    return alerts


def _build_period_alert(
    risk: str, forecast: Distribution, period: Period, probability: float, thresholds: Thresholds, units: Units
) -> Alert:
    target, extreme = RISKS[risk]
    hourly = forecast.compute_risk_probability(risk, thresholds)[0, period.span]
    start = forecast.hourly_data.times[forecast.target_indices[0, period.span][np.argmax(hourly >= hourly.max() / 2)]]
    detail = f"The chance is {format_percent(probability)}, from about {format_time(start)}. "
    if risk == "humid":
        limit = units.format_threshold(thresholds.humid, target)
        detail += f"That is {MOULD_HOURS} hours or more in a row above {limit} humidity."
    else:
        expected = forecast.compute_extreme_quantiles(target, extreme, period.span)[0, MEDIAN]
        detail += f"The {'low' if extreme == LOW else 'high'} should be about {units.format_value(expected)}."
    is_sunrise = risk == "heat" and period.extreme == "low" and 4 <= start.hour < 12
    period_name = f"on {start:%A} morning" if is_sunrise else period.name
    level = get_level(probability)
    heading = f"{format_risk_name(risk, thresholds, units)} is {level} {period_name}."
    return Alert(risk, level, start, heading, detail, probability, period=(period.start, period.end))


def _find_current_exceedance(
    risk: str, threshold: float, forecast: Distribution, latest: Reading, units: Units
) -> tuple[pd.Timestamp, str] | None:
    """Return the start time and a description of the exceedance, if `latest` is beyond `threshold`."""
    target, extreme = RISKS[risk]
    if not (latest.value < threshold if extreme == LOW else latest.value > threshold):
        return None
    times = forecast.hourly_data.times
    series = forecast.hourly_data.get_series(target, MEAN if risk == "humid" else extreme)
    observed = np.flatnonzero(~np.isnan(series))
    in_range = observed[series[observed] >= threshold if extreme == LOW else series[observed] < threshold]
    exceeding = observed[observed > in_range.max(initial=-1)]
    start = times[exceeding[0]] if len(exceeding) else latest.time
    detail = f"The latest reading is {units.format_value(latest.value, target)} ({format_time(latest.time)})."
    if risk != "humid":
        return start, detail
    if latest.time - start + HOUR <= MOULD_HOURS * HOUR:
        return None
    limit = units.format_threshold(threshold, target)
    return start, f"Humidity has been above {limit} since {format_time(start)}. {detail}"
