"""The ForecastModel contract, over every model in the registry.

The neuralforecast models need their extra. Chronos runs on a stub, or on the model that $GREENCAST_TEST_CHRONOS names.
"""

import json
import os
import subprocess
import sys
import zipfile
from functools import cache
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import greencast
from greencast import ForecastTask, InputError
from greencast.evaluation.metrics import FORECAST_COLUMNS
from greencast.models.registry import MODELS
from greencast.search import Integer

HOUR = pd.Timedelta(hours=1)
TASK = ForecastTask(["temperature", "humidity"], 3, past_covariates=["wind_speed"], future_covariates=["radiation"])
SMALL_SEARCH = {"particles": 2, "iterations": 2, "workers": 0, "progress": False}
CHRONOS_MODEL_ID = os.environ.get("GREENCAST_TEST_CHRONOS", "stub")
HYPERPARAMETERS = {
    "lstm": {"epochs": 8, "units": 8, "learning_rate": 0.01, "batch_size": 32},
    "pso-lstm": SMALL_SEARCH | {"space": {"epochs": Integer(3, 6)}},
    "ipso-lstm": SMALL_SEARCH | {"space": {"epochs": Integer(3, 6)}},
    "lightgbm": {"n_estimators": 20},
    "bp": {"max_rows": 150},
    "mlp": {"max_rows": 150},
    **{name: {"epochs": 2, "units": 8} for name in ["gru", "tcn", "transformer"]},
    "chronos": {"model_id": CHRONOS_MODEL_ID, "context_length": 96},
    "nhits": {"context_length": 24, "max_steps": 100, "learning_rate": 0.003},
    "patchtst": {"context_length": 24, "max_steps": 100, "learning_rate": 0.01},
    "neuralforecast": {"architecture": "MLP", "context_length": 24, "options": {"hidden_size": 32}},
}
NEURALFORECAST = ["nhits", "patchtst", "neuralforecast"]
NAIVE = ["persistence", "seasonal-naive"]
PAPER_VARIANTS = ["ridge", "lstm", "lightgbm", "svm"]
VARIANTS = [*((name, "default") for name in MODELS), *((name, "paper") for name in PAPER_VARIANTS)]
TRAIN_END = pd.Timestamp("2024-02-22")
ORIGINS = pd.date_range(TRAIN_END, periods=12, freq="7h")


@cache
def get_table():
    return greencast.simulate(28, seed=5, start="2024-02-01", cadence="15min", faults=False)


def create_variant(name, preprocessing, seed=0):
    options = {"preprocessing": preprocessing} if preprocessing != "default" else {}
    return greencast.create_model(name, seed, **HYPERPARAMETERS.get(name, {}), **options)


@cache
def fit_variant(name, preprocessing):
    return create_variant(name, preprocessing).fit(get_table()[: TRAIN_END - pd.Timedelta("1min")], TASK)


@pytest.fixture(params=VARIANTS, ids="-".join)
def variant(request):
    if request.param[0] in NEURALFORECAST and not find_spec("neuralforecast"):
        pytest.skip("the neuralforecast extra is not installed")
    if request.param[0] == "chronos" and CHRONOS_MODEL_ID == "stub":
        request.getfixturevalue("chronos_calls")
    return request.param


@pytest.fixture
def model(variant):
    return fit_variant(*variant)


def get_predictions(forecasts):
    return forecasts.set_index(["target", "origin", "horizon"])[["predicted", "lower", "upper"]].sort_index()


def test_forecast_table_has_every_row_in_real_units(model):
    forecasts = model.predict(get_table(), ORIGINS)
    assert list(forecasts)[:9] == FORECAST_COLUMNS and len(forecasts) == len(ORIGINS) * 2 * 3
    assert (forecasts["time"] == forecasts["origin"] + forecasts["horizon"] * HOUR).all()
    hourly = get_table().resample("h").mean().stack()
    np.testing.assert_allclose(
        forecasts["observed"], hourly[list(zip(forecasts["time"], forecasts["target"], strict=True))], atol=1e-3
    )
    errors = greencast.compute_scores(forecasts, "target")["MAE"]
    assert errors["temperature"] < 2 and errors["humidity"] < 8
    if model.name not in NAIVE:
        assert (forecasts["lower"] <= forecasts["predicted"]).all() and (
            forecasts["predicted"] <= forecasts["upper"]
        ).all()
        assert (forecasts["upper"] > forecasts["lower"]).all()


def test_later_readings_do_not_change_a_forecast(model):
    origin = ORIGINS[2]
    altered = get_table().copy()
    altered.loc[origin + HOUR :, altered.columns.drop("radiation")] += 3
    altered.loc[origin + 4 * HOUR :, "radiation"] += 300
    expected = get_predictions(model.predict(get_table(), [origin]))
    pd.testing.assert_frame_equal(
        get_predictions(model.predict(altered, ORIGINS)).loc[expected.index], expected, atol=1e-3
    )


