"""Forecast tables and summary scores from a distribution."""

from typing import Any

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.evaluation.metrics import FORECAST_COLUMNS
from greencast.models.naive import predict_seasonal_naive
from greencast.models.pretrained.distribution import Distribution
from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS, MEAN, TARGETS
from greencast.models.pretrained.risks import RISKS, Thresholds
from greencast.preprocessing.cleaning import resample_hourly

MIN_SCORED_HOURS = 48


def validate_horizon_hours(hours: int) -> None:
    if not (isinstance(hours, int | np.integer) and 1 <= hours <= MAX_HORIZON_HOURS):
        raise InputError(t"{Parameter('hours')} should be a whole number from 1 to {MAX_HORIZON_HOURS}; got {hours!r}.")


def to_origin_index(origins: Any) -> pd.DatetimeIndex:
    try:
        if len(times := pd.DatetimeIndex(origins)):
            return times
    except TypeError, ValueError:
        pass
    raise InputError(f"origins should be a list of times; got {origins!r}.")


def select_last_origins(table: pd.DataFrame, days: int) -> pd.DatetimeIndex:
    """Return the origins whose next hour lies in the last `days` of complete hours."""
    times = pd.DatetimeIndex(resample_hourly(table[["temperature"]]).index)
    if not (isinstance(days, int | np.integer) and 1 <= days < len(times) / 24):
        raise InputError(
            t"{Parameter('test_days')} should be from 1 to below the {len(times) / 24:.1f} days read; got {days!r}."
        )
    return times[-24 * days - 1 : -1]


def build_distribution_table(forecast: Distribution, model: str, thresholds: Thresholds | None = None) -> pd.DataFrame:
    """Return the forecast table labelled `model`; `thresholds` add the probabilities `chance_<risk>`."""
    if not isinstance(thresholds, Thresholds | None):
        raise InputError(f"thresholds should come from greencast.thresholds(crop); got {thresholds!r}.")
    arrays = dict(zip(FORECAST_COLUMNS[-3:], [forecast.predicted, *forecast.get_prediction_interval()], strict=True))
    for name, risk in RISKS.items():
        if thresholds and not np.isnan(probability := forecast.compute_risk_probability(name, thresholds)).all():
            arrays[f"chance_{name}"] = np.where(np.array(TARGETS) == risk.target, probability[..., None], np.nan)
    target, origin, step = np.nonzero(~np.isnan(forecast.predicted.transpose(2, 0, 1)))
    columns = {
        "origin": forecast.hourly_data.times[forecast.origins[origin]],
        "time": forecast.hourly_data.times[forecast.target_indices[origin, step]],
        "horizon": step + 1,
        "target": np.take(TARGETS, target),
        "model": model,
        "observed": forecast.observed[origin, step, target, MEAN].astype(float).round(5),
    }
    return pd.DataFrame(columns | {name: array[origin, step, target].astype(float) for name, array in arrays.items()})


def compute_backtest_scores(backtest: Distribution) -> dict[str, dict[str, Any]]:
    """Return each target's scored period, MAE, interval coverage and seasonal naive MAE: a saved model's "record"."""
    scores = {}
    arrays = np.stack([backtest.observed[..., MEAN], backtest.predicted, *backtest.get_prediction_interval()])
    for index, target in enumerate(TARGETS):
        mask = ~np.isnan(arrays[:2, ..., index]).any(axis=0)
        if len(hours := np.unique(backtest.target_indices[mask])) >= MIN_SCORED_HOURS:
            observed, predicted, lower, upper = arrays[..., index][:, mask]
            naive = predict_seasonal_naive(backtest.hourly_data.get_series(target), backtest.origins, mask.shape[1])
            scores[target] = {
                "start": backtest.hourly_data.times[hours[0]].isoformat(),
                "end": backtest.hourly_data.times[hours[-1]].isoformat(),
                "mae": round(float(np.abs(observed - predicted).mean()), 4),
                "mae_same_hour_yesterday": round(float(np.abs(observed - naive[mask]).mean()), 4),
                "coverage": round(float(((lower <= observed) & (observed <= upper)).mean()), 4),
            }
    return scores
