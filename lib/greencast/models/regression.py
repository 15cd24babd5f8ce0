"""Forecasting as regression: scaling, the linear skip connection and prediction intervals, around any learner."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from greencast.errors import InputError, Parameter, require_extra
from greencast.evaluation.metrics import COVERAGE
from greencast.evaluation.splits import MAX_HOLDOUT_DAYS
from greencast.evaluation.task import ForecastTask
from greencast.models.base import PerTargetModel, State
from greencast.models.samples import Samples, Steps, build_default_samples, build_paper_windows, estimate_volatility
from greencast.preprocessing.scaling import Scaler, fit_scaler
from greencast.schema import find_variable

DEFAULT_LOOKBACK, PAPER_LOOKBACK = 2, 24
MIN_TRAINING_ROWS = 24
MAX_ARRAY_CELLS = 1_000_000  # Of origins × (horizons + lookback) at a time, which bounds memory.
MAX_STANDARD_SCORE = 10.0  # Of a default input, so that a sensor that was constant in training cannot dominate.
SKIP_PENALTY = 100.0
MAX_RESIDUAL = 2.0  # In standard deviations of the label, so that a few outliers do not steer the learner.
VOLATILITY_FLOOR = 0.2  # As a share of the mean volatility.


@dataclass(kw_only=True, eq=False)
class RegressionModel(PerTargetModel):
    """Subclasses implement `fit_learner` and `predict_learner` on scaled samples.

    Args:
        preprocessing: "default", or "paper" for a paper's literal inputs and target.
        interval: Whether to fit a prediction interval, which takes a second fit without the last fifth of the rows.
        max_rows: The most origins that are trained on; beyond that, a fixed random sample of them.
    """

    trains_in_worker: ClassVar[bool] = True

    preprocessing: str = "default"
    interval: bool = True
    max_rows: int = 30_000

    def fit_learner(self, samples: Samples, labels: np.ndarray, state: State) -> None:
        """Learn scaled `labels` (origins, horizons), which may hold NaN, and store the result in `state`."""
        raise NotImplementedError

    def predict_learner(self, samples: Samples, state: State) -> np.ndarray:
        """Return scaled forecasts (origins, horizons)."""
        raise NotImplementedError

    def get_skip_penalty(self) -> float:
        return SKIP_PENALTY

    def uses_min_max(self, task: ForecastTask) -> bool:
        """Return whether the inputs are the IPSO-LSTM paper's windows, scaled to [0, 1]."""
        return self.preprocessing == "paper"

    def get_default_lookback(self, task: ForecastTask) -> int:
        return min(PAPER_LOOKBACK, task.steps_per_day) if self.preprocessing == "paper" else DEFAULT_LOOKBACK

    def build_samples(self, steps: Steps, target: str, origins: np.ndarray) -> Samples:
        build = build_paper_windows if self.preprocessing == "paper" else build_default_samples
        return build(steps, target, origins, steps.task.lookback or self.get_default_lookback(steps.task))

    def fit_target(self, steps: Steps, target: str) -> State:
        origins = self.select_origins(steps, target)
        state = self._fit_state(steps, target, origins, origins[-1] + steps.task.horizon)
        if self.interval:
            holdout_size = min(len(origins) // 5, MAX_HOLDOUT_DAYS * steps.task.steps_per_day)
            state["interval"] = self._fit_interval(steps, target, origins[:-holdout_size], origins[-holdout_size:])
        return state

    def predict_target(self, steps: Steps, target: str, origins: np.ndarray, state: State) -> np.ndarray:
        predictions = np.full((3, len(origins), len(steps.task.horizons)), np.nan)
        rows = np.flatnonzero(steps.has_inputs(target)[origins])
        for chunk in np.split(rows, range(0, len(rows), _count_max_origins(steps.task)))[1:]:
            predicted = self.predict_samples(self.build_samples(steps, target, origins[chunk]), state)
            predictions[0, chunk] = predicted
            if interval := state.get("interval"):
                widths = _floor_volatility(estimate_volatility(steps, target, origins[chunk]), interval["volatility"])
                predictions[1:, chunk] = [predicted + widths * interval[bound] for bound in ("lower", "upper")]
        variable = find_variable(target)
        if self.preprocessing == "default" and steps.task.clean and variable:
            return predictions.clip(*((0, 100) if variable.unit == "%" else variable.bounds))
        return predictions

    def select_origins(self, steps: Steps, target: str) -> np.ndarray:
        """Return the origins that have inputs and at least one observed label."""
        if self.preprocessing not in ("default", "paper"):
            raise InputError(t"{Parameter('preprocessing')} should be default or paper; got {self.preprocessing!r}.")
        self.validate_counts("max_rows")
        task, origins = steps.task, np.flatnonzero(steps.has_inputs(target))
        label_counts = np.r_[0, steps.observed[target].notna().cumsum()]
        first, end = ((origins + offset).clip(max=len(steps.means)) for offset in (task.horizons[0], task.horizon + 1))
        origins = origins[label_counts[end] > label_counts[first]]
        if len(origins) < (required_count := MIN_TRAINING_ROWS + 3 * task.horizon):
            raise InputError(
                f"{target} has {len(origins)} usable steps of {task.step}; a horizon of {task.horizon} needs at least "
                f"{required_count}. Use a longer history."
            )
        return origins

    def prepare_training(
        self, steps: Steps, target: str, origins: np.ndarray, last_label: int
    ) -> tuple[Samples, np.ndarray, State]:
        """Fit the scalers and the skip connection to the labels up to step `last_label`.

        Returns:
            The scaled samples, the scaled labels that are left for the learner, and the state so far.
        """
        origins = sample_indices(origins, min(self.max_rows, _count_max_origins(steps.task)))
        samples, labels = self.build_samples(steps, target, origins), steps.get_labels(target, origins)
        labels = np.where(origins[:, None] + steps.task.horizons <= last_label, labels - samples.reference, np.nan)
        is_min_max = self.uses_min_max(steps.task)
        is_usable = ~np.isnan(labels).all(axis=1)
        if is_min_max:  # The paper trains on complete windows.
            is_usable &= ~np.isnan(samples.windows[..., 0]).any(axis=1)
        if (row_count := (~np.isnan(labels[is_usable])).sum(axis=0).min()) < MIN_TRAINING_ROWS // 2:
            raise InputError(f"{target} has only {row_count} complete training windows. Use a longer history.")
        samples = samples.select_rows(is_usable)
        labels = labels[is_usable]
        scalers = {
            "windows": fit_scaler(samples.windows, is_min_max),
            "horizon_features": fit_scaler(samples.horizon_features, is_min_max),
        }
        if is_min_max and steps.task.horizon:  # The target is the windows' first feature.
            scalers["target"] = Scaler(scalers["windows"].offset[:1], scalers["windows"].scale[:1])
        else:
            scalers["target"] = fit_scaler(labels, is_min_max)
        state: State = {"scalers": {name: scaler._asdict() for name, scaler in scalers.items()}, "arrays": {}}
        samples, labels = self.scale_samples(samples, state), scalers["target"]._replace(fill=np.nan).transform(labels)
        if self.preprocessing == "default":
            # Longer forecasts overlap more, so their rows carry less information.
            penalties = self.get_skip_penalty() * np.sqrt(steps.task.horizons.clip(1))
            state["arrays"]["skip"] = fit_linear(samples, labels, penalties)
            labels = (labels - predict_linear(samples, state["arrays"]["skip"])).clip(-MAX_RESIDUAL, MAX_RESIDUAL)
        return samples, labels, state

    def scale_samples(self, samples: Samples, state: State) -> Samples:
        limit = MAX_STANDARD_SCORE if self.preprocessing == "default" else np.inf
        scaled: dict[str, Any] = {
            name: Scaler(**state["scalers"][name]).transform(getattr(samples, name)).clip(-limit, limit)
            for name in ["windows", "horizon_features"]
        }
        return samples._replace(**scaled)

    def predict_samples(self, samples: Samples, state: State, use_learner: bool = True) -> np.ndarray:
        """Return (origins, horizons) in the target's unit, from unscaled `samples`."""
        scaled = self.scale_samples(samples, state)
        outputs = self.predict_learner(scaled, state) if use_learner else np.zeros(scaled.horizon_features.shape[:2])
        if "skip" in state["arrays"]:
            outputs = outputs + predict_linear(scaled, state["arrays"]["skip"])
        return samples.reference + Scaler(**state["scalers"]["target"]).inverse_transform(outputs)

    def _fit_state(self, steps: Steps, target: str, origins: np.ndarray, last_label: int) -> State:
        samples, labels, state = self.prepare_training(steps, target, origins, last_label)
        self.fit_learner(samples, labels, state)
        if not all(np.isfinite(array).all() for array in state["arrays"].values()):
            raise DivergenceError(f"Training {self.name} on {target} diverged. Lower its learning rate.")
        return state

    def _fit_interval(self, steps: Steps, target: str, training: np.ndarray, holdout: np.ndarray) -> dict[str, Any]:
        """Split conformal prediction: per horizon, quantiles of the held-out residuals over the volatility."""
        state = self._fit_state(steps, target, training, holdout[0] + steps.task.horizons[0] - 1)
        holdout = sample_indices(holdout, _count_max_origins(steps.task))
        residuals = steps.get_labels(target, holdout) - self.predict_target(steps, target, holdout, state)[0]
        volatility = estimate_volatility(steps, target, holdout)
        mean_volatility = float(np.nan_to_num(volatility).mean()) or 1.0
        scores = residuals / _floor_volatility(volatility, mean_volatility)
        scores = np.where(np.isnan(scores).all(axis=0), np.nanmax(np.abs(scores)), scores)  # A horizon within a gap.
        lower, upper = np.nanquantile(scores, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], axis=0, method="weibull")
        return {"lower": lower.clip(max=0).tolist(), "upper": upper.clip(0).tolist(), "volatility": mean_volatility}


