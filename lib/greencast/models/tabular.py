"""Models of flat rows. Their paper preprocessing is the LightGBM paper's: its features, standardised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.evaluation.task import ForecastTask
from greencast.models.base import State
from greencast.models.regression import RegressionModel, sample_indices
from greencast.models.samples import Samples, Steps, build_paper_windows
from greencast.preprocessing.features import HALF_HOUR, build_features

type Arrays = dict[str, np.ndarray]


@dataclass(kw_only=True, eq=False)
class TabularModel(RegressionModel):
    """One regressor per group of horizons (1, 2, 3-4, 5-8...). Subclasses implement `fit_rows` and `predict_rows`.

    Args (of the paper's features):
        features: Their names, or how many of those that a preliminary LightGBM ranks first join the sensors.
        window: "matched" or "literal", as in `features.build_features`.
        reference: The column that is subtracted from the target, or None. "auto" is the target's own value at the
            origin or, for horizon 0, its outside counterpart.
    """

    cache_component: ClassVar[str | None] = "tabular"
    has_paper_windows: ClassVar[bool] = False  # Whether, ahead of the origin, "paper" means the IPSO-LSTM paper.

    features: int | Sequence[str] = 20
    window: str = "matched"
    reference: str | None = "auto"

    def fit_rows(self, x: np.ndarray, y: np.ndarray) -> Arrays:
        """Learn `y` (rows,) from `x` (rows, features)."""
        raise NotImplementedError

    def predict_rows(self, x: np.ndarray, arrays: Arrays) -> np.ndarray:
        raise NotImplementedError

    def uses_min_max(self, task: ForecastTask) -> bool:
        has_windows = self.has_paper_windows and isinstance(self.features, int)  # Named features take precedence.
        return self.preprocessing == "paper" and has_windows and task.horizon > 0

    def build_samples(self, steps: Steps, target: str, origins: np.ndarray) -> Samples:
        if self.preprocessing != "paper" or self.uses_min_max(steps.task):
            return super().build_samples(steps, target, origins)
        if self.window not in ("matched", "literal"):
            raise InputError(f"window should be matched or literal; got {self.window!r}.")
        task, times = steps.task, steps.means.index[origins]
        sensors = steps.means[[target] * bool(task.horizon) + task.list_covariates(target)].dropna(how="all").ffill()
        if isinstance(self.features, int) or not set(self.features) <= set(sensors):
            table = build_features(sensors, times, max(task.step_length, HALF_HOUR), self.window)
        else:
            table = sensors.loc[times]
        reference = self.reference
        if reference == "auto":
            reference = target if task.horizon else next(iter(sensors.filter([f"outside_{target}"])), None)
        names = list(table) if isinstance(self.features, int) else list(self.features)
        if unknown := [name for name in [*names, reference] if name and name not in table]:
            raise InputError(f"There is no feature {unknown[0]!r}; there are {', '.join(table)}.")
        if task.horizon:
            table, names = table.assign(time_of_day=times.hour + times.minute / 60), [*names, "time_of_day"]
        future = build_paper_windows(steps, target, origins, 1).horizon_features[..., : None if task.horizon else 0]
        # A reference that has not been read yet has no value to hold, and its rows are omitted.
        offsets = table[[reference]].to_numpy() if reference else np.zeros((len(origins), 1))
        return Samples(table[names].to_numpy()[:, None], future, offsets, tuple(names))

    def prepare_training(
        self, steps: Steps, target: str, origins: np.ndarray, last_label: int
    ) -> tuple[Samples, np.ndarray, State]:
        samples, labels, state = super().prepare_training(steps, target, origins, last_label)
        if samples.feature_names and isinstance(self.features, int):
            rows = ~np.isnan(labels[:, 0])
            x = pd.DataFrame(samples.windows[rows, 0], columns=samples.feature_names)
            required = x.columns.intersection([*steps.task.columns, "time_of_day"])
            ranked = rank_features(x, labels[rows, 0]).index[: self.features]
            state["features"] = list(dict.fromkeys([*required, *ranked]))
        return _select_features(samples, state), labels, state

    def scale_samples(self, samples: Samples, state: State) -> Samples:
        return _select_features(super().scale_samples(samples, state), state)

    def fit_learner(self, samples: Samples, labels: np.ndarray, state: State) -> None:
        for group, columns in self._group_horizons(labels.shape[1]):
            x_parts, y_parts = [], []
            for column in columns:  # The horizons of a group share `max_rows`.
                rows = sample_indices(np.flatnonzero(~np.isnan(labels[:, column])), -(-self.max_rows // len(columns)))
                x_parts.append(_build_rows(samples, column, columns)[rows])
                y_parts.append(labels[rows, column])
            x, y = np.vstack(x_parts), np.concatenate(y_parts)
            try:
                state["arrays"] |= {f"{group}.{name}": array for name, array in self.fit_rows(x, y).items()}
            except ValueError as error:  # scikit-learn's messages name the hyperparameter.
                raise InputError(t"{self.name} cannot be fitted: {error}") from None

    def predict_learner(self, samples: Samples, state: State) -> np.ndarray:
        outputs = []
        for group, columns in self._group_horizons(samples.horizon_features.shape[1]):
            prefix = f"{group}."
            arrays = {
                key.removeprefix(prefix): array for key, array in state["arrays"].items() if key.startswith(prefix)
            }
            x = np.vstack([_build_rows(samples, column, columns) for column in columns])
            outputs.append(self.predict_rows(x, arrays).reshape(len(columns), -1))
        return np.vstack(outputs).T

    def _group_horizons(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        groups = np.ceil(np.log2(np.arange(1, count + 1))).astype(int)
        return ((group, np.flatnonzero(groups == group)) for group in range(groups[-1] + 1))


def train_booster(x: np.ndarray, y: np.ndarray, **parameters: Any) -> Any:
    """Return a LightGBM booster, trained on one thread, quietly and repeatably."""
    import lightgbm

    fixed = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True, "seed": 0}
    parameters = {"n_estimators": 200, "learning_rate": 0.05, **fixed, **parameters}
    return lightgbm.train(parameters, lightgbm.Dataset(x, y), parameters.pop("n_estimators"))


def rank_features(x: pd.DataFrame, y: np.ndarray) -> pd.Series:
    """Return how often a preliminary LightGBM splits on each column of `x`, in descending order."""
    split_counts = train_booster(x.to_numpy(), y).feature_importance()
    return pd.Series(split_counts, x.columns).sort_values(ascending=False, kind="stable")


def _select_features(samples: Samples, state: State) -> Samples:
    if "features" not in state:
        return samples
    columns = [samples.feature_names.index(name) for name in state["features"]]
    return samples._replace(windows=samples.windows[..., columns], feature_names=tuple(state["features"]))


def _build_rows(samples: Samples, column: int, group: np.ndarray) -> np.ndarray:
    """Within a group of several horizons, the last feature is the horizon's position."""
    rows = samples.flatten(column)
    return rows if len(group) == 1 else np.c_[rows, np.full(len(rows), (column - group.mean()) / len(group))]