def test_live_forecast_equals_backtest_forecast(model):
    origin = ORIGINS[3]
    table = get_table()[: origin + 4 * HOUR - pd.Timedelta("1min")].copy()
    table.loc[origin + HOUR :, table.columns.drop("radiation")] = np.nan
    live = model.predict(table)
    assert (live["origin"] == origin).all() and live["observed"].isna().all()
    pd.testing.assert_frame_equal(
        get_predictions(live), get_predictions(model.predict(get_table(), [origin])), atol=1e-3
    )


def test_gaps_are_forecast_across_and_never_scored(variant):
    table = get_table().drop(get_table()["2024-02-10":"2024-02-11"].index).copy()
    table.loc["2024-02-23 02:00":"2024-02-23 11:59"] = np.nan
    table.loc["2024-02-23 12:00":"2024-02-23 15:00", "wind_speed"] = np.nan
    model = create_variant(*variant).fit(table[:TRAIN_END], TASK)
    origins = pd.to_datetime(["2024-02-23 01:00", "2024-02-23 12:00"])
    forecasts = model.predict(table, origins)
    assert len(forecasts) == 2 * 2 * 3 and np.isfinite(forecasts["predicted"]).all()
    assert forecasts.groupby("origin")["observed"].count().tolist() == [0, 6]


def test_same_seed_gives_same_forecast_after_clone(model):
    refitted = clone(model).fit(get_table()[: TRAIN_END - pd.Timedelta("1min")], TASK)
    pd.testing.assert_frame_equal(
        refitted.predict(get_table(), ORIGINS), model.predict(get_table(), ORIGINS), check_exact=True
    )


def test_saved_model_loads_with_same_forecast_and_holds_no_pickle(model, tmp_path):
    model.save(tmp_path)
    loaded = greencast.load_model(tmp_path)
    assert type(loaded) is type(model) and loaded.task == TASK
    pd.testing.assert_frame_equal(
        loaded.predict(get_table(), ORIGINS), model.predict(get_table(), ORIGINS), check_exact=True
    )
    assert json.loads((tmp_path / "model.json").read_text())["format"] in (2, 3)
    for path in tmp_path.glob("*.npz"):
        assert zipfile.is_zipfile(path) and all(array.dtype.kind in "fu" for array in np.load(path).values())


def test_errors_name_their_cause(variant, model, tmp_path):
    unfitted, table = create_variant(*variant), get_table()
    calls = {
        "not fitted": lambda: unfitted.predict(table),
        "is not fitted": lambda: unfitted.save(tmp_path),
        "no hyperparameter 'depth'": lambda: unfitted.set_params(depth=3),
        "no column 'humidity'": lambda: unfitted.fit(table.drop(columns="humidity"), TASK),
        "DatetimeIndex": lambda: unfitted.fit(table.reset_index(), TASK),
        "no column 'temperature'": lambda: model.predict(table.drop(columns="temperature")),
        "origins should be": lambda: model.predict(table, ["soon"]),
        "start of a step": lambda: model.predict(table, [TRAIN_END + HOUR / 2]),
        "origin": lambda: model.predict(table, ["2031-01-01"]),
        "radiation": lambda: model.predict(table),
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()


def test_fit_and_predict_leave_the_table_unchanged(variant):
    table = get_table()[:"2024-02-08"].copy()
    create_variant(*variant).fit(table, TASK).predict(table, ["2024-02-07"])
    pd.testing.assert_frame_equal(table, get_table()[:"2024-02-08"])


def test_model_states_its_size_information_and_search_space(model):
    parameter_count, byte_count = model.measure_size("temperature")
    assert (parameter_count > 0) == (byte_count >= parameter_count > 0) == (model.name not in NAIVE)
    assert bool(model.list_extra_inputs("temperature")) == (model.name in ("pretrained", "chronos"))
    assert bool(model.list_unused_inputs("temperature")) == (model.name in (*NAIVE, "patchtst"))
    space = model.get_search_space()
    assert bool(space) == (model.name not in (*NAIVE, "linear")) and set(space) <= set(model.get_params())


def test_saved_models_predict_without_the_train_extra(tmp_path):
    names = [name for name in MODELS if name not in ("chronos", *NEURALFORECAST)]
    for name in names:
        fit_variant(name, "default").save(tmp_path / name)
    get_table().to_csv(tmp_path / "table.csv")
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["sklearn", "numba", "keras", "tensorflow", "loky", "cloudpickle", "psutil"]))
import greencast
for name in {names}:
    print(len(greencast.load_model(name).predict(greencast.read("table.csv"), ["2024-02-23"])))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["6"] * len(names), result.stderr
