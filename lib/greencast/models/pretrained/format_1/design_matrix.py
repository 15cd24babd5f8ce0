"""The features of format 1: anomalies from the seasonal profiles. A missing reading has an anomaly of zero."""

from typing import NamedTuple

import numpy as np

from greencast.models.pretrained.format_1 import seasonal_profiles
from greencast.models.pretrained.format_1.history import WEATHER
from greencast.models.pretrained.format_1.seasonal_profiles import RECENT_HOURS, SeasonalProfiles, compute_ewma
from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS
from greencast.preprocessing.windows import take_or_nan

VIEW_WEIGHTS = np.array([0.25, 0.3, 0.2, 0.15, 0.1])  # Of a target's profiles, from shortest memory to longest.
AR_COEFFICIENT = 0.78  # Of the hourly anomalies.
MIN_SPREAD = {"temperature": 0.05, "humidity": 0.25}
HORIZONS = np.arange(1, MAX_HORIZON_HOURS + 1)


class DesignMatrix(NamedTuple):
    """One target's features at a set of origins. Horizons over 24 reuse those of the same hour."""

    features: np.ndarray  # (origins, 24, any)
    tree_features: np.ndarray  # (origins, 24, any)
    sequence: np.ndarray  # (origins, 24, columns + 3): the last day's anomalies, the last readings, the time of day
    baseline: np.ndarray  # (origins, 72): the profile, plus the decaying latest anomaly
    spread: np.ndarray  # (origins, 72): how much recent days differed at that hour


def _interpolate_daily_gaps(days: np.ndarray) -> np.ndarray:
    """Interpolate, with a period of 24, the hours of (origins, 24) `days` that a slow logger never observes."""
    for day in (days[row] for row in np.flatnonzero(np.isnan(days).any(axis=1))):
        observed = np.flatnonzero(~np.isnan(day))
        day[:] = np.interp(np.arange(24), observed, day[observed], period=24)
    return days


class _TargetHistory:
    """A target's history and profile at each origin. Arrays have a row per origin unless noted."""

    def __init__(self, profiles: SeasonalProfiles, origins: np.ndarray, name: str) -> None:
        self.profiles = profiles
        self.column = profiles.history.columns.index(name)
        self.origin_rows = origins - profiles.rows[0]
        self.future_rows = self.origin_rows[:, None] + HORIZONS[:24]
        self.past_rows = self.origin_rows[:, None] - np.arange(RECENT_HOURS)
        # These four have a row per hour of the profiles.
        self.values = take_or_nan(profiles.history.mean[:, self.column], profiles.rows)
        self.days = profiles.days[:, self.column]
        robust_views = seasonal_profiles.compute_interquartile_ewma(self.days, np.array([1, 2, 4, 10]))
        self.views = np.stack([compute_ewma(self.days, 0.4), *robust_views], -1)
        self.seasonal_mean = self.views @ VIEW_WEIGHTS

        last_day = self.values[self.past_rows[:, :24]]
        past = (self.values - self.seasonal_mean)[self.past_rows]
        self.age = np.isnan(last_day).argmin(axis=1)
        self.anomalies = np.nan_to_num(past[:, :48])  # The latest first.
        self.anomalies[:, 0] = np.nan_to_num(past[np.arange(len(origins)), self.age]) * AR_COEFFICIENT**self.age
        self.latest = self.anomalies[:, 0] + profiles.last[self.origin_rows, self.column]
        self.level = np.nan_to_num(compute_ewma(past[:, :24], np.inf))
        self.base = _interpolate_daily_gaps(self.seasonal_mean[self.future_rows])

        magnitudes = [compute_ewma(np.abs(past), half_life) for half_life in (3, 24, 96)]
        changes = [compute_ewma(np.abs(np.diff(past[:, :49])), half_life) for half_life in (2, 24)]
        # Until there are days to compare, the last day's standard deviation replaces their differences.
        prior = 0.3 ** ((~np.isnan(past)).sum(axis=1) / 24) * np.nanstd(last_day, axis=1) / 2
        self.volatility = np.nan_to_num(np.transpose(magnitudes + changes)) + prior[:, None] + MIN_SPREAD[name]
        by_hour = compute_ewma(np.abs(self.days - self.seasonal_mean[:, None]), 2 * seasonal_profiles.HALF_LIFE)
        self.spread = 0.75 * _interpolate_daily_gaps(by_hour[self.future_rows]) + 0.25 * self.volatility[:, [2]]
        spread_now = 0.75 * np.nan_to_num(by_hour[self.origin_rows, None]) + 0.25 * self.volatility[:, [2]]
        self.relative_spread = self.spread / self.spread.mean(axis=1, keepdims=True)
        self.contrast = np.log(self.spread / spread_now).clip(-1.5, 1.5)

    def compute_baseline(self) -> np.ndarray:
        decay = AR_COEFFICIENT**HORIZONS
        return np.tile(self.base, 3) + self.latest[:, None] * decay + 0.1 * self.level[:, None] * (1 - decay)

    def compute_offset(self, profile: np.ndarray) -> np.ndarray:
        """Return the difference between `profile` and the main profile at each horizon."""
        return np.nan_to_num(profile[self.future_rows] - self.base)

    def compute_rise(self, profile: np.ndarray) -> np.ndarray:
        """Return the change of that difference from the origin to each horizon."""
        return self.compute_offset(profile) - np.nan_to_num(profile - self.seasonal_mean)[self.origin_rows, None]


