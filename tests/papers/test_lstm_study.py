"""The IPSO-LSTM study: its task, folds and training sizes, and the models that join it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from greencast.errors import InputError
from greencast.evaluation.metrics import compute_scores
from greencast.models.lstm.architecture import LstmHyperparameters
from greencast.models.lstm.swarm_tuned import PAPER_SPACE
from greencast.papers.ipso_lstm import iqr_cleaning
from greencast.papers.ipso_lstm.importance import compute_permutation_importance
from greencast.papers.ipso_lstm.lstm_study import (
    NAIVE_MODELS,
    STUDY_LABELS,
    Case,
    LstmStudy,
    build_cases,
    build_size_cases,
)
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.own_models import Keras, wrap_user_models
from greencast.papers.profiles import Profile
from greencast.preprocessing.cleaning import detect_faults
from greencast.search import Integer

STUDY = LstmStudy(Profile(4, 3, {**PAPER_SPACE, "epochs": Integer(2, 10), "units": Integer(4, 8)}))
CASE = Case("house", "temperature")


def make_wave(days):
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    return pd.DataFrame({"temperature": 20 + 3 * np.sin(np.arange(len(times)) / 3)}, times)


def test_test_fold_does_not_affect_the_search(house):
    altered = house.copy()
    altered.loc[Task.of(house, "temperature").test.index[0] :, "temperature"] += 7
    tasks = [Task.of(table, "temperature", days=20) for table in (house, altered)]
    assert (tasks[1].test - tasks[0].test).median() > 6
    trials = [STUDY.run_search(task, "IPSO").trials.drop(columns="seconds") for task in tasks]
    pd.testing.assert_frame_equal(*trials, check_exact=True)


def test_objective_fingerprint_follows_data_seed_and_backend():
    def compute_fingerprint(table, **hyperparameters):
        task = Task.of(table, "temperature")
        model = STUDY.create_lstm().set_params(**hyperparameters)
        return model.create_objective(task.table, task.forecast_task, task.validation_fold).fingerprint()

    altered = make_wave(20)
    altered.iloc[50] += 0.01
    variants = [{}, {"seed": 1}, {"backend": "keras"}]
    fingerprints = [compute_fingerprint(make_wave(20), **variant) for variant in variants] + [
        compute_fingerprint(altered)
    ]
    assert fingerprints[0] == compute_fingerprint(make_wave(20)) and len(set(fingerprints)) == 4


def test_resumed_objective_equals_an_unbroken_one_and_divergence_is_infinite():
    task = Task.of(make_wave(20), "temperature")
    objective = STUDY.create_lstm().create_objective(task.table, task.forecast_task, task.validation_fold)
    parameters = {"epochs": 3, "units": 4}
    losses, _ = objective.advance(parameters, None, 3)
    assert objective.advance(parameters, objective.advance(parameters, None, 1)[1], 3)[0] == losses
    assert objective.advance(parameters | {"epochs": 2}, None, 2)[0] == losses[:2]
    assert not np.isfinite(objective.advance(parameters | {"learning_rate": 1e30}, None, 3)[0][-1])


@pytest.mark.parametrize("hours", [1, 3])
def test_naive_errors_on_a_ramp_at_the_loggers_step(hours):
    ramp = pd.DataFrame({"temperature": np.arange(400) / 10}, pd.date_range("2024-01-01", periods=400, freq="h"))
    forecasts = STUDY.run_backtests({CASE: Task.of(ramp[::hours], "temperature")}, {CASE: NAIVE_MODELS})
    errors = (forecasts["observed"] - forecasts["predicted"]).round(6).groupby(forecasts["model"]).unique()
    assert errors.map(list).to_dict() == {"persistence": [hours / 10], "same hour yesterday": [2.4]}


@pytest.mark.parametrize(("days", "fold_count", "test_days"), [(166, 8, 6), (43, 8, 2), (13, 3, 2)])
def test_folds_are_consecutive_and_train_on_at_most_ninety_days(days, fold_count, test_days):
    task = Task.of(make_wave(days), "temperature", None).split_folds(8)
    assert [len(fold.origins) for fold in task.folds] == [24 * test_days] * fold_count
    assert (
        np.concatenate([fold.origins for fold in task.folds]).tolist()
        == task.origins[-24 * test_days * fold_count :].to_numpy().tolist()
    )
    for fold in task.folds:
        rows = fold.select_training_rows(task.table, task.forecast_task)
        assert rows.index[-1] == fold.origins[0] and len(rows) <= 24 * (90 - test_days + 1)


@pytest.mark.parametrize(("days", "sizes"), [(166, [15, 30, 45, 60, 75, 90]), (43, [15, 30]), (14, [])])
def test_only_sizes_that_the_data_can_fill_are_run(days, sizes):
    cases = build_size_cases("house", Task.of(make_wave(days), "temperature", None), range(15, 91, 15), 8)
    assert [case.days for case in cases] == sizes
    for case, task in cases.items():
        row_counts = {
            len(fold.select_training_rows(task.table, task.forecast_task)) + len(fold.origins) for fold in task.folds
        }
        assert row_counts == {24 * (case.days + 1)}  # The first day only fills the first window.
    assert len({tuple(fold.origins[0] for fold in task.folds) for task in cases.values()}) <= 1


def test_task_rejects_short_coarse_and_constant_series():
    tables = {"8 days": make_wave(9), "every 12 hours": make_wave(90)[::12], "1 distinct": make_wave(20) * 0 + 20}
    for message, table in tables.items():
        with pytest.raises(InputError, match=message):
            Task.of(table, "temperature")


def test_paper_cleaning_uses_training_fences_and_scores_no_replaced_step():
    raw = make_wave(20)["temperature"]
    raw.iloc[[100, 200, -10]] = 27.5, 45, 31
    task = Task.of(raw.to_frame(), "temperature")
    cleaned = iqr_cleaning.apply_paper_cleaning(task, raw)
    assert cleaned.table["temperature"].iloc[[100, 200]].tolist() == [27.5, pytest.approx(20, abs=0.1)]
    assert task.test.index.difference(cleaned.test.index).tolist() == [raw.index[-10]]


def test_gaps_do_not_count_as_detected_faults(house):
    series = house["temperature"].mask(np.arange(len(house)) % 2 == 0)
    assert iqr_cleaning.score_on_faults(iqr_cleaning.add_faults(series)).loc["forward fill", "stuck caught"] == 0


def test_wrongly_removed_readings_are_counted_before_cleaning():
    raw = pd.Series(20 + np.sin(np.arange(600) / 20), pd.date_range("2024-01-01", periods=600, freq="5min"))
    raw.iloc[[100, 200, 300, 400]] = 36, 37, 38, -999  # Three peaks that pass for spikes, and an error code.
    faults = detect_faults(raw.to_frame("temperature"))["temperature"]
    scores = iqr_cleaning.score_on_plausible_readings(raw, faults)
    assert scores["readings changed"].to_dict() == {"IQR and mean fill": 3, "forward fill": 0, "greencast": 3}
    assert scores["highest kept"].round().tolist() == [21, 38, 21]


def test_user_model_with_a_study_label_is_kept_apart():
    models = wrap_user_models(dict.fromkeys(["LSTM", "ipso lstm", "ridge"], LinearRegression()), STUDY_LABELS)
    assert list(models) == ["LSTM (yours)", "ipso lstm (yours)", "ridge"]


def test_user_models_join_on_the_same_folds():
    import keras

    gru = keras.Sequential([keras.layers.GRU(8), keras.layers.Dense(1)])
    convolution = keras.Sequential([keras.layers.Conv1D(2, 3), keras.layers.Flatten(), keras.layers.Dense(1)])
    flat = keras.Sequential([keras.Input((24,)), keras.layers.Dense(1)])
    for network in (flat, convolution):
        network.compile(keras.optimizers.Adam(0.02), "mse")
    models = {
        "line": LinearRegression(),
        "GRU": Keras(gru, 25, 16),
        "flat": Keras(flat, 25, 16),
        "conv": Keras(convolution, 9, 16),
    }
    cases = build_cases({"house": make_wave(20)}, ["temperature"], 2)
    forecasts = STUDY.run_backtests(cases, {CASE: wrap_user_models(models, STUDY_LABELS) | NAIVE_MODELS})
    rmse = compute_scores(forecasts, "model")["RMSE"]
    assert rmse["line"] < 1e-3 and rmse[["GRU", "flat", "conv"]].max() < 0.6 * rmse["same hour yesterday"]
    assert forecasts.groupby(["model", "fold"]).size().unique().tolist() == [4 * 24] and not gru.built
    with pytest.raises(InputError, match="such as Ridge"):
        wrap_user_models({"class": LinearRegression}, STUDY_LABELS)


def test_permutation_importance_finds_the_driving_covariate():
    rng = np.random.default_rng(0)
    table = make_wave(30).assign(Driver=rng.random(720), Noise=rng.random(720))
    table["temperature"] = 20 + 3 * table["Driver"].shift()
    cases = build_cases({"house": table}, ["temperature"], 1, ["Driver", "Noise"])
    model = LstmStudy(Profile()).create_lstm(LstmHyperparameters(30, 32, 10, 5, 0.01))
    ratios = compute_permutation_importance(cases, {CASE: model})["house temperature"]
    assert ratios.idxmax() == "Driver" and ratios["Driver"] > 5 > 2 > ratios["Noise"]
