"""The studies' aggregate of scores over folds."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from greencast.evaluation.metrics import build_forecast_table
from greencast.evaluation.uncertainty import compute_improvement
from greencast.papers.fold_scores import aggregate_fold_scores, estimate_fold_scores

OBSERVED = pd.Series([10.0, 30] * 3, pd.date_range("2024-01-01", periods=6, freq="h"), name="temperature")


def make_forecasts(model, fold_errors, observed=OBSERVED):
    return build_forecast_table(observed, observed + np.repeat(fold_errors, 2), model).assign(fold=[1, 1, 2, 2, 3, 3])


def test_scores_are_geometric_means_with_students_interval():
    scores = estimate_fold_scores(make_forecasts("a", [1, 2, 4]), ["model"]).loc["a"]
    low, high = np.exp(stats.ttest_1samp(np.log([1, 2, 4]), 0).confidence_interval())
    assert scores.xs("RMSE", level=1).tolist() == pytest.approx([2, low, high])
    assert scores.xs("R2", level=1).tolist() == pytest.approx([1 - 4 / 100, 1 - high**2 / 100, 1 - low**2 / 100])


def test_ratio_of_table_entries_is_the_reported_gain():
    forecasts = pd.concat([make_forecasts("a", [1, 2, 9]), make_forecasts("b", [3, 3, 4])])
    rmse = aggregate_fold_scores(forecasts, ["model"])["RMSE"]
    assert 1 - rmse["a"] / rmse["b"] == pytest.approx(compute_improvement(forecasts, "a", "b").estimate)


def test_fold_with_constant_target_is_left_out_of_r2_only():
    observed = OBSERVED.mask(OBSERVED.index.hour < 2, 20.0)
    scores = aggregate_fold_scores(make_forecasts("a", [8, 1, 1], observed), ["model"]).loc["a"]
    assert scores[["RMSE", "R2"]].tolist() == pytest.approx([2, 0.99])