def _build_analogue_features(target: _TargetHistory, scales: np.ndarray) -> dict[str, np.ndarray]:
    """Return the anomalies that followed on the days most similar to the origin's."""
    profiles = target.profiles
    gaps = np.abs(profiles.days - take_or_nan(profiles.history.mean, profiles.rows)[..., None]) / scales[:, None]
    target_gap = gaps[:, target.column]
    mean_gap = compute_ewma(gaps.swapaxes(1, 2), np.inf)
    features = {}
    for name, gap, half_life in [("hours", target_gap, 2), ("day", target_gap, 12), ("sensors", mean_gap, 4)]:
        distances = compute_ewma(gap[target.past_rows[:, :24]].swapaxes(1, 2), half_life)
        analogues = seasonal_profiles.average_analogue_days(target.days[target.future_rows], distances)
        features[f"similar {name}"] = np.nan_to_num(analogues - target.base)
    return features


def _build_target_features(target: _TargetHistory, last_drift: np.ndarray) -> dict[str, np.ndarray]:
    """Return differences and rolling means of the target's anomalies, other views of its profile, and their crosses."""
    profiles = target.profiles
    anomalies = target.anomalies
    yesterday = target.days[:, 0]
    mean = profiles.seasonal_mean[:, target.column]
    blend = seasonal_profiles.blend_views_by_error(target.views, target.values)
    features = {
        "latest hours: anomaly": anomalies[:, [0]],
        "latest hours: difference": anomalies[:, [0]] - anomalies[:, [1]],
        "latest hours: earlier difference": anomalies[:, [1]] - anomalies[:, [2]],
        "latest hours: 6-hour mean": anomalies[:, :6].mean(axis=1, keepdims=True),
        "latest hours: 24-hour mean": target.level[:, None],
        "latest minutes: last reading": profiles.last[target.origin_rows, target.column, None],
        "latest minutes: last 20": profiles.late[target.origin_rows, target.column, None],
        "latest minutes: drift": last_drift[:, target.column, None],
        "recent days: yesterday": target.compute_offset(yesterday),
        "recent days: an hour earlier yesterday": anomalies[:, 24:0:-1],
        "recent days: an hour later yesterday": np.c_[anomalies[:, 22::-1], target.latest],
        "recent days: short memory": target.compute_offset(target.views[:, 1]),
        "recent days: mean": target.compute_offset(mean),
        "recent days: three weeks": target.compute_offset(target.views[:, -1]),
        "recent days: blend": target.compute_offset(blend),
        "recent days: similar": target.compute_offset(seasonal_profiles.average_similar_days(target.days)),
        "recent days: rise yesterday": target.compute_rise(yesterday),
        "recent days: mean rise": target.compute_rise(mean),
        "recent days: rise over three weeks": target.compute_rise(target.views[:, -1]),
        "recent days: smoothed": (np.roll(target.base, 1, axis=1) + np.roll(target.base, -1, axis=1)) / 2 - target.base,
    }
    # An anomaly persists differently into a low-variance hour under heating than into one that the sun drives.
    log_spread = np.log(target.relative_spread)
    return features | {
        f"{name} × spread": value * (log_spread if "recent" in name or "24" in name else target.contrast)
        for name, value in features.items()
    }


