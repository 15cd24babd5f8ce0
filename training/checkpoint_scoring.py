"""Validation scores on real sites that a run did not train on, for model selection. Test sites are never used."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from greencast.datasets import corpus
from greencast.models.naive import predict_seasonal_naive
from greencast.models.pretrained.degraded_weather import apply_forecast_errors, sample_forecast_errors
from greencast.models.pretrained.hourly import COVARIATES, MEAN, TARGETS, WEATHER, HourlyData, take_or_nan
from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS, build_network_inputs
from training.batches import CONTEXT_HOURS, WEATHER_COLUMNS

WINDOWS_PER_SITE = 12
ORIGINS = np.arange(CONTEXT_HOURS - 1, 24 * 7, -7)[::-1]
TARGET_INDICES = ORIGINS[:, None] + np.arange(1, 25)


def _load_windows(site: str) -> np.ndarray:
    """Return (windows, hours, SENSORS, statistics), evenly spaced over the site's compartments and seasons."""
    windows = []
    for path in corpus.list_sites("training")[site]:
        values = HourlyData.from_table(corpus.load_compartment(path)).values
        starts = range(0, max(len(values) - CONTEXT_HOURS // 2, 1), CONTEXT_HOURS - 24 * 7 + 1)
        windows += [take_or_nan(values, start + np.arange(CONTEXT_HOURS + 24)) for start in starts]
    windows = [window for window in windows if np.isnan(window[:, 0, MEAN]).mean() < 0.65]
    return np.stack(windows)[np.unique(np.linspace(0, len(windows) - 1, WINDOWS_PER_SITE).astype(int))]


def score_sites(predict: Callable[[dict[str, np.ndarray]], np.ndarray], sites: list[str]) -> pd.DataFrame:
    """Return day-ahead scores by covariate mode (history only, or degraded weather), site and target.

    Errors are relative to the seasonal naive forecast's MAE. Coverage is that of the 90% prediction interval.
    """
    rows = {}
    rng = np.random.default_rng(0)
    partial_hour = np.full((1, len(ORIGINS), len(TARGETS), 5), np.nan)
    for (site, windows), mode in product([(site, _load_windows(site)) for site in sites], ["history", "weather"]):
        future = np.full((len(windows), *TARGET_INDICES.shape, len(COVARIATES)), np.nan, np.float32)
        if mode == "weather":
            measured = windows[:, :, WEATHER_COLUMNS, MEAN]
            if np.isnan(measured).all():
                continue
            errors = np.stack([sample_forecast_errors(CONTEXT_HOURS + 24, rng) for _ in windows])
            future[..., : len(WEATHER)] = apply_forecast_errors(measured, errors)[:, TARGET_INDICES]
        window_inputs = (
            build_network_inputs(window[None, :CONTEXT_HOURS], ORIGINS, covariates[None], partial_hour)
            for window, covariates in zip(windows, future, strict=True)
        )
        quantiles = np.concatenate([inputs.restore_quantiles(predict(inputs.arrays)) for inputs in window_inputs])
        for index, target in enumerate(TARGETS):
            series = windows[:, :, index, MEAN]
            observed = series[:, TARGET_INDICES]
            is_scored = ~np.isnan(observed + series[:, ORIGINS, None] + series[:, ORIGINS - 24, None])
            if is_scored.any():
                residuals = observed[..., None] - np.sort(quantiles[:, :, :, index, 0])
                naive = [predict_seasonal_naive(row, ORIGINS, 24) for row in series]
                naive_mae = np.abs(observed - naive)[is_scored].mean()
                losses = np.maximum(QUANTILE_LEVELS * residuals, (QUANTILE_LEVELS - 1) * residuals)
                rows[mode, site, target] = {
                    "MAE": 2 * losses[..., 4][is_scored].mean() / naive_mae,
                    "MAE at 1 h": 2 * losses[:, :, 0, 4][is_scored[..., 0]].mean() / naive_mae,
                    "quantile loss": 2 * losses[is_scored].mean() / naive_mae,
                    "coverage": ((residuals[..., 1] >= 0) & (residuals[..., -2] <= 0))[is_scored].mean(),
                }
    return pd.DataFrame(rows).T.rename_axis(["covariate_mode", "site", "target"])


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the geometric mean of `scores` over targets and then sites, for each covariate mode."""
    return np.exp(np.log(scores).groupby(["covariate_mode", "site"]).mean().groupby("covariate_mode").mean())
