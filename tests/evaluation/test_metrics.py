import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn_metrics

from greencast.evaluation.metrics import build_forecast_table, compute_scores

TIMES = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
OBSERVED = pd.Series(np.random.default_rng(0).normal(20, 3, len(TIMES)), TIMES, name="temperature")


def test_scores_equal_scikit_learns_and_skip_unobserved_hours():
    predicted = OBSERVED + np.random.default_rng(1).normal(size=len(TIMES))
    row = compute_scores(build_forecast_table(OBSERVED.mask(TIMES.hour == 3), predicted, "m")).iloc[0]
    names = [
        "mean_absolute_error",
        "mean_absolute_percentage_error",
        "mean_squared_error",
        "root_mean_squared_error",
        "r2_score",
    ]
    is_scored = TIMES.hour != 3
    np.testing.assert_allclose(
        row, [getattr(sklearn_metrics, name)(OBSERVED[is_scored], predicted[is_scored]) for name in names]
    )


def test_missing_prediction_raises():
    with pytest.raises(ValueError, match="NaN in observed rows of: m"):
        compute_scores(build_forecast_table(OBSERVED, OBSERVED.shift(), "m"))


def test_interval_score_by_hand():
    observed = pd.Series([10.0, 13], TIMES[:2], name="temperature")
    row = compute_scores(build_forecast_table(observed, [10, 10], "m").assign(lower=9, upper=11)).iloc[0]
    assert (row["coverage"], row["interval_score"]) == (0.5, pytest.approx((2 + 2 + 20 * 2) / 2))
