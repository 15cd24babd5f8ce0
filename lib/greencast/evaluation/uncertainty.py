"""Student's 95% confidence intervals of means and of relative improvements, over seeds or folds."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from greencast.errors import InputError
from greencast.evaluation.metrics import add_error_columns

# Each maps absolute errors, grouped by fold, to a value per fold.
METRICS: dict[str, Callable[[Any], pd.DataFrame]] = {
    "MAE": lambda folds: folds.mean(),
    "MSE": lambda folds: folds.var(ddof=0) + folds.mean() ** 2,
    "RMSE": lambda folds: METRICS["MSE"](folds) ** 0.5,
    "SD": lambda folds: folds.std(),
}


class Interval(NamedTuple):
    """An estimate with its 95% confidence interval."""

    estimate: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        """Return "0.94 (95% CI 0.92 to 0.96)", or the estimate alone if the interval is unbounded."""
        spec = spec or ".3g"
        estimate, low, high = (re.sub("^-", "−", format(value, spec)) for value in self)
        return f"{estimate} (95% CI {low} to {high})" if math.isfinite(self.low + self.high) else estimate

    def apply_monotonic(self, function: Callable[[float], float]) -> Interval:
        """Return the interval of an increasing or decreasing `function` of this quantity."""
        estimate, *bounds = (float(function(value)) for value in self)
        return Interval(estimate, *sorted(bounds))


def estimate_mean(values: ArrayLike) -> Interval:
    """Return the mean of independent `values`. The interval of a single value is unbounded."""
    sample = np.asarray(values, float)
    count, mean = len(sample), float(sample.mean())
    half_width = float(special.stdtrit(count - 1, 0.975) * sample.std(ddof=1) / count**0.5) if count > 1 else np.inf
    return Interval(mean, mean - half_width, mean + half_width)


def estimate_by_jackknife(numerators: np.ndarray, denominators: np.ndarray) -> Interval:
    """Return Σ `numerators` / Σ `denominators`, which hold a positive sum per independent fold.

    The interval is Student's on the logarithm, with the leave-one-fold-out standard error. One fold gives NaN bounds.
    """
    count, ratio = len(numerators), float(numerators.sum() / denominators.sum())
    if count < 2:
        return Interval(ratio, np.nan, np.nan)
    others = 1 - np.eye(count)
    standard_error = np.log((others @ numerators) / (others @ denominators)).std() * (count - 1) ** 0.5
    factor = float(np.exp(special.stdtrit(count - 1, 0.975) * standard_error))
    return Interval(ratio, ratio / factor, ratio * factor)


def reject_repeated_rows(forecasts: pd.DataFrame, keys: list[str], by: str) -> None:
    """Raise an InputError if one value of column `by` has two rows with the same `keys`, which would be pooled."""
    if (is_repeated := forecasts.duplicated([*keys, by])).any():
        row = forecasts[is_repeated].iloc[0]
        raise InputError(
            f"{by} {row[by]!r} has two forecasts of {row['target']} from {row['origin']} for {row['time']}. "
            "Give each model its own label, and each house a value in a `house` column."
        )


def estimate_improvement(ratios: pd.Series, *units: str | list[str]) -> Interval:
    """Return 1 − the geometric mean of error `ratios`.

    Each of `units` names the index levels of an independent unit; ratios within a unit count as one. Given two, such
    as folds and seeds, the half-widths add in quadrature.
    """
    logs = np.log(ratios)
    intervals = [estimate_mean(logs.groupby(level=levels).mean()) for levels in units] or [estimate_mean(logs)]
    mean = intervals[0].estimate
    half_width = float(np.linalg.norm([interval.high - interval.estimate for interval in intervals]))
    return Interval(mean, mean - half_width, mean + half_width).apply_monotonic(lambda log: 1 - np.exp(log))


def compute_fold_errors(forecasts: pd.DataFrame, metric: str = "RMSE", by: str = "model") -> pd.DataFrame:
    """Return `metric` per house, fold and target, with a column per value of `by`, on the rows that all share."""
    keys = [name for name in ["house", "fold", "target"] if name in forecasts]
    reject_repeated_rows(forecasts, [*keys, "origin", "time"], by)
    absolute = add_error_columns(forecasts).pivot_table("absolute", [*keys, "origin", "time"], by, sort=False).dropna()
    return METRICS[metric](absolute.groupby(level=keys)).dropna().clip(lower=1e-12)


def compute_improvement(
    forecasts: pd.DataFrame, model: object, baseline: object, metric: str = "RMSE", by: str = "model"
) -> Interval:
    """Return 1 − the error of `model` over that of `baseline`, over folds. A house's targets share their folds."""
    errors = compute_fold_errors(forecasts[forecasts[by].isin([model, baseline])], metric, by)
    fold_levels = [name for name in errors.index.names if name != "target"]
    return estimate_improvement(errors[model] / errors[baseline], fold_levels)


def format_change(ratio: float, low: float = math.nan, high: float = math.nan) -> str:
    """Return a ratio and its 95% confidence interval as a change: "−5.2% (95% CI −9.0 to −1.3)"."""
    percentages = Interval(*(100 * (value - 1) for value in (ratio, low, high)))
    estimate, separator, bounds = format(percentages, "+z.1f" if abs(ratio - 1) < 0.0995 else "+z.0f").partition(" ")
    return f"{estimate}%{separator}{bounds}"


def format_improvement(improvement: Interval | float) -> str:
    """Return a relative improvement as the change of the error, which has the opposite sign."""
    if not isinstance(improvement, Interval):
        return format_change(1 - improvement)
    is_bounded = math.isfinite(improvement.low + improvement.high)
    suffix = "" if is_bounded else " (too few folds for an interval)"
    return format_change(*improvement.apply_monotonic(lambda value: 1 - value)) + suffix
