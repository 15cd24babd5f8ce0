"""The network's inputs, in training and in inference. Each value depends only on its own hour and earlier ones.

A series' *profile* is its exponentially weighted mean (EWMA) at that hour of the day, an *anomaly* is its difference
from the profile, and its *scale* is the EWMA of its absolute anomalies. Inputs and outputs are anomalies divided by
scales, so one network serves any house. Features are on axis 0, which is fastest in NumPy. A change needs new weights.
"""

from typing import NamedTuple

import numpy as np

from greencast.models.pretrained.hourly import HIGH, LAST, LATE, LOW, MEAN, SENSORS
from greencast.psychrometrics import compute_dew_point
from greencast.schema import VARIABLES

QUANTILE_LEVELS = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
CONTEXT_DAYS = 35
TARGET_TERM_COUNT = 12
COVARIATE_TERM_COUNT = 12
# The series: the SENSORS, then the dew point outside and inside.
AIR, HUMIDITY, OUTSIDE, OUTSIDE_HUMIDITY, SUN, WIND, CLOUD, HEATING, VENTING, OUTSIDE_DEW, DEW = range(11)
INSIDE = slice(0, 2)
FUTURE = slice(OUTSIDE, DEW)  # The series whose future values can be known.
_NORMALISATION = [(VARIABLES[name].centre, VARIABLES[name].scale, VARIABLES[name].min_scale) for name in SENSORS]
_DEW_POINT_NORMALISATION = [(7, 8, 0.2), (15, 6, 0.1)]
CENTRE, SCALE, MIN_SCALE = np.array(_NORMALISATION + _DEW_POINT_NORMALISATION, np.float32).T[..., None, None]
ATTENTION_SERIES = [AIR, HUMIDITY, OUTSIDE, SUN, OUTSIDE_DEW]  # The attention values, from earlier days.


