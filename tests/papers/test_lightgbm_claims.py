"""The LightGBM paper's claims on synthetic forecasts, whose verdicts are known."""

import numpy as np
import pandas as pd

from greencast.evaluation.metrics import build_forecast_table
from greencast.evaluation.task import ForecastTask
from greencast.papers.lightgbm.lightgbm_claims import build_claims, describe_rivals
from greencast.papers.lightgbm.lightgbm_published import ESTIMATE_SCORES
from greencast.papers.lightgbm.problems import Problem, Stage

TIMES = pd.date_range("2024-01-01", periods=8 * 24, freq="h")


def make_forecasts(mse, target="temperature"):
    """Each (model, features) in `mse` has that MSE on every day."""
    observed = pd.Series(20 + np.sin(np.arange(len(TIMES))), TIMES, name=target)
    unit_errors = np.resize([0.2, -1.4], len(TIMES))
    forecasts = pd.concat(
        build_forecast_table(observed, observed + value**0.5 * unit_errors, model).assign(features=variant)
        for (model, variant), value in mse.items()
    )
    return forecasts.assign(fold=forecasts["time"].dt.day, stage="test")


def make_claims(mse, is_paper_dataset=True, target="temperature"):
    """With the features, a model trains for as many seconds as its MSE."""
    problem = Problem([Stage("test", pd.DataFrame(), ForecastTask([target]), TIMES, 8)], 0, None, is_paper_dataset)
    seconds = pd.DataFrame([mse.xs("with", level=1)] * 3)
    return build_claims(problem, make_forecasts(mse, target), pd.Series({0.5: 0.9, 4.5: 0.61, 5.0: 0.1}), seconds)


def compute_verdicts(mse, is_paper_dataset=True):
    return {claim.claim: claim.to_row()["verdict"] for claim in make_claims(mse, is_paper_dataset)}


def test_target_that_the_paper_lacks_gets_no_published_value():
    claims = make_claims(ESTIMATE_SCORES["MSE"] ** 0.1, is_paper_dataset=False, target="co2")
    assert len(claims) == 15 and {claim.published for claim in claims} == {"none for this target"}
    assert {claim.verdict for claim in claims} == {"holds"}


def test_rivals_are_named_as_beaten_tied_or_better():
    forecasts = make_forecasts(
        {(model, "with"): mse for model, mse in {"LightGBM": 1, "BP": 2, "RBF": 1, "SVM": 0.5}.items()}
    )
    expected = "With the features, LightGBM **beats BP**; it **is statistically tied with RBF**; it **loses to SVM**."
    assert describe_rivals(forecasts) == expected


def test_claims_hold_on_published_ratios():
    verdicts = compute_verdicts(ESTIMATE_SCORES["MSE"] / 2)
    assert len(verdicts) == 17
    assert all(verdict.startswith("holds") for verdict in verdicts.values())


def test_claims_are_reversed_on_reciprocal_scores():
    assert list(compute_verdicts(1 / ESTIMATE_SCORES["MSE"]).values()) == ["holds"] + ["reversed"] * 16


def test_published_score_is_not_testable_on_other_dataset():
    verdicts = compute_verdicts(1 / ESTIMATE_SCORES["MSE"], is_paper_dataset=False)
    assert verdicts["LightGBM with the features reaches its MSE (temperature)"] == "not testable"
    assert verdicts["With the features, LightGBM beats BP (temperature)"] == "reversed (does not carry over)"
