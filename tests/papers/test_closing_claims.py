"""The IPSO-LSTM paper's claims on long histories and on Transformers."""

import numpy as np
import pandas as pd
import pytest

from greencast.evaluation.verdicts import Verdict
from greencast.models.sequence_networks import TransformerModel
from greencast.papers.ipso_lstm import closing_claims_study as study
from greencast.papers.ipso_lstm.closing_claims_study import LONG_LSTM, LSTM, TRANSFORMER
from greencast.papers.ipso_lstm.lstm_claims import build_efficiency_claims, build_long_history_claims
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.profiles import Profile
from greencast.search import Integer


def make_folds(ratio, noise=0.01, lstm_cost=100):
    """Return six folds in which the longer history and the Transformer have `ratio` of the LSTM's RMSE."""
    rmse = ratio * (1 + noise * np.tile([1, -1], 3))
    rows = [(LSTM, 90, 1.0, 1.0, lstm_cost), (LONG_LSTM, 180, rmse, 2.0, lstm_cost), (TRANSFORMER, 90, rmse, 1.0, 50)]
    names = ["model", "days", "RMSE", "fit_seconds", "parameter_count"]
    folds = pd.concat(pd.DataFrame({"fold": range(6)} | dict(zip(names, row, strict=True))) for row in rows)
    return folds.assign(multiplication_count=folds["parameter_count"])


@pytest.mark.parametrize(
    ("ratio", "noise", "expected"),
    [
        (0.97, 0.01, Verdict.HOLDS),
        (1.2, 0.01, Verdict.HOLDS),
        (0.7, 0.01, Verdict.REVERSED),
        (0.9, 0.03, Verdict.INCONCLUSIVE),
    ],
)
def test_gain_is_marginal_only_if_its_interval_is_below_ten_percent(ratio, noise, expected):
    gain, time = build_long_history_claims(make_folds(ratio, noise), "a house")
    assert (gain.verdict, time.verdict) == (expected, Verdict.HOLDS) and "180 days" in gain.measured


@pytest.mark.parametrize(
    ("ratio", "lstm_cost", "expected"),
    [
        (1, 10, Verdict.HOLDS),
        (0.7, 10, Verdict.INCONCLUSIVE),
        (1, 100, Verdict.REVERSED),
        (1.5, 100, Verdict.INCONCLUSIVE),
    ],
)
def test_cheaper_network_is_more_efficient_only_at_similar_accuracy(ratio, lstm_cost, expected):
    claims = build_efficiency_claims(make_folds(ratio, lstm_cost=lstm_cost), "a house")
    assert [claim.verdict for claim in claims] == [expected] * 2


def test_sites_are_the_independent_unit():
    folds = pd.concat([make_folds(0.99).assign(site="a"), make_folds(0.93).assign(site="b")])
    assert build_long_history_claims(folds, "two sites")[0].verdict == Verdict.INCONCLUSIVE


def test_multiplications_of_a_single_step_equal_the_kernel_weights():
    from greencast.models.keras_training import build_network

    model = TransformerModel(units=8, layer_count=2)
    network = build_network(model.build_shape(np.empty((1, 1, 3)), 1))
    kernel_count = sum(np.prod(weights.shape) for weights in network.weights if weights.name == "kernel")
    assert study.count_transformer_multiplications(model, 1, 3) == kernel_count + 2 * 2 * 8  # Plus attention itself.


@pytest.mark.parametrize(("days", "expected_days"), [(140, {LONG_LSTM: 133}), (100, {})])
def test_study_gives_each_network_its_days_on_the_same_rows(days, expected_days):
    times = pd.date_range("2024-01-01", periods=4 * days, freq="6h")
    table = pd.DataFrame({"temperature": 20 + np.random.default_rng(0).normal(size=len(times))}, times)
    task, profile = Task.of(table, "temperature", None), Profile(space={"epochs": Integer(1, 1)})
    forecasts = study.run_closing_study(task, 2, profile, None)
    folds = study.summarise_folds(forecasts, task, profile)
    assert folds.groupby("model")["days"].first().to_dict() == {LSTM: 90, TRANSFORMER: 90} | expected_days
    assert forecasts.groupby("model")["origin"].agg(tuple).nunique() == 1
    lstm = folds[folds["model"] == LSTM].iloc[0]
    assert (lstm["parameter_count"], lstm["multiplication_count"]) == (
        4 * 65 * 67 + 66 * 6 + 7,
        4 * 4 * 65 * 66 + 66 * 6,
    )
    assert (build_long_history_claims(folds, "a house")[0].verdict == Verdict.NOT_TESTABLE) == (not expected_days)
