"""Known answers for the models that learn: steps, horizons, targets, covariates and prediction intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import greencast
from greencast import ForecastTask, InputError, create_model
from greencast.search import Categorical, Integer, Real

HOUR = pd.Timedelta(hours=1)
FAST = {
    "lightgbm": {"n_estimators": 40},
    "ipso-lstm": {
        "particles": 3,
        "iterations": 1,
        "workers": 0,
        "progress": False,
        "space": {"epochs": Integer(5, 15)},
    },
}


@pytest.fixture(params=FAST)
def model(request):
    return create_model(request.param, **FAST[request.param])


def make_table(days=30, step="h", **options):
    times = pd.date_range(
        "2024-03-10",
        periods=pd.Timedelta(days=days) // pd.Timedelta(step if step != "h" else "1h"),
        freq=step,
        **options,
    )
    rng = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * (times.hour + times.minute / 60) / 24)
    return pd.DataFrame({"temperature": 20 + 4 * wave + rng.normal(0, 0.2, len(times))}, times)


def compute_rmse(forecasts):
    return greencast.compute_scores(forecasts, "model")["RMSE"].item()


@pytest.mark.parametrize(("step", "horizon"), [("10min", 1), ("10min", 20), ("45min", 2), ("1h", 30), ("6h", 5)])
def test_daily_cycle_is_forecast_at_any_step_and_horizon(model, step, horizon):
    table = make_table(step="10min", tz="Europe/Amsterdam")[:"2024-03-30"]
    model.fit(table[:"2024-03-26"], ForecastTask(horizon=horizon, step=step))
    forecasts = model.predict(table, table["2024-03-27":"2024-03-28"].resample(step).mean().index[:8])
    assert forecasts["horizon"].max() == horizon and compute_rmse(forecasts) < 0.35


def test_ramp_of_an_unknown_negative_quantity_continues_beyond_the_training_range(model):
    times = pd.date_range("2024-01-01", periods=1200, freq="h")
    table = pd.DataFrame({"water_potential": -100.0 - np.arange(1200)}, times)
    forecasts = model.fit(table[:1100], ForecastTask(["water_potential"], 2)).predict(table)
    np.testing.assert_allclose(forecasts["predicted"], [-1300, -1301], atol=0.3)


def test_future_covariate_is_used_at_its_own_step_and_a_past_one_is_not(model):
    table = make_table()
    table["heater"] = np.random.default_rng(1).integers(0, 2, len(table))
    table["temperature"] += 3 * table["heater"]
    errors = {}
    for kind in ["past_covariates", "future_covariates"]:
        model.fit(table[:-120], ForecastTask(horizon=4, **{kind: ["heater"]}))
        errors[kind] = compute_rmse(model.predict(table, table.index[-120:-5]))
    assert errors["future_covariates"] < 0.45 and errors["past_covariates"] > 1.3


def test_same_time_estimate_needs_no_target_and_has_real_units(model):
    table = make_table().rename(columns={"temperature": "outside_temperature"})
    table["temperature"] = table["outside_temperature"] + 7
    model.fit(table[:-48], ForecastTask(horizon=0, past_covariates=["outside_temperature"]))
    forecast = model.predict(table.drop(columns="temperature"))
    assert forecast["time"].item() == forecast["origin"].item() == table.index[-1]
    assert forecast["predicted"].item() == pytest.approx(table["temperature"].iloc[-1], abs=0.15)


def test_every_origin_with_a_reading_is_forecast(model):
    table = make_table().mask(np.random.default_rng(2).random((720, 1)) < 0.3)
    table.iloc[300:500] = np.nan
    forecasts = model.fit(table, ForecastTask()).predict(table, table.index)
    assert forecasts["origin"].tolist() == table.dropna().index.tolist()
    assert forecasts[["predicted", "lower", "upper"]].notna().all(axis=None)


def test_final_fit_learns_from_the_held_out_days(model):
    table = make_table().assign(lamp=0.0)
    table.iloc[-130:, 1] = np.random.default_rng(3).integers(0, 2, 130)
    table["temperature"] += 3 * table["lamp"]
    model.fit(table, ForecastTask(future_covariates=["lamp"]))
    assert compute_rmse(model.predict(table, table.index[-100:-2])) < 0.7  # 1.5 without the lamp's effect.


def test_interval_covers_ninety_percent_and_follows_the_noise_level(model):
    table = make_table(120)
    is_day = (table.index.hour >= 8) & (table.index.hour < 18)
    table["temperature"] += is_day * np.random.default_rng(4).normal(0, 1, len(table))
    forecasts = model.fit(table[: 80 * 24], ForecastTask()).predict(table, table.index[80 * 24 : -1])
    assert greencast.compute_scores(forecasts)["coverage"].item() == pytest.approx(0.9, abs=0.035)
    widths = (forecasts["upper"] - forecasts["lower"]).groupby(forecasts["time"].dt.hour).mean()
    assert widths[13] > 1.5 * widths[3]


def test_paper_ridge_equals_scikit_learn_on_scaled_windows():
    series = make_table()["temperature"]
    windows = np.lib.stride_tricks.sliding_window_view(series.to_numpy(), 24)
    minimum, span = windows[:-1].min(), np.ptp(windows[:-1])
    reference = Ridge(0.01).fit((windows[:-1] - minimum) / span, (series[24:] - minimum) / span)
    expected = minimum + span * reference.predict((windows[-1:] - minimum) / span)
    for model in [create_model("ridge"), greencast.wrap_regressor(Ridge(0.01))]:
        model.set_params(preprocessing="paper").fit(series.to_frame(), ForecastTask())
        np.testing.assert_allclose(model.predict(series.to_frame())["predicted"], expected)


def test_keras_backend_equals_numba_backend_and_loads_without_it(tmp_path):
    table, forecasts = make_table(10), []
    for backend in ["numba", "keras"]:
        create_model("lstm", backend=backend, epochs=3, units=6).fit(table, ForecastTask(horizon=2)).save(tmp_path)
        forecasts.append(greencast.load_model(tmp_path).predict(table, table.index[-30:]))
    pd.testing.assert_frame_equal(*forecasts, atol=1e-4)


def test_custom_search_space_survives_saving(tmp_path):
    space = {"epochs": Integer(2, 4), "units": Categorical([4, 8]), "learning_rate": Real(1e-3, 1e-2, log=True)}
    model = create_model("pso-lstm", **FAST["ipso-lstm"] | {"space": space}).fit(make_table(10), ForecastTask())
    model.save(tmp_path)
    loaded = greencast.load_model(tmp_path)
    assert loaded.space == space and loaded.best_params_ == model.best_params_
    assert model.best_params_["temperature"]["units"] in (4, 8)


def test_time_of_day_follows_the_training_zone(model):
    table = make_table(tz="Asia/Kolkata")
    model.fit(table, ForecastTask())
    pd.testing.assert_frame_equal(model.predict(table.tz_convert("UTC")), model.predict(table))
    with pytest.raises(InputError, match="time zone"):
        model.predict(table.tz_localize(None))


def test_fahrenheit_is_rejected_unless_the_house_is_declared_that_hot(model):
    table = make_table(10)
    with pytest.raises(InputError, match=r"unit='F'.*greencast.read"):
        model.fit(table * 1.8 + 32, ForecastTask())
    with pytest.raises(InputError, match="unit='F'"):
        model.fit(table, ForecastTask()).predict(table * 1.8 + 32)
    model.fit(greencast.read(table + 20, unit="C"), ForecastTask())
    assert model.predict(table + 20)["predicted"].item() == pytest.approx(40, abs=0.5)


def test_incomplete_last_step_is_not_the_origin(model):
    table = make_table(step="10min")[:"2024-04-05 12:20"]
    forecast = model.fit(table, ForecastTask()).predict(table)
    assert forecast["origin"].item() == pd.Timestamp("2024-04-05 11:00") and forecast["observed"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": -1}, "horizon should be"),
        ({"horizon": 1.5}, "horizon should be"),
        ({"lookback": 0}, "lookback should be"),
        ({"step": "1 day"}, "step should be"),
        ({"step": "often"}, "step should be"),
        ({"step": "10min"}, "shorter than the 60 minutes"),
        ({"horizon": 0}, "name at least one"),
        ({"horizon": 400}, "longer history"),
        ({"future_covariates": "temperature"}, "is a target"),
    ],
)
def test_invalid_task_is_rejected(model, options, message):
    with pytest.raises(InputError, match=message):
        model.fit(make_table(), ForecastTask(**options))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("arima", {}, "one of persistence"),
        ("lstm", {"units": 0}, "units should be"),
        ("lstm", {"backend": "torch"}, "numba or keras"),
        ("lstm", {"learning_rate": 1e30, "epochs": 3}, "diverged"),
        ("ridge", {"preprocessing": "raw"}, "default or paper"),
    ],
)
def test_invalid_hyperparameter_is_rejected(name, options, message):
    with pytest.raises(InputError, match=message):
        create_model(name, **options).fit(make_table(10), ForecastTask())