class NetworkInputs(NamedTuple):
    """The network's arrays, and the offsets and scales that convert its output to °C and %.

    The network's layout of horizons is (24, rows): by hour of the context's day, then by origin and day ahead.
    """

    arrays: dict[str, np.ndarray]
    base: np.ndarray  # (houses, 24, rows, TARGETS): the profile
    scale: np.ndarray  # The same shape.

    def to_network_layout(self, by_horizon: np.ndarray) -> np.ndarray:
        """Convert (houses, origins, horizons, ...) to (houses, 24, rows, ...)."""
        horizon = self.arrays["horizon"]
        return by_horizon[:, np.arange(horizon.shape[1]) // (by_horizon.shape[2] // 24), horizon]

    def to_horizon_layout(self, array: np.ndarray) -> np.ndarray:
        """Invert `to_network_layout`."""
        horizon = self.arrays["horizon"]
        days = horizon.max() // 24 + 1
        result = np.empty((len(array), horizon.shape[1] // days, 24 * days, *array.shape[3:]), np.float32)
        result[:, np.arange(horizon.shape[1]) // days, horizon] = array
        return result

    def restore_quantiles(self, output: np.ndarray) -> np.ndarray:
        """Convert the network's `output` to (houses, origins, horizons, TARGETS, mean/low/high, levels) in °C and %."""
        return self.to_horizon_layout(self.base[..., None, None] + self.scale[..., None, None] * output)


def build_network_inputs(
    values: np.ndarray, origins: np.ndarray, future: np.ndarray, partial_hour: np.ndarray
) -> NetworkInputs:
    """Build the inputs for several houses and origins, from arrays with NaN for unknown values.

    `values` is (houses, hours, SENSORS, statistics), `future` is (houses, origins, horizons, COVARIATES) and
    `partial_hour` is (houses, origins, TARGETS, statistics). Hours and horizons are multiples of 24.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        past = _HistoryFeatures(np.ascontiguousarray(values.transpose(3, 2, 0, 1), np.float32))
        future_features = _HorizonFeatures(past, origins, future.shape[2] // 24)
        target_terms, context = future_features.build_target_terms(partial_hour.transpose(3, 2, 0, 1).astype("f"))
        covariate_terms, covariates = future_features.build_covariate_terms(future.transpose(3, 0, 1, 2).astype("f"))
        days_back = future_features.lag_indices[..., None] // 24 - np.arange(values.shape[1] // 24)
        arrays = {
            "history": _apply_arcsinh(past.build_features()),
            "recalled": _fill_nan(past.series[ATTENTION_SERIES], past.profile[ATTENTION_SERIES]),
            "now": future_features.origin_indices.astype(np.int32),
            "then": future_features.lag_indices.astype(np.int32),
            "horizon": future_features.horizon.astype(np.int32),
            "age": np.log1p(days_back.clip(0), dtype=np.float32),
            "unseen": np.where(days_back < 0, np.float32(-1e4), np.float32(0)),
            "direct": _apply_arcsinh([*target_terms, *context, *covariates]),
            "own_terms": _fill_nan(np.stack(target_terms), 0),
            "shared_terms": _fill_nan(covariate_terms, 0),
            "base": future_features.base[ATTENTION_SERIES],
            "scale": future_features.scale[ATTENTION_SERIES],
            "sizes": future_features.compute_output_scales(),
        }
    base_and_scale = np.broadcast_arrays(future_features.base[INSIDE], future_features.scale[INSIDE])
    return NetworkInputs(arrays, *(np.moveaxis(array, 0, -1) for array in base_and_scale))


class _HistoryFeatures:
    """Causal statistics of each series at each hour: (series, houses, hours)."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        dew_points = compute_dew_point(values[MEAN, [OUTSIDE, AIR]], values[MEAN, [OUTSIDE_HUMIDITY, HUMIDITY]])
        self.series = np.concatenate([values[MEAN], dew_points])
        self.level = _fill_nan(_compute_ewma(self.series, 24), CENTRE)
        seasonal_mean = _compute_seasonal_ewma(self.series, 2.5)
        previous_profile = _shift_hours(seasonal_mean, 24)
        for _ in range(3):  # A sampling interval of up to four hours leaves some hours of the day empty.
            seasonal_mean = _fill_nan(seasonal_mean, _shift_hours(seasonal_mean, 1))
        self.profile = _fill_nan(seasonal_mean, self.level)  # Includes today; tomorrow's base.
        self.anomaly = self.series - _fill_nan(previous_profile, self.level)
        self.has_profile = ~np.isnan(previous_profile + self.series)
        # On the first day, half the deviation from the level replaces the difference between days.
        magnitude = np.abs(self.anomaly) * np.where(self.has_profile, np.float32(1), np.float32(0.5))
        self.scale = _fill_nan(_compute_ewma(magnitude, 120, np.where(self.has_profile, 1, 0.2)), SCALE / 6) + MIN_SCALE
        self.scale[[HEATING, VENTING]] = self.scale[AIR]
        self.spread = _fill_nan(_compute_seasonal_ewma(magnitude[INSIDE], 7), self.scale[INSIDE])

    def build_features(self) -> list[np.ndarray]:
        series = self.series
        scale = self.scale
        is_observed = ~np.isnan(series)
        subhourly = (self.values[LOW:, INSIDE] - series[INSIDE]) / scale[INSIDE] * 2
        fast = [OUTSIDE, SUN, HEATING]
        return [
            self.anomaly / scale,
            (series - _shift_hours(series, 1)) / scale,
            (series - _shift_hours(series, 24)) / scale,
            (series - self.level) / scale / 2,
            (series - CENTRE) / SCALE,
            np.log(6 * scale / SCALE) * is_observed,
            is_observed,
            self.has_profile[INSIDE],
            *subhourly,
            (self.values[LAST, fast] - series[fast]) / scale[fast] * 2,
            (series[[AIR, DEW]] - series[[OUTSIDE, OUTSIDE_DEW]]) / 5,
            series[AIR] - series[[HEATING, VENTING]],
            np.log(self.spread / scale[INSIDE] + 0.05),
            (100 - series[[HUMIDITY]]) / 8,
        ]


class _HorizonFeatures:
    """Features of each origin and horizon: (features, houses, 24, rows)."""

    def __init__(self, past: _HistoryFeatures, origins: np.ndarray, days: int) -> None:
        self.past = past
        self.days = days
        self.origin_indices = np.repeat(origins, days)
        first = (np.arange(24)[:, None] - self.origin_indices - 1) % 24
        self.horizon = first + 24 * np.tile(np.arange(days), len(origins))
        self.lag_indices = (self.origin_indices + first - 23).clip(0)  # The latest hour at that time of day.
        self.base = self.take_seasonal_lag(past.profile)
        self.scale = self.take_origin(past.scale)

    def take_seasonal_lag(self, hourly: np.ndarray) -> np.ndarray:
        return hourly.take(self.lag_indices, axis=-1)

    def take_origin(self, hourly: np.ndarray) -> np.ndarray:
        return hourly.take(self.origin_indices[None], axis=-1)

    def build_target_terms(self, partial_hour: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the candidate anomalies of each target, which the network weights, and their context features."""
        past = self.past
        series, base, scale = (array[INSIDE] for array in (past.series, self.base, self.scale))
        hours = np.arange(series.shape[-1])
        last_observed = np.maximum.accumulate(np.where(np.isnan(series), 0, hours), axis=-1)
        last, anomaly, mean, late = (
            self.take_origin(np.take_along_axis(array, last_observed, -1))
            for array in (past.values[LAST, INSIDE], past.anomaly[INSIDE], series, past.values[LATE, INSIDE])
        )
        partial = np.repeat(partial_hour, self.days, axis=-1)[..., None, :]
        first_base = past.profile[INSIDE].take((self.origin_indices[None] - 23).clip(0), axis=-1)
        latest = _fill_nan(partial[LAST], last)
        terms = [
            latest - base,
            latest - first_base,
            anomaly,
            last - mean,
            late - mean,
            partial[MEAN] - latest,
            self.take_seasonal_lag(series) - base,
            self.take_seasonal_lag(_compute_seasonal_ewma(series, 0.9)) - base,
            self.take_seasonal_lag(_compute_seasonal_ewma(series, 9)) - base,
            self.take_origin(_compute_ewma(past.anomaly[INSIDE], 8)),
            np.roll(base, 1, axis=-2) - base,
            np.roll(base, -1, axis=-2) - base,
        ]
        context = [
            (partial[LAST] - last) / scale,
            (partial[LOW] - partial[HIGH]) / scale,
            np.concatenate([partial[LATE] + 0.2, self.take_origin(hours - last_observed) / 2]),
            np.log(self.take_seasonal_lag(past.spread) / scale + 0.05),
            (base - CENTRE[INSIDE, None]) / SCALE[INSIDE, None],
        ]
        return [_broadcast_hours(term / scale) for term in terms], [_broadcast_hours(array) for array in context]

    def build_covariate_terms(self, future: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the anomalies of the future covariates that the network weights, and all covariate features."""
        past = self.past
        base, scale = (array[FUTURE] for array in (self.base, self.scale))
        future = np.concatenate([future, compute_dew_point(future[[0]], future[[1]])])
        origins = self.origin_indices[:: self.days, None]
        horizons = np.arange(24 * self.days)
        profile = past.profile[FUTURE].take((origins + horizons % 24 - 23).clip(0), axis=-1)
        anomalies = _fill_nan(future - profile, 0) / past.scale[FUTURE].take(origins, axis=-1)
        lag = (horizons - horizons[:, None]).astype(np.float32)
        kernels = [(lag > 0) * 0.5 ** np.abs(lag / hours) / hours for hours in (0.8, 5)] + [0.5 ** np.abs(lag) / 3]
        index = (np.arange(len(self.origin_indices)) // self.days * len(horizons) + self.horizon).astype(np.intp)
        filtered = [anomalies @ kernel.astype(np.float32) for kernel in kernels]
        values, anomaly, fast_ewma, slow_ewma, smoothed = (
            array.reshape(*array.shape[:2], -1).take(index, axis=-1) for array in (future, anomalies, *filtered)
        )
        outside, sun, heating, venting, dew = np.subtract([OUTSIDE, SUN, HEATING, VENTING, OUTSIDE_DEW], FUTURE.start)
        levels = (values[[outside, heating, venting]] - self.base[AIR]) / self.scale[AIR]
        # The step from the last measured hour to the first forecast hour estimates the weather forecast's error.
        weather = [outside, sun, dew]
        step = (future - profile)[weather][..., 0] - past.anomaly[FUTURE][weather].take(origins[:, 0], -1)
        error = np.repeat(step, self.days, axis=-1)[..., None, :] / scale[weather]
        terms = [anomaly[[*weather, heating, venting]], slow_ewma[weather], levels[1:], _broadcast_hours(error[[0, 2]])]
        features = [
            anomaly,
            fast_ewma,
            slow_ewma,
            smoothed[weather],
            (values - self.take_seasonal_lag(past.series[FUTURE])) / scale,
            (values - CENTRE[FUTURE, None]) / SCALE[FUTURE, None],
            ~np.isnan(values[:dew]),
            levels,
            _broadcast_hours(error),
            (base[[outside, sun]] - CENTRE[[OUTSIDE, SUN], None]) / SCALE[[OUTSIDE, SUN], None],
        ]
        return np.concatenate(terms), features

    def compute_output_scales(self) -> np.ndarray:
        """Return each target's typical absolute anomaly, and its low's and high's distance from the mean, in scales."""
        past = self.past
        scale = self.scale[INSIDE]
        ranges = np.abs(past.values[[LOW, HIGH], INSIDE] - past.series[INSIDE])
        overall = _fill_nan(self.take_origin(_compute_ewma(ranges, 72)), 0)
        ranges = 0.75 * _fill_nan(self.take_seasonal_lag(_compute_seasonal_ewma(ranges, 5)), overall) + 0.25 * overall
        return np.stack([0.7 * self.take_seasonal_lag(past.spread) + 0.3 * scale, *ranges]) / scale


def _broadcast_hours(features: np.ndarray) -> np.ndarray:
    return features if features.shape[2] > 1 else features.repeat(24, axis=2)


def _fill_nan(values: np.ndarray, fallback: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)


def _apply_arcsinh(features: list[np.ndarray]) -> np.ndarray:
    """Concatenate `features`, replace NaN by zero, and compress large values."""
    joined = np.concatenate(features, dtype=np.float32)
    joined[np.isnan(joined)] = 0
    return np.arcsinh(joined, out=joined)


def _shift_hours(hourly: np.ndarray, hours: int) -> np.ndarray:
    shifted = np.full_like(hourly, np.nan)
    shifted[..., hours:] = hourly[..., :-hours]
    return shifted


def _compute_ewma(hourly: np.ndarray, half_life: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the EWMA up to and including each hour, skipping NaN. `half_life` is in hours."""
    weights = ~np.isnan(hourly) * weights * 2 ** (np.arange(hourly.shape[-1]) / half_life)
    return ((weights * _fill_nan(hourly, 0)).cumsum(axis=-1) / weights.cumsum(axis=-1)).astype(np.float32)


def _compute_seasonal_ewma(hourly: np.ndarray, half_life: float) -> np.ndarray:
    """Return the EWMA over the days, for each hour of the day. `half_life` is in days."""
    days = hourly.reshape(*hourly.shape[:-1], -1, 24)
    lag = np.subtract.outer(*[np.arange(days.shape[-2], dtype=np.float32)] * 2)
    kernel = np.tril(0.5 ** np.abs(lag / half_life))
    return (kernel @ _fill_nan(days, 0) / (kernel @ (~np.isnan(days)).astype(np.float32))).reshape(hourly.shape)
