"""The GRU, TCN and Transformer, Chronos's inputs, users' Keras models, and sets of labelled models."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import greencast
from greencast import ForecastTask, InputError, create_model, create_models
from greencast.models.adapters import Keras
from greencast.models.keras_training import build_network, get_layer_weights, keras
from greencast.models.model_sets import merge_models


def make_table(days=12):
    times = pd.date_range("2024-03-01", periods=24 * days, freq="h")
    heater = np.random.default_rng(0).uniform(-1, 1, len(times))
    return pd.DataFrame({"temperature": 20 + 4 * np.sin(times.hour * np.pi / 12), "heater": heater}, times)


def compute_rmse(model, table):
    return greencast.compute_scores(model.predict(table, table.index[-60:-5]), "model")["RMSE"].item()


@pytest.mark.parametrize(
    ("name", "step_count", "options"),
    [
        ("gru", 2, {}),
        ("gru", 11, {}),
        ("tcn", 11, {}),
        ("transformer", 5, {}),
        ("transformer", 5, {"layer_count": 2, "head_count": 3}),
    ],
)
def test_numpy_forward_pass_equals_keras(name, step_count, options):
    rng = np.random.default_rng(0)
    model, sequences = create_model(name, units=7, **options), rng.normal(size=(9, step_count, 4)).astype(np.float32)
    network = build_network(model.build_shape(sequences, 3))
    network.set_weights([rng.normal(0, 0.4, weights.shape) for weights in network.get_weights()])
    actual = model.run_forward_pass(sequences, get_layer_weights(network))
    np.testing.assert_allclose(actual, network(sequences), rtol=1e-4, atol=1e-5)
    sequences[:, 0] += 1
    assert np.abs(model.run_forward_pass(sequences, get_layer_weights(network)) - actual).max() > 1e-4


@pytest.mark.parametrize("name", ["gru", "tcn", "transformer"])
def test_network_learns_what_the_linear_stage_cannot(name):
    table, task = make_table(40), ForecastTask(past_covariates=["heater"])
    table["temperature"] += 4 * table["heater"].shift(fill_value=0).abs()
    model = create_model(name, epochs=20, shrinkage=1.0, learning_rate=0.01, interval=False).fit(table[:-60], task)
    assert compute_rmse(model, table) < 0.6 * compute_rmse(create_model("ridge").fit(table[:-60], task), table)
    other_seed = model.predict(table), model.set_params(seed=1).fit(table[:-60], task).predict(table)
    assert other_seed[0]["predicted"].item() != other_seed[1]["predicted"].item()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gru", {"units": 0}, "units should be"),
        ("tcn", {"learning_rate": "fast"}, "learning_rate should be"),
        ("transformer", {"units": 2, "head_count": 4}, "head_count should be at most"),
    ],
)
def test_invalid_network_hyperparameter_is_rejected(name, options, message):
    with pytest.raises(InputError, match=message):
        create_model(name, **options).fit(make_table(), ForecastTask())


@pytest.mark.parametrize(
    ("name", "module"), [("gru", "tensorflow"), ("chronos", "chronos"), ("nhits", "neuralforecast")]
)
def test_missing_extra_is_named(name, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"The {name} model needs the '{module.replace('tensorflow', 'keras')}' extra"):
        create_model(name).fit(make_table(), ForecastTask())


def test_chronos_gets_history_to_the_origin_and_only_future_covariates_after_it(chronos_calls):
    table = make_table().assign(plan=np.arange(288.0))
    task = ForecastTask(horizon=3, past_covariates=["heater"], future_covariates=["plan"])
    create_model("chronos", context_length=48).fit(table, task).predict(table, [table.index[100]])
    (series,) = chronos_calls
    np.testing.assert_allclose(series["target"], table["temperature"][53:101], rtol=1e-6)
    assert series["past_covariates"]["plan"].tolist() == list(range(53, 101)) and "heater" in series["past_covariates"]
    assert {name: values.tolist() for name, values in series["future_covariates"].items()} == {"plan": [101, 102, 103]}


def build_convolution(*first_layers, output_count=1):
    layers = keras.layers
    return keras.Sequential([*first_layers, layers.Conv1D(4, 5), layers.Flatten(), layers.Dense(output_count)])


def build_functional_model():
    inputs = keras.Input((12, 1))
    return keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Flatten()(keras.layers.Conv1D(2, 3)(inputs))))


@pytest.mark.parametrize(
    ("build", "task", "preprocessing", "input_steps"),
    [
        (build_convolution, ForecastTask(), "default", 24),
        (lambda: build_convolution(keras.layers.Dropout(0.1)), ForecastTask(lookback=6), "default", 6),
        (lambda: build_convolution(keras.Input((8, 1))), ForecastTask(), "default", 8),
        (build_functional_model, ForecastTask(past_covariates=["heater"]), "paper", 12),
        (lambda: build_convolution(output_count=3), ForecastTask(horizon=3), "default", 24),
        (build_convolution, ForecastTask(horizon=0, past_covariates=["heater"]), "paper", None),
    ],
)
def test_keras_model_with_a_convolution_first_is_fitted(build, task, preprocessing, input_steps):
    table = make_table()
    model = greencast.wrap_regressor(Keras(build(), epochs=1), preprocessing=preprocessing, interval=False)
    forecasts = model.fit(table, task).predict(table, table.index[-9:-5])
    assert len(forecasts) == 4 * len(task.horizons) and np.isfinite(forecasts["predicted"]).all()
    (regressor,) = model.states_["temperature"]["regressors"]
    _, step_count, feature_count = regressor.fitted_.input_shape
    assert step_count == input_steps if input_steps else feature_count == 1
    assert model.measure_size("temperature").parameter_count >= regressor.fitted_.count_params()


@pytest.mark.parametrize(
    ("output_count", "task", "message"),
    [(1, ForecastTask(lookback=2), r"shape \(2, .*lookback"), (5, ForecastTask(horizon=2), "it outputs 5")],
)
def test_keras_model_that_does_not_fit_the_task_is_rejected(output_count, task, message):
    with pytest.raises(InputError, match=message):
        greencast.wrap_regressor(build_convolution(output_count=output_count)).fit(make_table(), task)


def test_user_label_never_replaces_a_built_in_one():
    own_ridge = create_model("ridge", alpha=3.0)
    models = create_models(["Ridge", "gru"], {"ridge": own_ridge, "LSTM": Ridge(), "mine": Ridge()}, 4, interval=False)
    assert list(models) == ["ridge", "gru", "ridge (yours)", "LSTM (yours)", "mine"]
    assert models["ridge (yours)"] is own_ridge and own_ridge.interval and models["ridge"].alpha is None
    assert (models["mine"].seed, models["mine"].interval, models["gru"].interval) == (4, False, False)
    assert merge_models({"IPSO-LSTM": 1}, {"ipso lstm": 2, "模型": 3}) == {
        "IPSO-LSTM": 1,
        "ipso lstm (yours)": 2,
        "模型": 3,
    }


def test_hyperparameter_of_one_method_overrides_a_shared_one():
    models = create_models(["gru", "tcn", "ipso-lstm"], gru__units=4, units=8, ipso_lstm__particles=3)
    assert (models["gru"].units, models["tcn"].units, models["ipso-lstm"].particles) == (4, 8, 3)
    for options in [{"depth": 3}, {"lightgbm__num_leaves": 3}]:
        with pytest.raises(InputError, match="hyperparameter"):
            create_models(["gru"], **options)
