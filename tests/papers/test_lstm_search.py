"""The IPSO-LSTM study's searches: what they train, and what the table of hyperparameters reports."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from greencast.models.lstm.swarm_tuned import PAPER_SPACE
from greencast.papers.ipso_lstm.lstm_study import Case, LstmStudy, tabulate_hyperparameters
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.profiles import Profile
from greencast.search import Integer

STUDY = LstmStudy(Profile(4, 3, {**PAPER_SPACE, "epochs": Integer(4, 10), "units": Integer(4, 8)}))


@pytest.fixture
def task():
    times = pd.date_range("2024-01-01", periods=24 * 14, freq="h")
    return Task.of(pd.DataFrame({"temperature": 20 + np.sin(np.arange(len(times)) / 3)}, times), "temperature")


def test_table_reports_round_of_winner_and_completed_trial_count(task):
    results = {"halving": STUDY.run_search(task, "IPSO"), "full": replace(STUDY, racing=None).run_search(task, "IPSO")}
    table = tabulate_hyperparameters({Case("house", "temperature"): results}, ["target"]).loc["temperature"]
    assert table["completed trials"].tolist() == [3, 12]
    for label, result in results.items():
        winners = result.trials[result.trials["last_loss"] == result.loss]
        assert table.loc[label, "found in round"] == winners["round"].min()
    assert table["found in round"].max() > 1


def test_cost_is_constant_for_small_networks_and_quadratic_for_large(task):
    objective = STUDY.create_lstm().create_objective(task.table, task.forecast_task, task.validation_fold)
    assert objective.cost({"units": 10}) == objective.cost({"units": 48})
    assert objective.cost({"units": 200}) / objective.cost({"units": 100}) == pytest.approx(4, rel=0.1)
