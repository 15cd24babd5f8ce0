"""The networks of the neuralforecast library as forecast models."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from greencast.errors import InputError, require_extra
from greencast.evaluation.metrics import INTERVAL_LEVELS
from greencast.models.base import PerTargetModel, State
from greencast.models.regression import MAX_STANDARD_SCORE, DivergenceError
from greencast.models.samples import MAX_FILL_STEPS, Steps, build_series_table
from greencast.preprocessing.scaling import Scaler, fit_scaler
from greencast.preprocessing.windows import take_or_nan

CHUNK_ORIGINS = 512
TRAINER_OPTIONS = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
_library_lock = Lock()  # The library seeds the process's global random generators.


@dataclass(kw_only=True, eq=False)
class NeuralForecastModel(PerTargetModel):
    """One network per target, trained on the quantile loss of the median and the interval's bounds.

    It gets the covariates and the time of day, as far as its architecture takes past and future inputs.

    Args:
        architecture: A univariate class of `neuralforecast.models`, such as "TiDE".
        context_length: The steps of history that it reads, up to a quarter of the training steps, unless the task has
            a `lookback`.
        max_steps, learning_rate: The number of updates, and Adam's initial step size.
        options: Further arguments of the class, as JSON values.
    """

    name: ClassVar[str] = "neuralforecast"
    cache_component: ClassVar[str | None] = "peers"
    trains_in_worker: ClassVar[bool] = True
    backend: ClassVar[str] = "torch"
    required_extra: ClassVar[tuple[str, str] | None] = "neuralforecast", "neuralforecast"
    needs_target_history: ClassVar[bool] = True
    default_options: ClassVar[dict[str, Any]] = {}

    architecture: str = "NHITS"
    context_length: int = 168
    max_steps: int = 1_000
    learning_rate: float = 0.001
    options: Mapping[str, Any] | None = None

    def fit_target(self, steps: Steps, target: str) -> State:
        self.validate_counts("context_length", "max_steps")
        task, table = steps.task, build_series_table(steps, target)
        step_count = int(table[target].count())
        context_length = task.lookback or min(self.context_length, step_count // 4)
        if step_count < (required_count := max(context_length + 3 * task.horizon, 32)):
            raise InputError(f"{target} has {step_count} usable steps; {self.name} needs at least {required_count}.")
        is_future = [name in task.future_covariates for name in table.columns[1:]] + [True, True]
        state: State = {"scaler": fit_scaler(table.to_numpy())._asdict(), "context_length": int(context_length)}
        state["past_inputs"] = [f"x{index}" for index, flag in enumerate(is_future) if not flag]
        state["future_inputs"] = [f"x{index}" for index, flag in enumerate(is_future) if flag]
        values = _build_values(steps, target, state)[steps.has_inputs(target).argmax() :]
        with _use_library():
            network = self._build_network(task.horizon, state)
            network.fit(_build_dataset(values[None]))
        state["arrays"] = {name: tensor.numpy().astype(np.float32) for name, tensor in network.state_dict().items()}
        if not all(np.isfinite(array).all() for array in state["arrays"].values()):
            raise DivergenceError(f"Training {self.name} on {target} diverged. Lower its learning rate.")
        return state

    def predict_target(self, steps: Steps, target: str, origins: np.ndarray, state: State) -> np.ndarray:
        horizon, values = steps.task.horizon, _build_values(steps, target, state, steps.task.horizon)
        unknown_indices = [0, *(1 + int(name[1:]) for name in state["past_inputs"])]
        predictions = np.full((3, len(origins), horizon), np.nan)
        rows = np.flatnonzero(steps.has_inputs(target)[origins])
        with _use_library():
            import torch

            network = self._build_network(horizon, state)
            network.load_state_dict({name: torch.tensor(array) for name, array in state["arrays"].items()})
            network.set_test_size(horizon)
            for chunk in np.split(rows, range(0, len(rows), CHUNK_ORIGINS))[1:]:
                offsets = np.arange(1 - state["context_length"], horizon + 1)
                windows = np.nan_to_num(take_or_nan(values, origins[chunk, None] + offsets))
                windows[:, -horizon:, unknown_indices] = 0
                windows[:, -horizon:, -1] = 1
                quantiles = network.predict(_build_dataset(windows)).reshape(len(chunk), horizon, 3)
                predictions[:, chunk] = np.moveaxis(quantiles, -1, 0)[[1, 0, 2]]
        return self.enclose_median(predictions * state["scaler"]["scale"][0] + state["scaler"]["offset"][0])

    def list_unused_inputs(self, target: str) -> list[str]:
        network_class, future = self._get_network_class(), self.task.future_covariates
        return [
            name
            for name in self.task.list_covariates(target)
            if not (network_class.EXOGENOUS_FUTR if name in future else network_class.EXOGENOUS_HIST)
        ]

    def _get_network_class(self) -> Any:
        from neuralforecast import models

        names = [name for name in models.__all__ if not getattr(getattr(models, name), "MULTIVARIATE", True)]
        if self.architecture not in names:
            raise InputError(f"architecture should be one of {', '.join(names)}; got {self.architecture!r}.")
        return getattr(models, self.architecture)

    def _build_network(self, horizon: int, state: State) -> Any:
        from neuralforecast.losses.pytorch import MQLoss

        network_class = self._get_network_class()
        arguments = {
            "h": horizon,
            "input_size": state["context_length"],
            "hist_exog_list": state["past_inputs"] if network_class.EXOGENOUS_HIST else None,
            "futr_exog_list": state["future_inputs"] if network_class.EXOGENOUS_FUTR else None,
            "loss": MQLoss(quantiles=sorted(INTERVAL_LEVELS)),
            "max_steps": int(self.max_steps),
            "learning_rate": self.learning_rate,
            "num_lr_decays": 3,
            "windows_batch_size": 64,
            "valid_batch_size": CHUNK_ORIGINS,
            "scaler_type": "standard",
            "random_seed": int(self.seed),
        }
        try:
            return network_class(**arguments | TRAINER_OPTIONS | self.default_options | dict(self.options or {}))
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"{self.architecture} rejects its hyperparameters: {error}") from None


@dataclass(kw_only=True, eq=False)
class NhitsModel(NeuralForecastModel):
    """NHITS (Challu et al., 2023), with layers of a quarter of the library's width, to suit one short series."""

    name: ClassVar[str] = "nhits"
    default_options: ClassVar[dict[str, Any]] = {"mlp_units": 3 * [[128, 128]]}


