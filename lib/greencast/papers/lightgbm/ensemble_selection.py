"""The choice between the study's tuned models and ensembles of them, on a stage's validation folds alone."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from greencast.datasets.public import IFLYTEK_UTC_OFFSET, to_competition_timestamps
from greencast.evaluation.backtest import run_backtest
from greencast.files import write_table
from greencast.papers.lightgbm.comparison import ENSEMBLE_LABELS
from greencast.papers.lightgbm.lightgbm_study import Results, build_validation_folds
from greencast.papers.lightgbm.problems import Stage
from greencast.papers.profiles import Profile

MEAN, WEIGHTED_MEAN = ENSEMBLE_LABELS
SUM_CONSTRAINT_WEIGHT = 1e3


class Selection(NamedTuple):
    validation_mse: pd.Series  # By candidate, lowest first.
    weights: pd.Series  # Of each model in the selected candidate.

    @property
    def label(self) -> str:
        return str(self.validation_mse.index[0])


def backtest_validation_folds(
    results: Results, stage: Stage, profile: Profile, cache_directory: Path | None = None
) -> pd.DataFrame:
    """Return the out-of-fold forecast table of each tuned model with the features, on the training rows of `stage`."""
    models = {label: results[stage.name, label, "with"].model for _, label, _ in results}
    table, folds = build_validation_folds(stage, profile.max_tuning_rows, profile.validation_fold_count)
    return run_backtest(models, table, stage.task, folds=folds, cache_directory=cache_directory, progress=None)


def fit_convex_weights(errors: pd.DataFrame) -> pd.Series:
    """Return the non-negative weights with sum 1 that minimise the MSE of the weighted `errors` (rows, models)."""
    scaled = errors.to_numpy() / (np.linalg.norm(errors) or 1.0)
    matrix = np.vstack([scaled, np.full(errors.shape[1], SUM_CONSTRAINT_WEIGHT)])
    weights, _ = nnls(matrix, np.r_[np.zeros(len(errors)), SUM_CONSTRAINT_WEIGHT])
    return pd.Series(weights / weights.sum(), errors.columns)


def select_candidate(validation: pd.DataFrame) -> Selection:
    """Select among the models in the out-of-fold table `validation`, their mean and their weighted mean.

    The weighted mean is scored on each fold with weights from the other folds, so its fit gives it no advantage.
    """
    rows = validation.assign(error=validation["predicted"] - validation["observed"])
    errors = rows.pivot(index=["fold", "origin"], columns="model", values="error").dropna()
    folds = errors.groupby("fold")
    weighted = pd.concat(part @ fit_convex_weights(errors.drop(index=fold, level="fold")) for fold, part in folds)
    candidates = errors.assign(**{MEAN: errors.mean(axis="columns"), WEIGHTED_MEAN: weighted})
    mse = (candidates**2).mean().sort_values(kind="stable").rename("cross-validated MSE")
    weights = pd.DataFrame(np.eye(errors.shape[1]), errors.columns, errors.columns)
    weights = weights.assign(**{MEAN: 1 / errors.shape[1], WEIGHTED_MEAN: fit_convex_weights(errors)})
    return Selection(mse, weights[mse.index[0]].rename("weight"))


def combine_forecasts(forecasts: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """Return the forecast table of the selected candidate, from one stage's test `forecasts` with the features."""
    predicted = forecasts.pivot(index="time", columns="model", values="predicted") @ selection.weights
    rows = forecasts.drop_duplicates("time")
    return rows.assign(model=selection.label, predicted=predicted[rows["time"]].to_numpy())


def write_competition_predictions(forecasts: pd.DataFrame, path: Path) -> None:
    """Write `time`, in Unix seconds on the competition's clock and in its order, and `predicted`."""
    timestamps = to_competition_timestamps(pd.DatetimeIndex(forecasts["time"]))
    seconds = (timestamps - IFLYTEK_UTC_OFFSET - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
    table = pd.DataFrame({"time": seconds, "predicted": forecasts["predicted"].to_numpy()})
    write_table(path, table.sort_values("time"))
