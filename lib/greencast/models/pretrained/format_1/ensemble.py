"""The point forecast of a format 1 model: a profile, plus the weighted corrections of its members."""

import io
from functools import cache
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from greencast.models.pretrained import chronos, runtime
from greencast.models.pretrained.distribution import Distribution
from greencast.models.pretrained.format_1 import design_matrix
from greencast.models.pretrained.format_1.design_matrix import DesignMatrix
from greencast.models.pretrained.format_1.history import SensorHistory
from greencast.models.pretrained.format_1.seasonal_profiles import SeasonalProfiles
from greencast.models.pretrained.hourly import MAX_HORIZON_HOURS, TARGETS

BATCH_SIZE = 2000


class Format1Ensemble:
    def __init__(self, manifest: dict[str, Any], parts: dict[str, bytes]) -> None:
        self.manifest = manifest
        self.parts = parts
        self.arrays = dict(np.load(io.BytesIO(parts["arrays.npz"]), allow_pickle=False))
        self.scales = np.array(list(manifest["scalers"].values()))

    def replace_predictions(
        self,
        forecast: Distribution,
        table: pd.DataFrame,
        weather: pd.DataFrame | None,
        use_future_covariates: bool,
        use_chronos: bool,
    ) -> Distribution:
        """Return the network's `forecast` with this model's `predicted` values, for the targets that it has."""
        history = SensorHistory.from_table(table, forecast.hourly_data.times, self.manifest["columns"], weather)
        predicted = np.full((len(forecast.origins), MAX_HORIZON_HOURS, len(TARGETS)), np.nan)
        for index, target in enumerate(self.manifest["weights"]):
            usable = np.flatnonzero(~np.isnan(forecast.predicted[:, 0, index]))
            for first in range(0, len(usable), BATCH_SIZE):
                rows = usable[first : first + BATCH_SIZE]
                predicted[rows, :, index] = self._predict_target(
                    history, forecast.origins[rows], target, use_future_covariates, use_chronos
                )
        predicted[..., 1] = predicted[..., 1].clip(0, 100)
        predicted = predicted[:, : forecast.predicted.shape[1]]
        quantiles = np.where(np.isnan(predicted)[..., None, None], np.nan, forecast.quantiles)
        return forecast._replace(predicted=predicted, quantiles=quantiles)

    def _predict_target(
        self, history: SensorHistory, origins: np.ndarray, target: str, use_future_covariates: bool, use_chronos: bool
    ) -> np.ndarray:
        profiles = SeasonalProfiles.from_history(history, origins)
        matrix = design_matrix.build_design_matrix(profiles, origins, target, self.scales)
        predicted = matrix.baseline.copy()
        for member in ("linear", "LightGBM", "LSTM"):
            if (weight := self.arrays.get(f"{target}.weights.{member}")) is not None:
                correction = self._predict_correction(f"{target}.{member}", matrix)
                predicted[:, : correction.shape[1]] += weight[: correction.shape[1]] * correction
        if use_chronos:
            predicted = (predicted + self._predict_chronos(history, origins)[..., TARGETS.index(target)]) / 2
        if use_future_covariates and history.weather is not None and f"{target}.weather.coefficients" in self.arrays:
            anomalies = design_matrix.compute_weather_anomalies(profiles, origins, self.scales)
            predicted += self._predict_weather_effect(f"{target}.weather", matrix, anomalies)
        return predicted

    def _predict_correction(self, member: str, matrix: DesignMatrix) -> np.ndarray:
        if member.endswith("linear"):
            coefficients = self.arrays[f"{member}.coefficients"].reshape(3, 24, -1)
            return np.einsum("ohf,dhf->odh", matrix.features, coefficients).reshape(-1, MAX_HORIZON_HOURS)
        if member.endswith("LSTM"):
            windows = matrix.sequence[..., self.arrays[f"{member}.inputs"]]
            return _get_session(self.parts[f"{member}.onnx"]).run(None, {"windows": windows})[0] * matrix.spread[:, :24]
        return _predict_trees(self.parts[f"{member}.txt"], matrix.tree_features) * matrix.spread[:, :24]

    def _predict_weather_effect(self, name: str, matrix: DesignMatrix, anomalies: np.ndarray) -> np.ndarray:
        lag = np.subtract.outer(np.arange(72), np.arange(72))
        filters = [np.eye(72), np.eye(72, k=-1), np.tril(0.25 * 0.75 ** lag.clip(0))]
        lagged = np.concatenate([weights @ np.nan_to_num(anomalies) for weights in filters], axis=-1)
        relative_spread = matrix.spread / matrix.spread.mean(axis=1, keepdims=True)
        terms = np.concatenate([lagged, lagged / relative_spread[..., None]], axis=-1, dtype=np.float32)
        scaled = terms @ self.arrays[f"{name}.coefficients"]
        if f"{name}.txt" in self.parts:
            x = np.concatenate([np.tile(matrix.tree_features, (1, 3, 1)), terms, scaled[..., None]], -1, dtype="f")
            scaled += _predict_trees(self.parts[f"{name}.txt"], x) * ~np.isnan(anomalies).all(axis=-1)
        return scaled * matrix.spread

    def _predict_chronos(self, history: SensorHistory, origins: np.ndarray) -> np.ndarray:
        count = len(self.manifest["weights"])
        series = np.c_[history.mean[:, : len(self.manifest["columns"])], history.last[:, :count]].T.astype(np.float32)
        unknown = np.full((len(series) - count, MAX_HORIZON_HOURS), np.nan)
        contexts = (series[:, : origin + 1][:, -chronos.CONTEXT_HOURS :] for origin in origins)
        inputs = (chronos.ChronosInputs(array[:count], array[count:], unknown) for array in contexts)
        return np.stack([chronos.predict_quantiles(item, [0.5])[..., 0] for item in inputs])


_get_session = cache(runtime.create_session)


def _predict_trees(text: bytes, x: np.ndarray) -> np.ndarray:
    booster = lightgbm.Booster(model_str=text.decode())
    return np.reshape(booster.predict(x.reshape(-1, x.shape[-1]), num_threads=1), x.shape[:-1])
