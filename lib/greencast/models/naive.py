"""The naive forecasts, which learn nothing and have no prediction interval."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from greencast.models.base import PerTargetModel, State
from greencast.models.samples import Steps


def predict_persistence(values: np.ndarray, origins: np.ndarray, horizons: int) -> np.ndarray:
    """Return (origins, horizons): the last of `values` (steps,) that is known at each origin."""
    return np.repeat(pd.Series(values).ffill().to_numpy()[origins, None], horizons, axis=1)


def predict_seasonal_naive(values: np.ndarray, origins: np.ndarray, horizons: int, period: int = 24) -> np.ndarray:
    """Return (origins, horizons): the latest known value at each time of day, or persistence where there is none."""
    latest = pd.Series(values).groupby(np.arange(len(values)) % period).ffill().to_numpy()
    indices = origins[:, None] + np.arange(horizons) % period + 1 - period
    predicted = np.where(indices >= 0, latest[indices.clip(0)], np.nan)
    return np.where(np.isnan(predicted), predict_persistence(values, origins, horizons), predicted)


BASELINES = {"persistence": predict_persistence, "same hour yesterday": predict_seasonal_naive}


@dataclass(kw_only=True, eq=False)
class SeasonalNaive(PerTargetModel):
    """Each step repeats the same time of day of the day before."""

    name: ClassVar[str] = "seasonal-naive"
    needs_target_history: ClassVar[bool] = True

    def get_period(self, steps: Steps) -> int:
        return steps.task.steps_per_day

    def fit_target(self, steps: Steps, target: str) -> State:
        return {"arrays": {}}

    def list_unused_inputs(self, target: str) -> list[str]:
        return self.task.list_covariates(target)

    def predict_target(self, steps: Steps, target: str, origins: np.ndarray, state: State) -> np.ndarray:
        values = steps.means[target].to_numpy()
        predicted = predict_seasonal_naive(values, origins, steps.task.horizon, self.get_period(steps))
        return np.stack([predicted, *[np.nan * predicted] * 2])


@dataclass(kw_only=True, eq=False)
class Persistence(SeasonalNaive):
    """Each step repeats the origin's value."""

    name: ClassVar[str] = "persistence"

    def get_period(self, steps: Steps) -> int:
        return 1
