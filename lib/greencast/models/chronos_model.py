"""Chronos, a family of general pretrained forecasters, as a zero-shot forecast model."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from greencast.errors import InputError, require_extra
from greencast.evaluation.metrics import INTERVAL_LEVELS
from greencast.evaluation.task import ModelSize
from greencast.models.base import PerTargetModel, State
from greencast.models.samples import Steps, build_series_table
from greencast.preprocessing.windows import build_windows, take_or_nan

CHUNK_ORIGINS = 32
UNIVARIATE_PIPELINES = ("ChronosPipeline", "ChronosBoltPipeline")


@cache
def load_chronos_pipeline(model_id: str) -> Any:
    with require_extra("chronos", "The chronos model"):
        from chronos import BaseChronosPipeline
        from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        return BaseChronosPipeline.from_pretrained(model_id, device_map="cpu")
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"model_id={model_id!r} cannot be loaded as a Chronos model: {reason}") from None


def run_pipeline(pipeline: Any, series: list[Any], horizon: int, levels: list[float], seed: int) -> np.ndarray:
    """Return (series, horizons, levels). `seed` is for the first Chronos models, which sample their forecasts."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        inputs = [entry if isinstance(entry, dict) else torch.from_numpy(entry) for entry in series]
        quantiles, _ = pipeline.predict_quantiles(inputs, horizon, levels)
    return np.array([np.asarray(entry).reshape(horizon, len(levels)) for entry in quantiles])


@dataclass(kw_only=True, eq=False)
class ChronosModel(PerTargetModel):
    """Forecasts the median. Chronos-Bolt reads no covariates, and has no quantiles for a 90% interval.

    Args:
        model_id: A model on the Hugging Face Hub, which is downloaded on first use, or a local directory.
        context_length: The steps of history that it reads, unless the task has a `lookback`.
    """

    name: ClassVar[str] = "chronos"
    cache_component: ClassVar[str | None] = "peers"
    trains_in_worker: ClassVar[bool] = True
    backend: ClassVar[str] = "torch"
    required_extra: ClassVar[tuple[str, str] | None] = "chronos", "chronos"
    needs_target_history: ClassVar[bool] = True

    model_id: str = "amazon/chronos-2"
    context_length: int = 1024

    def fit_target(self, steps: Steps, target: str) -> State:
        self.validate_counts("context_length")
        pipeline = load_chronos_pipeline(str(self.model_id))
        return {"reads_covariates": type(pipeline).__name__ not in UNIVARIATE_PIPELINES, "arrays": {}}

    def predict_target(self, steps: Steps, target: str, origins: np.ndarray, state: State) -> np.ndarray:
        pipeline = load_chronos_pipeline(str(self.model_id))
        has_interval = min(getattr(pipeline, "quantiles", [0])) <= INTERVAL_LEVELS[1]
        levels = INTERVAL_LEVELS if has_interval else INTERVAL_LEVELS[:1]
        table = build_series_table(steps, target).astype(np.float32)
        names = [str(name) for name in table.columns[1:]]
        future_indices = [index for index, name in enumerate(table) if name in steps.task.future_covariates]
        predictions = np.full((3, len(origins), steps.task.horizon), np.nan)
        rows = np.flatnonzero(steps.has_inputs(target)[origins])
        for chunk in np.split(rows, range(0, len(rows), CHUNK_ORIGINS))[1:]:
            windows = build_windows(table.to_numpy(), origins[chunk], steps.task.lookback or self.context_length)
            futures = take_or_nan(table.to_numpy(), origins[chunk, None] + steps.task.horizons)
            series: list[Any] = list(windows[..., 0])
            if state["reads_covariates"]:
                series = [
                    {
                        "target": window[:, 0],
                        "past_covariates": dict(zip(names, window.T[1:], strict=True)),
                        "future_covariates": {names[index - 1]: future[:, index] for index in future_indices},
                    }
                    for window, future in zip(windows, futures, strict=True)
                ]
            quantiles = run_pipeline(pipeline, series, steps.task.horizon, levels, int(self.seed))
            predictions[: len(levels), chunk] = np.moveaxis(quantiles, -1, 0)
        return self.enclose_median(predictions)

    def measure_size(self, target: str) -> ModelSize:
        parameters = list(load_chronos_pipeline(str(self.model_id)).inner_model.parameters())
        return ModelSize(sum(tensor.numel() for tensor in parameters), sum(tensor.nbytes for tensor in parameters))

    def list_extra_inputs(self, target: str) -> list[str]:
        return ["pretraining"]

    def list_unused_inputs(self, target: str) -> list[str]:
        return [] if self.states_[target]["reads_covariates"] else self.task.list_covariates(target)
