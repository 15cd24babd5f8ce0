"""The IPSO-LSTM paper's claims on synthetic forecasts, whose verdicts are known."""

import numpy as np
import pandas as pd
import pytest

from greencast.evaluation.metrics import build_forecast_table
from greencast.papers.ipso_lstm import lstm_claims, optimiser_study
from greencast.papers.ipso_lstm import lstm_published as published

TIMES = pd.date_range("2024-01-01", periods=8 * 24, freq="h")


def make_forecast_table(model, error, noise_scale=0.01, target="temperature", **columns):
    """An RMSE of `error`, a share `noise_scale` more or less in alternate folds."""
    fold = np.arange(len(TIMES)) // 24
    observed = pd.Series(20 + np.sin(np.arange(len(TIMES))), TIMES, name=target)
    errors = error * np.exp(noise_scale * (-1) ** fold) * np.resize([0.2, -1.4], len(TIMES))
    return build_forecast_table(observed, observed + errors, model).assign(fold=fold, **columns)


def get_verdicts(claims):
    return {claim.claim: claim.to_row()["verdict"] for claim in claims}


def test_published_improvements_equal_hand_calculation():
    assert published.get_improvement("IPSO-LSTM", "LSTM", "tomato", "temperature") == pytest.approx(1 - 0.2607 / 0.6659)
    assert published.get_improvement("IPSO-LSTM", "LSTM", "pepper", "temperature") == pytest.approx(1 - 0.2649 / 0.3527)
    assert published.get_improvement("IPSO-LSTM", "LSTM", "pepper", "humidity") == pytest.approx(1 - 2.17 / 2.76)
    assert published.get_improvement("IPSO-LSTM", "LSTM", "tomato", "co2") is None
    assert published.get_scores("tomato", "co2").empty
    assert published.get_improvement("IPSO-LSTM", "SSA-LSTM", "tomato", "humidity") == pytest.approx(
        1 - (0.0033 / 0.05) ** 0.5
    )


@pytest.mark.parametrize(
    ("error", "noise_scale", "verdict"),
    [
        (0.5, 0.01, "holds"),
        (0.9, 0.01, "holds, below the published gain"),
        (1.2, 0.01, "reversed (does not carry over)"),
        (1.0, 0.03, "no material gain (does not carry over)"),
        (1.0, 0.17, "smaller than published (does not carry over)"),
        (1.0, 0.6, "inconclusive"),
    ],
)
def test_tuning_on_a_crop_that_the_paper_lacks(error, noise_scale, verdict):
    models = {"LSTM": (1, 0), "PSO-LSTM": (1, 0), "IPSO-LSTM": (error, noise_scale)}
    models |= {name + lstm_claims.CLEANED: values for name, values in models.items()}
    forecasts = pd.concat(
        make_forecast_table(name, *values, target="humidity", house="pepper") for name, values in models.items()
    )
    verdicts = get_verdicts(lstm_claims.build_tuning_claims(forecasts))
    assert verdicts["IPSO-LSTM beats the untuned LSTM on pepper humidity"] == verdict
    assert verdicts["With the paper's cleaning, IPSO-LSTM beats the untuned LSTM"] == verdict
    assert len(verdicts) == 3 and {claim.verdict for claim in lstm_claims.build_score_claims(forecasts)} == {
        "not testable"
    }


def test_target_that_the_paper_lacks_gets_no_published_value():
    errors = {"LSTM": 1, "PSO-LSTM": 0.9, "IPSO-LSTM": 0.9}
    errors |= {name + lstm_claims.CLEANED: error for name, error in errors.items()}
    forecasts = pd.concat(make_forecast_table(*pair, target="co2", house="tomato") for pair in errors.items())
    sizes = pd.concat(make_forecast_table("m", error, target="co2", days=days) for days, error in [(15, 1), (90, 0.9)])
    claims = lstm_claims.build_tuning_claims(forecasts) + lstm_claims.build_size_claims("co2", sizes)
    assert len(claims) == 5 and {(claim.published, claim.verdict) for claim in claims} == {
        ("none for this target", "holds")
    }
    assert not any("co2" in claim.claim for claim in lstm_claims.build_score_claims(forecasts))


def test_size_table_claim_and_answer_give_one_change():
    forecasts = pd.concat([make_forecast_table("m", 1, 0.6, days=15), make_forecast_table("m", 0.8, 0, days=90)])
    assert lstm_claims.compute_change_with_size(forecasts)["RMSE"] == pytest.approx(-20)
    assert lstm_claims.build_size_claims("temperature", forecasts)[0].measured.startswith("RMSE −20% (95% CI")
    answer = lstm_claims.describe_size_effect(forecasts)
    assert answer.startswith("**not measurably") and "−20% (95% CI" in answer


def test_size_claims_name_the_sizes_that_ran():
    def classify_sizes(errors):
        return get_verdicts(
            lstm_claims.build_size_claims(
                "temperature", pd.concat(make_forecast_table("m", e, 0, days=days) for days, e in errors.items())
            )
        )

    short, full = classify_sizes({15: 1, 30: 0.8}), classify_sizes({15: 1, 45: 0.7, 90: 0.8})
    assert short["30 days of temperature beat 15"] == "holds" and "90" not in "".join(short)
    assert full["90 days of temperature beat 15"] == "holds, below the published gain"
    assert full["The RMSE of temperature falls at each step through 15, 45, 90 days"].startswith("reversed")
    assert (
        set(classify_sizes({15: 1}).values())
        == {"not testable"}
        == {lstm_claims.build_size_claims("co2", None)[0].verdict}
    )


def test_optimisers_are_classified_only_from_searches_without_halving():
    errors = {"IPSO": 1, "PSO": 1.001, "SSA": 1.2, optimiser_study.CONSTANT: 1.3, optimiser_study.UNTUNED: 2}
    rows = [
        {"house": "h", "target": "temperature", "optimiser": name, "seed": seed, "test_rmse": [error, 2 * error]}
        for seed in range(3)
        for name, size in errors.items()
        for error in [size * (1 + 0.01 * (seed - 1) * (name == "PSO"))]
    ]
    verdicts = [
        claim.verdict for claim in lstm_claims.build_optimiser_claims(optimiser_study.tabulate_test_errors(rows))
    ]
    assert verdicts == ["holds", "no material gain", "holds, below the published gain", "reversed"]
    assert {claim.verdict for claim in lstm_claims.build_optimiser_claims(None)} == {"not run"}