def _build_tree_context(target: _TargetHistory) -> np.ndarray:
    """Return the horizon, the profile's shape, and the last day's minimum, median and maximum anomaly."""
    base = target.base
    rolling = np.quantile(target.anomalies[:, :24], [0, 0.5, 1], axis=1)
    shape = [base - base.mean(axis=1, keepdims=True), base - np.roll(base, 1, axis=1)]
    scaled = [array / target.spread for array in [*shape, *rolling[..., None], *target.volatility.T[:2, :, None]]]
    context = [HORIZONS[:24], target.relative_spread, target.contrast, *scaled]
    return np.stack(np.broadcast_arrays(*context), axis=-1, dtype=np.float32)


def build_design_matrix(profiles: SeasonalProfiles, origins: np.ndarray, name: str, scales: np.ndarray) -> DesignMatrix:
    """Return the features of the target `name` at sorted `origins`, which `profiles` must span."""
    history = profiles.history
    target = _TargetHistory(profiles, origins, name)
    target_features = _build_target_features(target, np.nan_to_num(history.last - history.mean)[origins])
    target_features |= _build_analogue_features(target, scales)
    last_day, last_minutes = (
        (np.nan_to_num(array) / scales).clip(-5, 5)[target.past_rows[:, 23::-1]]
        for array in (profiles.anomaly, profiles.last)
    )
    sensors = {
        "anomaly": last_day[:, [-1]],
        "difference": last_day[:, [-1]] - last_day[:, [-2]],
        "last reading": last_minutes[:, [-1]],
        "24-hour mean": last_day.mean(axis=1, keepdims=True),
        "yesterday": last_day,
    }
    others = [index for index in range(len(scales)) if index != target.column]
    blocks = [np.broadcast_to(value, target.base.shape)[..., None] for value in target_features.values()]
    blocks += [(value[..., others] * target.spread[..., None]).astype(np.float32) for value in sensors.values()]
    hour = history.times.hour.to_numpy()[origins, None]
    angle = 2 * np.pi * (hour + HORIZONS[:24]) / 24
    features = np.concatenate(blocks, axis=-1, dtype=np.float32)
    scaled = features[..., : len(target_features)] / target.spread[..., None]
    return DesignMatrix(
        features=features,
        tree_features=np.concatenate([scaled, _build_tree_context(target)], axis=-1, dtype=np.float32),
        sequence=np.dstack([last_day, last_minutes[..., target.column], np.sin(angle), np.cos(angle)]).astype("f"),
        baseline=target.compute_baseline(),
        spread=np.tile(target.spread, 3),
    )


def compute_weather_anomalies(profiles: SeasonalProfiles, origins: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the future weather minus its profile and decaying latest anomaly, with NaN where it is unknown.

    The result is (origins, 72, outside columns), divided by `scales`.
    """
    history = profiles.history
    assert history.weather is not None
    outside = [index for index, name in enumerate(history.columns) if name in WEATHER]
    origin_rows = origins - profiles.rows[0]
    seasonal_mean = np.tile(profiles.seasonal_mean[:, outside][origin_rows[:, None] + np.arange(1, 25)], (1, 3, 1))
    present = np.nan_to_num(profiles.anomaly[:, outside][origin_rows])[:, None]
    ar_coefficients = [0.96 if "temperature" in history.columns[index] else 0.75 for index in outside]
    expected = seasonal_mean + present * np.power(ar_coefficients, HORIZONS[:, None])
    future = take_or_nan(history.weather[:, outside], origins[:, None] + HORIZONS)
    return ((future - expected) / scales[outside]).clip(-6, 6)