@dataclass(kw_only=True, eq=False)
class PatchTstModel(NeuralForecastModel):
    """PatchTST (Nie et al., 2023), at a width of 16, to suit one short series. It takes no covariates."""

    name: ClassVar[str] = "patchtst"
    default_options: ClassVar[dict[str, Any]] = {"hidden_size": 16, "n_heads": 4, "linear_hidden_size": 128}

    architecture: str = "PatchTST"
    max_steps: int = 300


@contextmanager
def _use_library() -> Iterator[None]:
    """Import the library, and silence its trainer's notices."""
    with _library_lock, warnings.catch_warnings(action="ignore"):
        with require_extra("neuralforecast", "A neuralforecast model"):
            import neuralforecast  # noqa: F401
        for name in ["pytorch_lightning", "lightning_fabric"]:
            logging.getLogger(name).setLevel(logging.ERROR)
        yield


def _build_values(steps: Steps, target: str, state: State, extra_steps: int = 0) -> np.ndarray:
    """Return (steps + extra_steps, series): the scaled series, the time of day's sine and cosine, and the mask."""
    table = build_series_table(steps, target)
    times = pd.date_range(table.index[0], periods=len(table) + extra_steps, freq=steps.task.step_length)
    scaled = Scaler(**state["scaler"]).transform(table.ffill(limit=MAX_FILL_STEPS).reindex(times).to_numpy())
    scaled[:, 1:] = scaled[:, 1:].clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
    angles = 2 * np.pi * (times.hour + times.minute / 60).to_numpy() / 24
    is_observed = steps.observed[target].reindex(times).notna()
    return np.column_stack([scaled, np.sin(angles), np.cos(angles), is_observed]).astype(np.float32)


def _build_dataset(series: np.ndarray) -> Any:
    """Return the library's data set of `series` (series, steps, columns), with the columns of `_build_values`."""
    from neuralforecast.tsdataset import TimeSeriesDataset

    series_count, step_count, column_count = series.shape
    names = pd.Index(["y", *(f"x{index}" for index in range(column_count - 2)), "available_mask"])
    return TimeSeriesDataset(series.reshape(-1, column_count), names, step_count * np.arange(series_count + 1), y_idx=0)
