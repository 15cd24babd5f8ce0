"""The backtest and the tuner."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import greencast
from greencast import ForecastTask, InputError, create_model, run_backtest, tune_model
from greencast.evaluation.splits import split_blocked
from greencast.models.naive import Persistence
from greencast.search import Categorical, Integer, Real

HOUR = pd.Timedelta(hours=1)
NAIVE = {"persistence": create_model("persistence"), "yesterday": create_model("seasonal-naive")}


def make_ramp(days):
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    return pd.DataFrame({"temperature": np.arange(len(times)) / 100, "plan": 1.0}, times)


@dataclass(kw_only=True, eq=False)
class RecordingModel(Persistence):
    tables: ClassVar[list] = []

    def fit(self, table, task):
        self.tables.append(table)
        return super().fit(table, task)

    def predict(self, table, origins=None):
        self.tables.append(table)
        return super().predict(table, origins)


def test_naive_errors_on_a_ramp():
    forecasts = run_backtest(NAIVE, make_ramp(30), ForecastTask(horizon=2), 2, 3)
    errors = (forecasts["observed"] - forecasts["predicted"]).groupby([forecasts["model"], forecasts["horizon"]]).mean()
    assert errors.tolist() == pytest.approx([0.01, 0.02, 0.24, 0.24])
    assert forecasts.groupby(["model", "fold"]).size().tolist() == [3 * 24 * 2] * 4


@pytest.mark.parametrize(("days", "fold_count", "test_days"), [(90, 8, 6), (43, 8, 3), (13, 4, 2), (5, 1, 2)])
def test_folds_shrink_to_fit_and_end_with_the_table(days, fold_count, test_days):
    table = make_ramp(days)
    forecasts = run_backtest({"m": NAIVE["persistence"]}, table, ForecastTask())
    assert forecasts.groupby("fold").size().tolist() == [24 * test_days] * fold_count
    assert forecasts["time"].tolist() == table.index[-24 * test_days * fold_count :].tolist()


def test_model_is_given_nothing_after_its_origins_but_future_covariates():
    RecordingModel.tables.clear()
    task = ForecastTask(horizon=3, future_covariates=["plan"])
    origins = run_backtest({"m": RecordingModel()}, make_ramp(20), task, 2, 2).query("fold == 1")["origin"]
    training, known = RecordingModel.tables[:2]
    assert training.index[-1] == origins.min()
    assert known["temperature"].last_valid_index() == origins.max()
    assert known["plan"].last_valid_index() == origins.max() + 3 * HOUR


def test_blocked_fold_trains_on_both_sides_without_its_own_labels():
    table, task = make_ramp(1)[:6], ForecastTask(horizon=0, past_covariates=["plan"])
    rows = split_blocked(table.index, 3)[1].select_training_rows(table, task)
    assert rows["temperature"].notna().tolist() == [True, True, False, False, True, True] and rows["plan"].notna().all()


def test_models_are_scored_on_the_same_rows_and_left_unfitted(house):
    table = house[["temperature", "humidity"]].copy()
    table.loc[table.index[-400] : table.index[-300], "humidity"] = np.nan
    models = NAIVE | {"ridge": create_model("ridge")}
    forecasts = run_backtest(models, table, ForecastTask(["temperature", "humidity"]), 2, 3)
    assert forecasts.groupby("model").size().nunique() == 1
    assert greencast.compute_scores(forecasts)["RMSE"].unstack().idxmin(axis="columns").tolist() == ["ridge"] * 2
    with pytest.raises(InputError, match="not fitted"):
        models["ridge"].predict(table)


def test_result_is_the_same_in_workers_on_dask_and_from_the_cache(house, tmp_path, monkeypatch):
    from distributed import Client

    models = {"trees": create_model("lightgbm", n_estimators=5), "net": create_model("lstm", epochs=2, units=4)}
    arguments = models, house[-4000:], ForecastTask(), 2, 2
    expected = run_backtest(*arguments, workers=0)
    pd.testing.assert_frame_equal(run_backtest(*arguments, workers=2, cache_directory=tmp_path), expected)
    with Client(n_workers=1, processes=False, protocol="tcp", dashboard_address=None, host="127.0.0.1") as client:
        pd.testing.assert_frame_equal(run_backtest(*arguments, client=client), expected)
    monkeypatch.setattr(type(models["net"]), "fit_learner", lambda *_: pytest.fail("A cached fold was fitted again."))
    pd.testing.assert_frame_equal(run_backtest(*arguments, workers=0, cache_directory=tmp_path), expected)
    with pytest.raises(pytest.fail.Exception):
        run_backtest(models, house[-4000:] + 0.1, *arguments[2:], workers=0, cache_directory=tmp_path)


@pytest.mark.parametrize(
    ("models", "days", "options", "message"),
    [
        ({"ridge": Ridge()}, 20, {}, "wrap_regressor"),
        ([NAIVE["persistence"]], 20, {}, "map labels"),
        (NAIVE, 3, {}, "needs 4"),
        (NAIVE, 20, {"fold_count": 0}, "fold_count should be"),
    ],
)
def test_backtest_rejects_invalid_arguments(models, days, options, message):
    with pytest.raises(InputError, match=message):
        run_backtest(models, make_ramp(days), ForecastTask(), **options)


@pytest.mark.parametrize("optimiser", ["IPSO", "random", "grid"])
def test_tuner_finds_the_penalty_that_a_noise_free_series_needs(optimiser):
    table = make_ramp(15).assign(temperature=lambda rows: 20 + np.sin(np.arange(len(rows)) / 3))
    model = greencast.wrap_regressor(Ridge(), preprocessing="paper")
    space = {"regressor__alpha": Categorical([1e4, 1e-6, 10]) if optimiser == "grid" else Real(1e-6, 1e4, log=True)}
    result = tune_model(model, space, table, ForecastTask(), optimiser, particles=6, iterations=2, workers=0)
    assert result.best["regressor__alpha"] < 0.1 and result.loss < 0.01 and model.regressor.alpha == 1
    assert result.model.predict(table)["predicted"].item() == pytest.approx(20 + np.sin(360 / 3), abs=0.01)


@pytest.mark.parametrize("preprocessing", ["default", "paper"])
def test_stepwise_loss_equals_the_backtest_of_the_winner(house, preprocessing):
    table, task = house[-5000:], ForecastTask(horizon=2)
    model = create_model("lstm", preprocessing=preprocessing, units=6)
    options = {"particles": 3, "iterations": 2, "workers": 0, "refit": False}
    stepwise = tune_model(model, {"epochs": Integer(2, 8), "batch_size": Integer(16, 64)}, table, task, **options)
    space = {name: Categorical([value]) for name, value in stepwise.best.items()}
    assert stepwise.trials["steps"].max() > 1
    assert tune_model(model, space, table, task, "grid", **options).loss == pytest.approx(stepwise.loss, rel=1e-4)


def test_tuner_rejects_an_unknown_hyperparameter():
    with pytest.raises(InputError, match=r"'depth'.*alpha"):
        tune_model(create_model("ridge"), {"depth": Integer(1, 3)}, make_ramp(20), ForecastTask())
