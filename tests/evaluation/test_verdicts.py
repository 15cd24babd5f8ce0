"""Confidence intervals of improvements, and their verdicts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from greencast.evaluation.metrics import build_forecast_table
from greencast.evaluation.uncertainty import (
    Interval,
    compute_improvement,
    estimate_improvement,
    estimate_mean,
    format_improvement,
)
from greencast.evaluation.verdicts import Claim, Verdict, classify_interval, combine_verdicts


@pytest.mark.parametrize(
    ("low", "high", "published", "verdict"),
    [
        (0.2, 0.4, 0.3, "holds"),
        (0.01, 0.03, None, "holds"),
        (0.4, 0.6, 0.3, "holds"),
        (0.01, 0.2, 0.3, "holds, below the published gain"),
        (-0.3, -0.01, 0.3, "reversed"),
        (-0.5, 0.09, 0.3, "no material gain"),
        (0, 0, 0.3, "no material gain"),
        (-0.05, 0.1, 0.3, "smaller than published"),
        (-0.05, 0.3, 0.3, "inconclusive"),
        (-0.05, 0.15, None, "inconclusive"),
        (-np.inf, 1, 0.3, "inconclusive"),
        (np.nan, np.nan, 0.3, "inconclusive"),
    ],
)
def test_classify_interval(low, high, published, verdict):
    assert classify_interval(Interval((low + high) / 2, low, high), published) == verdict


def test_margin_applies_on_both_sides():
    verdicts = [
        classify_interval(Interval(0, *bounds), margin=0.5)
        for bounds in [(-0.4, 0.4), (-0.6, 0.05), (-0.1, 0.6), (-2, -1)]
    ]
    assert verdicts == ["no material gain", "inconclusive", "inconclusive", "reversed"]


def test_combined_verdict_is_weakest():
    assert combine_verdicts([Verdict.HOLDS, Verdict.INCONCLUSIVE, Verdict.REVERSED]) == Verdict.REVERSED
    assert combine_verdicts([Verdict.HOLDS, Verdict.INCONCLUSIVE]) == Verdict.INCONCLUSIVE
    assert combine_verdicts([Verdict.HOLDS, Verdict.HOLDS]) == Verdict.HOLDS


def test_negative_verdict_on_proxy_dataset_is_qualified():
    def format_verdict(verdict, is_proxy_dataset):
        return Claim("paper", "claim", "1", "2", verdict, is_proxy_dataset).to_row()["verdict"]

    assert format_verdict(Verdict.REVERSED, True) == "reversed (does not carry over)"
    assert [format_verdict(Verdict.REVERSED, False), format_verdict(Verdict.HOLDS, True)] == ["reversed", "holds"]


def test_interval_matches_scipy_t_test():
    assert estimate_mean([1, 2, 4])[1:] == pytest.approx(stats.ttest_1samp([1, 2, 4], 0).confidence_interval())
    low, high = stats.ttest_1samp(np.log([0.5, 0.8, 0.9]), 0).confidence_interval()
    assert estimate_improvement(pd.Series([0.5, 0.8, 0.9])) == pytest.approx(
        (1 - 0.36 ** (1 / 3), 1 - np.exp(high), 1 - np.exp(low))
    )


def test_interval_over_eight_folds_has_95_percent_coverage():
    ratios = 0.9 * np.exp(np.random.default_rng(0).normal(0, 0.095, (600, 8)))
    covered = [interval.low < 0.1 < interval.high for interval in map(estimate_improvement, map(pd.Series, ratios))]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def test_targets_with_shared_folds_count_once():
    def make_forecasts(target):
        observed = pd.Series(0.0, pd.date_range("2024-01-01", periods=6, freq="h"), name=target)
        errors = {"candidate": [1, 1, 1, 7, 2, 2], "baseline": [2, 2, 10, 10, 8, 8]}
        return pd.concat(
            build_forecast_table(observed, values, model).assign(fold=[1, 1, 2, 2, 3, 3])
            for model, values in errors.items()
        )

    expected = estimate_improvement(pd.Series([0.5, 0.5, 0.25]))
    two_targets = pd.concat([make_forecasts("temperature"), make_forecasts("humidity")])
    assert compute_improvement(make_forecasts("temperature"), "candidate", "baseline") == pytest.approx(expected)
    assert compute_improvement(two_targets, "candidate", "baseline") == pytest.approx(expected)
    mse_improvement = compute_improvement(make_forecasts("co2"), "candidate", "baseline", "MSE")
    assert mse_improvement.estimate == pytest.approx(1 - (1 - expected.estimate) ** 2)


def test_seed_variance_widens_interval_despite_many_folds():
    index = pd.MultiIndex.from_product([range(3), range(40)], names=["seed", "fold"])
    ratios = pd.Series(np.repeat([0.5, 1.1, 0.7], 40), index)
    assert classify_interval(estimate_improvement(ratios, "fold")) == "holds"
    assert classify_interval(estimate_improvement(ratios, "fold", "seed")) == "inconclusive"


def test_format_improvement_states_direction():
    assert format_improvement(Interval(0.03, -0.004, 0.08)) == "−3.0% (95% CI −8.0 to +0.4)"
    assert format_improvement(-8.99) == "+899%"
    assert format_improvement(estimate_improvement(pd.Series([0.5]))) == "−50% (too few folds for an interval)"
    assert f"{Interval(0.5, -0.25, 1.25):.2f}" == "0.50 (95% CI −0.25 to 1.25)"
