"""Comparisons under equal conditions: folds, information, tuning, covariates and transfer."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from greencast import (
    Comparison,
    ForecastTask,
    InputError,
    compare_conditions,
    compare_models,
    create_model,
    create_models,
    run_backtest,
    tune_model,
)
from greencast.models.naive import Persistence
from greencast.search import Real

COMPARISON = Comparison(3, 3, workers=0, progress=False)


def make_table(days=30, start="2024-01-01", effect=3):
    times = pd.date_range(start, periods=24 * days, freq="h")
    rng = np.random.default_rng(0)
    lamps = rng.integers(0, 2, len(times))
    temperature = 20 + 3 * np.sin(times.hour * np.pi / 12) + effect * lamps + rng.normal(0, 0.2, len(times))
    humidity = 70 + rng.normal(0, 2, len(times))
    return pd.DataFrame({"temperature": temperature, "humidity": humidity, "co2": 9 * humidity, "lamps": lamps}, times)


@dataclass(kw_only=True, eq=False)
class RecordingModel(Persistence):
    tables: ClassVar[list] = []

    def fit(self, table, task):
        self.tables.append(table)
        return super().fit(table, task)


@pytest.fixture
def training_tables():
    RecordingModel.tables.clear()
    return RecordingModel.tables


@pytest.mark.parametrize(("days", "first_day", "month_count"), [(300, 28, 8), (45, 14, 2), (13, 4, 1)])
def test_spread_folds_cover_the_record_without_overlap(days, first_day, month_count):
    table = make_table(days)
    forecasts = run_backtest(create_models("persistence"), table, ForecastTask(), spread=True)
    assert forecasts["origin"].is_unique and forecasts.groupby("fold").size().nunique() == 1
    assert (forecasts["origin"].min() - table.index[0]).days == first_day and forecasts["time"].max() == table.index[-1]
    assert forecasts.groupby("fold")["time"].first().dt.month.nunique() == month_count


def test_folds_with_too_little_training_are_left_out():
    forecasts = replace(COMPARISON, fold_count=8).run_models(
        create_models("ridge"), make_table(11), ForecastTask(horizon=24)
    )
    assert forecasts["origin"].min() >= pd.Timestamp("2024-01-07") and forecasts["fold"].max() == 2


def test_models_get_the_same_columns_and_differences_are_marked():
    models, table = create_models(["persistence", "ridge", "pretrained"]), make_table()
    task = ForecastTask(["temperature", "humidity", "co2"])
    leaderboard = compare_models(COMPARISON.run_models(models, table, task))
    assert leaderboard["information"].xs("pretrained", level="model").to_dict() == {
        "temperature": "more: pretraining",
        "humidity": "more: pretraining, temperature",
    }
    ridge = leaderboard.loc["co2", "ridge"]
    assert ridge["information"] == "same" and ridge["size_kilobytes"] == ridge["parameter_count"] * 8 / 1000 > 0
    assert ridge["fit_seconds"] >= 0 and ridge["predict_milliseconds"] >= 0
    unrestricted = run_backtest(models, table, ForecastTask(past_covariates=["temperature"]), 1, 2)
    assert compare_models(unrestricted)["information"]["temperature", "pretrained"] == "more: pretraining, humidity"
    with pytest.raises(InputError, match="cannot use 'co2'"):
        COMPARISON.run_models(models, table, ForecastTask(["co2"]))


def test_costs_and_marks_come_back_from_the_cache(tmp_path):
    comparison, arguments = (
        replace(COMPARISON, cache_directory=tmp_path),
        (create_models("ridge"), make_table(), ForecastTask()),
    )
    pd.testing.assert_frame_equal(
        *(compare_models(comparison.run_models(*arguments)) for _ in range(2)), check_exact=True
    )


def test_fahrenheit_is_rejected_before_cleaning_hides_it():
    with pytest.raises(InputError, match="unit='F'"):
        COMPARISON.run_models(create_models("ridge"), make_table()[["temperature"]] * 1.8 + 32, ForecastTask())


def test_tuning_gives_equal_budgets_and_never_reads_test_days():
    models = create_models(["persistence", "ridge", "lightgbm", "ipso-lstm"], interval=False)
    comparison = replace(
        COMPARISON, optimiser="random", particles=2, iterations=2, spaces={"ridge": {"alpha": Real(5, 6)}}
    )
    table = make_table(18)
    forecasts = comparison.run_models(models, table, ForecastTask())
    leaderboard = compare_models(forecasts).loc["temperature"]
    assert leaderboard["trial_count"].to_dict() == {"persistence": 0, "ridge": 4, "lightgbm": 4, "ipso-lstm": 4}
    assert leaderboard["hyperparameters"]["ridge"].startswith("alpha=5.")
    table.loc[forecasts["time"].min() :, "temperature"] += np.random.default_rng(1).normal(0, 1)
    altered = compare_models(comparison.run_models(models, table, ForecastTask())).loc["temperature"]
    assert altered["hyperparameters"].to_dict() == leaderboard["hyperparameters"].to_dict()


def test_tuner_uses_the_default_space():
    options = {"particles": 2, "iterations": 1, "workers": 0, "progress": None}
    assert list(tune_model(create_model("ridge"), None, make_table(), ForecastTask(), **options).best) == ["alpha"]
    with pytest.raises(InputError, match="no default space"):
        tune_model(create_model("persistence"), None, make_table(), ForecastTask())


def test_planned_state_gains_only_as_a_future_covariate():
    table = make_table()
    table.loc[:"2024-01-12", "lamps"] = np.nan
    forecasts = COMPARISON.run_input_sets(create_models("ridge"), table, ForecastTask(future_covariates=["lamps"]))
    ratios = compare_conditions(forecasts, "inputs")["RMSE_ratio"]["temperature", "ridge"]
    assert ratios["past covariates"] > 0.9 and ratios["future covariates"] < 0.5
    assert forecasts.groupby("inputs").size().nunique() == 1


def test_transfer_carries_the_source_houses_response():
    sources = {"similar": make_table(start="2023-01-01"), "opposite": make_table(start="2025-01-01", effect=-3)}
    sources["similar"] = sources["similar"].tz_localize("Asia/Tokyo")
    task = ForecastTask(future_covariates=["lamps"])
    forecasts = COMPARISON.run_transfer(create_models("ridge"), make_table(), task, sources)
    ratios = compare_conditions(forecasts, "trained_on")["RMSE_ratio"]["temperature", "ridge"]
    assert ratios["same house"] == 1 and ratios["similar"] < 1.1 and ratios["opposite"] > 3


def test_concurrent_source_is_cut_off_at_each_fold(training_tables):
    source = make_table(start="2024-01-08") + 1
    forecasts = COMPARISON.run_transfer({"m": RecordingModel()}, make_table(), ForecastTask(), {"neighbour": source})
    first_origins = forecasts.groupby("fold")["origin"].min().tolist()
    assert [table.index[-1] for table in training_tables[3:]] == first_origins
    assert all(table.index[0] == source.index[0] and list(table) == ["temperature"] for table in training_tables[3:])
    with pytest.raises(InputError, match="'east' cannot be trained on: The table has no column 'temperature'"):
        COMPARISON.run_transfer({"m": RecordingModel()}, make_table(), ForecastTask(), {"east": source[["co2"]]})
