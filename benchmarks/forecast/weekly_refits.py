"""greencast's forecasts of one compartment, refitted every week as the manual's cron line would."""

from collections.abc import Iterator
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.forecast.protocol import HORIZON_HOURS, Compartment
from benchmarks.forecast.site_scores import build_quantile_table
from greencast import Forecaster
from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.splits import Fold
from greencast.evaluation.task import ForecastTask
from greencast.io.validation import to_setpoint_table, to_table, to_weather_table
from greencast.models.pretrained import reliability
from greencast.models.pretrained.distribution import LOWER, MEDIAN, UPPER, Distribution
from greencast.models.pretrained.hourly import (
    HIGH,
    LOW,
    MAX_HORIZON_HOURS,
    MEAN,
    SETPOINTS,
    TARGETS,
    HourlyData,
    pad_to_origins,
)
from greencast.models.pretrained.risks import Thresholds
from greencast.outlook import periods, what_if

MIN_SETPOINT_CHANGE = 1.0  # °C, of the mean heating setpoint between consecutive nights

type WeeklyForecast = tuple[str, Distribution, Thresholds]


def backtest_weekly(
    compartment: Compartment, origins: np.ndarray, covariates_by_label: dict[str, dict[str, pd.DataFrame]]
) -> tuple[pd.DataFrame, list[WeeklyForecast]]:
    """Backtest with a fold per week of `origins`, once for each label's future `weather` or `setpoints`.

    Returns the quantile table, and each label's weekly distributions with the training rows' decile thresholds.
    """
    forecaster = Forecaster()
    thresholds: list[Thresholds] = []
    distributions: list[WeeklyForecast] = []
    times = compartment.hourly.times

    def fit_fold(training: pd.DataFrame, task: ForecastTask) -> None:
        forecaster.fit(training)
        thresholds.append(reliability.compute_decile_thresholds(training))

    def predict_fold(history: pd.DataFrame, fold_origins: pd.DatetimeIndex) -> pd.DataFrame:
        history = pad_to_origins(to_table(history, forecaster.context_length, fold_origins[0]), fold_origins)
        tables = []
        for label, covariates in covariates_by_label.items():
            future = to_weather_table(covariates.get("weather")), to_setpoint_table(covariates.get("setpoints"))
            forecast = forecaster.predict_cleaned(history, MAX_HORIZON_HOURS, fold_origins, *future)
            # The fold's history ends at its last origin, so the observations come from the whole compartment.
            indices = times.get_indexer(forecast.hourly_data.times[forecast.origins])
            forecast = forecast._replace(hourly_data=compartment.hourly, origins=indices)
            distributions.append((label, forecast, thresholds[-1]))
            tables.append(build_quantile_table(forecast, label).assign(label=label))
        return pd.concat(tables)

    models = {"greencast": SimpleNamespace(fit=fit_fold, predict=predict_fold)}
    task = ForecastTask(list(compartment.table.filter(TARGETS)), MAX_HORIZON_HOURS, clean=False)
    folds = [Fold(times[list(week)]) for _, week in groupby(origins, key=lambda index: index // 168)]
    forecasts = run_backtest(models, compartment.table, task, folds=folds, workers=0, progress=None)
    return forecasts.assign(model=forecasts["label"]).drop(columns=["label", "fold"]), distributions


def score_extremes(forecast: Distribution) -> Iterator[dict[str, Any]]:
    """Yield the error and coverage of the next complete night's low and day's high from each origin."""
    for index, origin in enumerate(forecast.hourly_data.times[forecast.origins]):
        single = forecast.select_origins(np.array([index]))
        for period in periods.build_periods(single, origin, HORIZON_HOURS)[1:3]:
            hourly_extremes = single.observed[0, period.span, 0, LOW if period.extreme == "low" else HIGH]
            if not np.isnan(hourly_extremes).any():
                observed = hourly_extremes.min() if period.extreme == "low" else hourly_extremes.max()
                is_covered = period.lower <= observed <= period.upper
                yield {"extreme": period.extreme, "error": period.value - observed, "covered": is_covered}


def score_what_ifs(compartment: Compartment) -> Iterator[dict[str, Any]]:
    """Pose each actual change of the night's heating setpoint as a what-if at 17:00, and yield the night's scores."""
    hourly = compartment.hourly
    setpoint = hourly.get_series(SETPOINTS[0])
    for origin in compartment.scorable[hourly.times[compartment.scorable].hour == 16]:
        night = origin + np.arange(5, 14)  # 21:00 to 06:00
        change = float(np.mean(setpoint[night] - setpoint[night - 24]))
        observed = hourly.get_targets(night)[..., MEAN]
        if not MIN_SETPOINT_CHANGE <= abs(change) <= what_if.MAX_SETPOINT_CHANGE or np.isnan(observed[:, 0]).any():
            continue
        history = compartment.table[compartment.table.index < hourly.times[origin + 1]]
        hourly_history = HourlyData.from_table(history)
        if len(hourly_history.values) != origin + 1 or what_if.get_rejection_reason(hourly_history, "heating"):
            continue
        forecaster = Forecaster().fit(history)
        plans = {"usual": None, "what-if": what_if.build_setpoint_plan(hourly_history, {"heating": change})}
        for label, plan in plans.items():
            forecast = forecaster.predict_distribution(history, setpoints=plan).quantiles[0, 4:13, :, MEAN]
            for target, quantiles, actual in zip(TARGETS, forecast.swapaxes(0, 1), observed.T, strict=True):
                yield {
                    "model": label,
                    "target": target,
                    "change": abs(change),
                    "mae": np.nanmean(np.abs(quantiles[:, MEDIAN] - actual)),
                    "covered": np.mean((quantiles[:, LOWER] <= actual) & (actual <= quantiles[:, UPPER])),
                }
