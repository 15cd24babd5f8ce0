"""A short LSTM search, and the forecasts of the tuned model."""

import pytest

import greencast
from greencast.models.lstm.swarm_tuned import PAPER_SPACE
from greencast.papers.ipso_lstm.lstm_study import Case, LstmStudy
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.profiles import Profile
from greencast.search import Integer

SMALL_SPACE = {**PAPER_SPACE, "epochs": Integer(5, 20), "units": Integer(4, 12)}


def test_paper_study(golden_table, assert_golden):
    study, task = LstmStudy(Profile(5, 3, SMALL_SPACE)), Task.of(golden_table, "temperature", None)
    search = study.run_search(task, "IPSO")
    assert_golden("lstm", "paper search", search.trials[[*SMALL_SPACE, "steps", "loss", "last_loss"]], 2e-3)
    case = Case("house", "temperature")
    forecasts = study.run_backtests({case: task.split_folds(2, 20)}, {case: {"IPSO-LSTM": search.model}})
    assert_golden("lstm", "paper refits", forecasts["predicted"][::12], 5e-3)


@pytest.mark.parametrize("horizon", [1, 5])
def test_default_model(golden_table, assert_golden, horizon):
    task = greencast.ForecastTask(horizon=horizon, past_covariates=["humidity"], future_covariates=["radiation"])
    model = greencast.create_model("ipso-lstm", particles=3, iterations=2, workers=0, progress=False)
    forecasts = model.fit(golden_table[:"2024-03-20"], task).predict(golden_table, golden_table.index[3600:3900:60])
    assert_golden("lstm", f"default, horizon {horizon}", forecasts[["predicted", "lower", "upper"]], 5e-3)
