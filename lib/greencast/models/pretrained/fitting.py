"""Fitting to a house: interval calibration, optional fine-tuning, and the description that is saved."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.models.pretrained import calibration, fine_tuning, forecast_tables, inference
from greencast.models.pretrained.calibrated_network import CalibratedNetwork
from greencast.models.pretrained.hourly import SENSORS, TARGETS, HourlyData
from greencast.models.pretrained.inference import ForecastInputs
from greencast.preprocessing.cleaning import infer_sampling_interval
from greencast.schema import VARIABLES

MIN_SPAN_HOURS = 48
MIN_OBSERVED_HOURS = 36
MIN_HOURS_OF_DAY = 6
MAX_TRAINING_DAYS = 240
# Hours between origins; coprime with 24, so that every time of day occurs.
ORIGIN_STEP, TUNING_ORIGIN_STEP = 17, 5
RECORD_DAYS = 14  # The span of the scores that are saved as "record".

_get_version = cache(version)


class InsufficientHistoryError(InputError):
    """There are too few readings to fit on."""


def fit_network(
    table: pd.DataFrame, weather: pd.DataFrame | None, tune: bool, seed: int = 0
) -> tuple[CalibratedNetwork, dict[str, Any]]:
    """Return the network calibrated on a cleaned `table`, and its description. `weather` fills in past weather."""
    hourly = HourlyData.from_table(table)
    hourly = hourly.fill_covariates(hourly.align_covariates(weather, None))
    observed = np.flatnonzero(~np.isnan(hourly.get_series("temperature")))
    origins = hourly.find_origins("temperature")
    _validate_history(observed, len(origins))
    origins = origins[origins < len(hourly.values) - 1]
    recent = origins[origins >= origins[-1] - 24 * calibration.CALIBRATION_DAYS][::-ORIGIN_STEP][::-1]
    backtest = CalibratedNetwork().forecast(
        ForecastInputs.from_hourly(hourly, recent, 24)._replace(is_single_pass=True)
    )
    tuning = tuple(_tune_readouts(hourly, origins[::-TUNING_ORIGIN_STEP][::-1], seed)) if tune else ()
    network = CalibratedNetwork(calibration.fit_interval_scales(backtest, ORIGIN_STEP / 24), tuning)
    # The scored intervals are calibrated on earlier days only.
    scored = backtest.select_origins(recent >= recent[-1] - 24 * RECORD_DAYS)
    earlier = backtest.select_origins(recent + 24 <= scored.origins[0])
    scales = calibration.fit_interval_scales(earlier, ORIGIN_STEP / 24)
    return network, {
        "network": inference.get_weights_digest(),
        "columns": [name for name in SENSORS if not np.isnan(hourly.get_series(name)).all()],
        "house": {"source": table.attrs.get("source"), "daily_means": compute_daily_means(table, 7)},
        "units": {target: VARIABLES[target].unit for target in TARGETS},
        "clock": str(table.index.tz or "as written, with no zone"),
        "cadence_seconds": infer_sampling_interval(table["temperature"].dropna().index).total_seconds(),
        "training": {
            "start": hourly.times[observed[0]].isoformat(),
            "end": hourly.times[observed[-1]].isoformat(),
            "days": round(len(observed) / 24, 1),
        },
        "record": forecast_tables.compute_backtest_scores(
            scored._replace(quantiles=calibration.scale_quantiles(scored.quantiles, scales))
        ),
        "notes": [_describe_readout(readout) for readout in tuning],
        "libraries": {name: _get_version(name) for name in ["greencast", "numpy", "pandas", "onnxruntime"]},
    }


def compute_daily_means(table: pd.DataFrame, days: int) -> dict[str, float]:
    """Return the mean temperature (°C) of the last complete `days` by date, which identifies a house."""
    recent = table["temperature"].loc[table.index[-1] - pd.Timedelta(days=days + 1) :]
    means = recent.groupby(recent.index.tz_localize(None).normalize()).mean().iloc[1:-1].dropna()
    return {f"{day:%Y-%m-%d}": round(mean, 2) for day, mean in means.items()}


def _validate_history(observed: np.ndarray, origin_count: int) -> None:
    span = np.ptp(observed) + 1 if len(observed) else 0
    hours_of_day = len(np.unique(observed % 24))
    if span >= MIN_SPAN_HOURS and (hours_of_day < MIN_HOURS_OF_DAY or np.median(np.diff(observed)) > 4):
        raise InsufficientHistoryError(
            "An hourly forecast needs a reading at least every four hours, but temperature was read about every "
            f"{np.median(np.diff(observed)):g} hours, and never in {24 - hours_of_day} of the day's 24. Log more often."
        )
    if span < MIN_SPAN_HOURS or len(observed) < MIN_OBSERVED_HOURS or origin_count < 2:
        raise InsufficientHistoryError(
            f"The history is too short: temperature was read in {len(observed)} hours over a span of {span}. A "
            f"forecast needs at least {MIN_SPAN_HOURS} hours (2 days), with readings in {MIN_OBSERVED_HOURS} of them; "
            "three weeks do better."
        )


def _tune_readouts(hourly: HourlyData, origins: np.ndarray, seed: int) -> Iterator[dict[str, Any]]:
    """Tune one readout per target and covariate mode: "history" and, if any was measured, future "weather"."""
    from greencast.models.pretrained.degraded_weather import build_degraded_weather

    covariates_by_mode: dict[str, np.ndarray | None] = {"history": None}
    if not (weather := build_degraded_weather(hourly, np.random.default_rng(seed))).empty:
        covariates_by_mode["weather"] = hourly.align_covariates(weather, None)
    for mode, covariates in covariates_by_mode.items():
        inputs = ForecastInputs.from_hourly(hourly, origins, fine_tuning.HORIZON_HOURS, covariates)
        output = inference.run_network(inputs, with_features=True)
        for target in TARGETS:
            if len((samples := fine_tuning.build_samples(inputs, output, target)).residuals):
                yield {"target": target, "told": mode, **fine_tuning.tune_readout(samples, seed)}


def _describe_readout(readout: dict[str, Any]) -> str:
    subject = f"Tuning for {readout['target']}{' with a weather forecast' if readout['told'] == 'weather' else ''}"
    if readout["kept"]:
        return f"{subject} lowered the error on held-back days by {readout['gain']:.1%}, and was kept."
    return f"{subject} was not kept: {readout['reason']}."
