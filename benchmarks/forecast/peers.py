"""The general-purpose forecasters, in an environment of their own: peers.py PEER REQUEST.npz ...

Each result replaces its request, as .npy. A request to a trained peer holds `hourly` (houses, hours, columns) with the
two targets first, the hour of day at its `start`, the first hour after the training period (`train_end`), and the
(house, hour) `origins`. The result is (origins, 24, targets).
"""

import logging
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[2] / "lib"))

HORIZON_HOURS = 24
SEASONAL_DAYS = 7
Request = dict[str, np.ndarray]


def predict_chronos(request: Request) -> np.ndarray:
    from greencast.models.pretrained import chronos
    from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS

    return chronos.predict_quantiles(chronos.ChronosInputs(**request), QUANTILE_LEVELS.tolist())


def time_chronos(request: Request) -> np.ndarray:
    """Return the seconds of single forecasts from a loaded model, after one warm-up call."""
    timestamps = []
    for _ in range(4):
        predict_chronos(request)
        timestamps.append(time.perf_counter())
    return np.diff(timestamps)


def build_nixtla_table(request: Request, house: int, target: int) -> pd.DataFrame:
    """Return one series in the Nixtla libraries' format, with the others as covariates and gaps filled forward."""
    hourly = request["hourly"][house]
    table = pd.DataFrame(np.delete(hourly, target, axis=1)).add_prefix("x").assign(y=hourly[:, target])
    times = pd.date_range("2020-01-01", periods=len(table), freq="h") + pd.Timedelta(hours=int(request["start"]))
    return table.ffill().assign(unique_id=f"{house} {target}", ds=times, is_observed=table["y"].notna())


def list_series(request: Request) -> list[tuple[int, int]]:
    has_readings = np.isfinite(request["hourly"][..., :2]).any(axis=1)
    return [(house, target) for house, target in np.argwhere(has_readings).tolist()]


def predict_mlforecast(request: Request) -> np.ndarray:
    """A LightGBM per horizon, whose target is the difference from that hour's mean over the last seven days."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    predicted = np.full((len(request["origins"]), HORIZON_HOURS, 2), np.nan)
    train_end = int(request["train_end"])
    for house, target in list_series(request):
        table = build_nixtla_table(request, house, target)
        mask = request["origins"][:, 0] == house
        is_observed = table.pop("is_observed").to_numpy()
        level = table["y"].bfill()
        seasonal_mean = level.groupby(level.index % 24).transform(
            lambda days: days.shift().rolling(SEASONAL_DAYS, min_periods=1).mean()
        )
        seasonal_mean = seasonal_mean.fillna(level)
        # A row's features may use the covariates of the hour before it, which is the origin.
        table = table.assign(**table.filter(regex="^x").shift(), level=level.shift(), y=level - seasonal_mean).fillna(0)
        model = MLForecast(
            LGBMRegressor(n_estimators=200, learning_rate=0.05, num_leaves=15, objective="l1", n_jobs=1, verbose=-1),
            freq="h",
            lags=[*range(1, 25), 48, 72],
            lag_transforms={1: [RollingMean(6), RollingMean(24)]},
            date_features=["hour"],
        )
        # `predict` requires future covariates, so the per-horizon models are fitted on its features.
        x = model.preprocess(table, static_features=[], dropna=False).drop(columns=["unique_id", "ds", "y"])
        y = table["y"].to_numpy()
        first = request["origins"][mask, 1] + 1
        for step in range(HORIZON_HOURS):
            rows = np.arange(48, train_end - step)
            rows = rows[is_observed[rows + step]]
            features = x.assign(seasonal_mean=seasonal_mean.shift(-step))
            fitted = model.models["LGBMRegressor"].fit(features.iloc[rows], y[rows + step])
            anomalies = fitted.predict(features.iloc[first])
            predicted[mask, step, target] = anomalies + seasonal_mean.to_numpy()[first + step]
    return predicted


def predict_nhits(request: Request, covariates: bool = True) -> np.ndarray:
    """The library's default network on the last 72 hours, one for all of a site's series, with early stopping."""
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NHITS

    logging.disable(logging.WARNING)
    tables = {key: build_nixtla_table(request, *key).dropna(subset="y").fillna(0) for key in list_series(request)}
    inputs = list(next(iter(tables.values())).filter(regex="^x")) if covariates else []
    tables = {key: table.assign(available_mask=table["is_observed"].astype(float)) for key, table in tables.items()}
    tables = {key: table[["unique_id", "ds", "y", "available_mask", *inputs]] for key, table in tables.items()}
    network = NHITS(
        h=HORIZON_HOURS,
        input_size=72,
        hist_exog_list=inputs,
        scaler_type="standard",
        windows_batch_size=256,
        val_check_steps=50,
        early_stop_patience_steps=3,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        default_root_dir=tempfile.gettempdir(),
    )
    model = NeuralForecast([network], freq="h")
    training = [table.loc[: request["train_end"] - 1] for table in tables.values()]
    model.fit(pd.concat(training), val_size=min(24 * 14, min(map(len, training)) // 4))
    windows = [
        tables[house, target].loc[origin - 71 : origin].assign(unique_id=2 * row + target, available_mask=1.0)
        for row, (house, origin) in enumerate(request["origins"])
        for target in (0, 1)
        if (house, target) in tables
    ]
    predicted = np.full((len(request["origins"]), HORIZON_HOURS, 2), np.nan)
    for series_id, rows in model.predict(pd.concat(windows)).sort_values("ds").groupby("unique_id"):
        predicted[series_id // 2, :, series_id % 2] = rows["NHITS"]
    return predicted


PEERS: dict[str, Callable[..., np.ndarray]] = {
    "chronos": predict_chronos,
    "chronos-seconds": time_chronos,
    "mlforecast": predict_mlforecast,
    "nhits": predict_nhits,
    "nhits-alone": partial(predict_nhits, covariates=False),
}

if __name__ == "__main__":
    for path in map(Path, sys.argv[2:]):
        np.save(path.with_suffix(".draft.npy"), PEERS[sys.argv[1]](dict(np.load(path))))
        path.with_suffix(".draft.npy").replace(path.with_suffix(".npy"))
        path.unlink()