class DivergenceError(InputError, ArithmeticError):
    """Training gave weights that are not finite. A search counts an ArithmeticError as its worst result."""


def fit_linear(samples: Samples, labels: np.ndarray, penalties: np.ndarray | float) -> np.ndarray:
    """Return (horizons, features + 1): a ridge regression per horizon, or least squares where the penalty is 0."""
    with require_extra("train", "Fitting this model"):
        from sklearn.linear_model import LinearRegression, Ridge

    coefficients = []
    for column, (values, penalty) in enumerate(zip(labels.T, np.resize(penalties, labels.shape[1]), strict=True)):
        rows = ~np.isnan(values)
        fitted = (Ridge(penalty) if penalty else LinearRegression()).fit(samples.flatten(column)[rows], values[rows])
        coefficients.append(np.r_[fitted.coef_, fitted.intercept_])
    return np.array(coefficients)


def predict_linear(samples: Samples, coefficients: np.ndarray) -> np.ndarray:
    """Return (origins, horizons) from the `coefficients` of `fit_linear`."""
    return np.transpose([samples.flatten(column) @ row[:-1] + row[-1] for column, row in enumerate(coefficients)])


def _count_max_origins(task: ForecastTask) -> int:
    return MAX_ARRAY_CELLS // (len(task.horizons) + (task.lookback or PAPER_LOOKBACK))


def sample_indices(indices: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` of `indices`, in order. They are drawn, since a stride could alias with the day."""
    return indices if len(indices) <= count else np.sort(np.random.default_rng(0).choice(indices, count, replace=False))


def _floor_volatility(volatility: np.ndarray, mean: float) -> np.ndarray:
    return np.nan_to_num(volatility, nan=2 * mean) + VOLATILITY_FLOOR * mean
