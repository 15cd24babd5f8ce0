"""Seasonal profiles: each sensor's typical value at an hour of the day, from that hour on recent days."""

from typing import NamedTuple

import numpy as np

from greencast.models.pretrained.format_1.history import SensorHistory
from greencast.preprocessing.windows import take_or_nan

PROFILE_DAYS = 21
RECENT_HOURS = 168
HALF_LIFE = 4.0  # days


class SeasonalProfiles(NamedTuple):
    """Every column's profile and anomaly on the hours `rows`, which reach a day past the last origin."""

    history: SensorHistory
    rows: np.ndarray
    days: np.ndarray  # (rows, columns, PROFILE_DAYS): the same hour 1, 2, ... days earlier
    seasonal_mean: np.ndarray  # (rows, columns)
    anomaly: np.ndarray
    late: np.ndarray  # The anomaly of (mean of the last minutes − hourly mean).
    last: np.ndarray  # The anomaly of (last reading − hourly mean).

    @classmethod
    def from_history(cls, history: SensorHistory, origins: np.ndarray) -> SeasonalProfiles:
        rows = np.arange(origins[0] - RECENT_HOURS + 1, origins[-1] + 25)
        days = take_previous_days(history.mean, rows)
        seasonal_mean = compute_ewma(days, HALF_LIFE)
        drifts = np.zeros((2, *seasonal_mean.shape))
        span = slice(RECENT_HOURS - 24, -24)
        for index, drift in enumerate([history.late - history.mean, history.last - history.mean]):
            expected = compute_ewma(take_previous_days(drift, rows[span]), HALF_LIFE)
            drifts[index, span] = np.nan_to_num(take_or_nan(drift, rows[span]) - np.nan_to_num(expected))
        return cls(history, rows, days, seasonal_mean, take_or_nan(history.mean, rows) - seasonal_mean, *drifts)


def take_previous_days(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(hours, columns) → (rows, columns, PROFILE_DAYS): the same hour 1, 2, ... days before each row."""
    return take_or_nan(values, rows[:, None] - 24 * np.arange(1, PROFILE_DAYS + 1)).swapaxes(1, 2)


def compute_ewma(values: np.ndarray, half_life: float) -> np.ndarray:
    """Return the exponentially weighted mean of the last axis, which starts with the latest value; skip NaN."""
    weights = 0.5 ** (np.arange(values.shape[-1]) / half_life)
    is_observed = ~np.isnan(values)
    total = is_observed @ weights
    return np.where(is_observed, values, 0) @ weights / np.where(total > 0, total, np.nan)


def compute_interquartile_ewma(values: np.ndarray, half_lives: np.ndarray) -> np.ndarray:
    """As `compute_ewma`, of only the middle half of the values by weight; one result per half-life."""
    order = values.argsort(axis=-1)
    ranked = np.take_along_axis(values, order, -1)
    weights = (0.5 ** (np.arange(values.shape[-1]) / half_lives[:, None]))[:, order] * ~np.isnan(ranked)
    cumulative = weights.cumsum(axis=-1)
    fractions = (cumulative / np.where(cumulative[..., -1:] > 0, cumulative[..., -1:], np.nan)).clip(0.25, 0.75)
    return 2 * (np.diff(fractions, prepend=0.25) * np.nan_to_num(ranked)).sum(axis=-1)


def blend_views_by_error(views: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average the (hours, views) `views`, weighted by their inverse errors near that hour on the last six days."""
    lags = np.arange(RECENT_HOURS - 18)
    proximity = np.exp(-0.5 * (np.minimum(lags % 24, -lags % 24) / 1.5) ** 2) + 0.03
    kernel = (lags >= 24) * proximity * 0.5 ** (lags / (24 * 7))
    errors = np.nan_to_num(np.abs(views - values[:, None]))
    losses = np.transpose([np.convolve(error, kernel)[: len(values)] for error in errors.T]) + 1e-6
    weights = (losses.min(axis=1, keepdims=True) / losses) ** 4
    return (weights * views).sum(axis=1) / weights.sum(axis=1)


def average_similar_days(days: np.ndarray) -> np.ndarray:
    """Average the (hours, days back) `days`, weighted by their similarity to yesterday over the last six hours."""
    six_hours = np.arange(len(days))[:, None] + np.arange(-5, 1)
    distance = compute_ewma(take_or_nan(np.abs(days[:, 1:] - days[:, [0]]), six_hours).swapaxes(1, 2), np.inf) + 1e-3
    similarity = np.nan_to_num(1 / distance)
    weights = np.c_[similarity.max(axis=1), similarity] * 0.5 ** (np.arange(days.shape[1]) / 2.5) * ~np.isnan(days)
    total = weights.sum(axis=1)
    return (weights * np.nan_to_num(days)).sum(axis=1) / np.where(total > 0, total, np.nan)


def average_analogue_days(days: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Average (origins, horizons, days back) `days`, weighted by recency and (origins, days back) `distances`."""
    relative = distances / (compute_ewma(distances, np.inf)[:, None] + 1e-9)
    weights = np.nan_to_num((relative + 0.2) ** -2) * np.arange(1, PROFILE_DAYS + 1) ** -0.8
    total = np.einsum("ohd,od->oh", ~np.isnan(days), weights)
    return np.einsum("ohd,od->oh", np.nan_to_num(days), weights) / np.where(total > 0, total, np.nan)
