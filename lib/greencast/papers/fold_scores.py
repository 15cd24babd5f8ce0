"""The studies' one aggregate of scores: the geometric mean over folds. A gain is 1 − the ratio of two of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from greencast.evaluation.metrics import compute_scores
from greencast.evaluation.uncertainty import estimate_mean

MIN_SCORE = 1e-12  # As in `compute_fold_errors`, so that a perfect fold has a logarithm.


def estimate_fold_scores(forecasts: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return the geometric mean over folds of each metric, per value of the columns `by`, with its 95% interval.

    The columns are (`estimate`, `low` or `high`; metric). R2 is 1 − the geometric mean of 1 − R2, and leaves out folds
    in which the target is constant.
    """
    scores = compute_scores(forecasts, [*by, "fold"])[["MAPE", "MSE", "RMSE", "MAE", "R2"]]
    logs = np.log(scores.assign(R2=1 - scores["R2"]).clip(lower=MIN_SCORE)).replace(np.inf, np.nan)
    groups = logs.groupby(list(by), sort=False)
    half_widths = groups.agg(_compute_half_width)
    columns = {}
    for name, sign in {"estimate": 0, "low": -1, "high": 1}.items():
        table = np.exp(groups.mean() + sign * half_widths.fillna(0))
        columns[name] = table.assign(R2=1 - np.exp(groups["R2"].mean() - sign * half_widths["R2"].fillna(0)))
    return pd.concat(columns, axis="columns")


def aggregate_fold_scores(forecasts: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Return the estimates of `estimate_fold_scores`, a column per metric."""
    return estimate_fold_scores(forecasts, by)["estimate"]


def _compute_half_width(logs: pd.Series) -> float:
    return estimate_mean(logs.dropna()).high - logs.mean() if logs.count() > 1 else np.nan
