import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast import Forecaster, InputError
from greencast.evaluation.metrics import FORECAST_COLUMNS, compute_scores
from greencast.models.pretrained import chronos, reliability
from greencast.models.pretrained.forecaster import SETPOINTS_LABEL, WEATHER_LABEL
from greencast.models.pretrained.hourly import WEATHER
from greencast.simulation.sample import Setpoints

HOUR = pd.Timedelta(hours=1)
BOUNDS = ["predicted", "lower", "upper"]


def select_greencast(table):
    return table[table["model"] == "greencast"]


def compute_mean_width(table):
    return (table["upper"] - table["lower"]).mean()


def assert_valid_forecast(forecast):
    assert np.isfinite(forecast[BOUNDS]).all(axis=None)
    assert (forecast["lower"] <= forecast["predicted"]).all() and (forecast["predicted"] <= forecast["upper"]).all()
    assert forecast.query("target == 'humidity'")[BOUNDS].stack().between(0, 100).all()


def make_sine_table(days, step="1h"):
    times = pd.date_range("2024-01-01", end=pd.Timestamp("2024-01-01") + days * 24 * HOUR, freq=step, inclusive="left")
    return pd.DataFrame({"temperature": 20 + 5 * np.sin(times.hour * np.pi / 12)}, times)


@pytest.fixture(scope="module")
def backtest_distribution(backtested, house):
    forecaster, table = backtested
    return forecaster.predict_distribution(house, origins=pd.DatetimeIndex(table["origin"].unique()))


def test_backtest_beats_baselines_with_calibrated_intervals(backtested):
    table = backtested[1]
    assert list(table) == [*FORECAST_COLUMNS, "chance_heat", "chance_cold", "chance_humid"]
    assert table["origin"].nunique() == 14 * 24
    assert_valid_forecast(select_greencast(table))
    scores = compute_scores(table).unstack()
    assert list(scores["MAE"]) == ["greencast", "persistence", "same hour yesterday"]
    assert (scores["MAE"].idxmin(axis=1) == "greencast").all()
    assert scores["coverage"]["greencast"].between(0.8, 0.97).all()


HUMIDITY_CEILING = pytest.mark.xfail(
    strict=True,
    reason="The house's humidity levels off at 90%, and the network's upper tail ignores that: it predicts 12% of the "
    "hours above 90% where 4% are observed, and the Brier score is 1.43 times the variance.",
)


@pytest.mark.parametrize(
    ("threshold_kind", "risk"),
    [
        *[("decile", risk) for risk in ["heat", "cold", "humid"]],
        ("fixed", "heat"),
        ("fixed", "cold"),
        pytest.param("fixed", "humid", marks=HUMIDITY_CEILING),
    ],
)
def test_brier_score_beats_climatology(backtest_distribution, house, threshold_kind, risk):
    thresholds = {
        "decile": reliability.compute_decile_thresholds(house),
        "fixed": greencast.thresholds(heat=24, cold=17.05),
    }[threshold_kind]
    outcomes = reliability.build_outcome_table(backtest_distribution, thresholds).query("risk == @risk")
    assert abs(outcomes["chance"].mean() - outcomes["happened"].mean()) < 0.1
    assert ((outcomes["chance"] - outcomes["happened"]) ** 2).mean() < 0.85 * outcomes["happened"].var()


def test_backtest_includes_origins_in_trailing_gap(house):
    table = house[-288 * 8 :].drop(house.index[-80:-8])
    assert Forecaster().backtest(table, 1)["origin"].nunique() == 24


def test_backtest_needs_only_plain_install():
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "loky", "numba", "tensorflow", "distributed"]))
import greencast
assert len(greencast.Forecaster().backtest(greencast.simulate(5), 1))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_live_forecast_equals_backtest(backtested, house):
    forecaster, table = backtested
    for origin in table["origin"].unique()[[0, 101, 200, -1]]:
        live = forecaster.predict(house[house.index < origin + HOUR])
        assert (live["origin"] == origin).all() and live["time"].iloc[0] == origin + HOUR
        np.testing.assert_allclose(live[BOUNDS], select_greencast(table).query("origin == @origin")[BOUNDS], atol=1e-3)


def test_backtest_has_no_look_ahead():
    raw = greencast.simulate(days=32, seed=8)
    cut = raw.index[-3 * 288]
    changed = raw.copy()
    changed.loc[cut:] *= 0.8
    before, after = (Forecaster().backtest(variant, 5) for variant in (raw, changed))
    np.testing.assert_allclose(*(variant[variant["origin"] < cut][BOUNDS] for variant in (before, after)), atol=1e-4)
    assert not np.allclose(*(variant[variant["origin"] == cut + 5 * HOUR]["predicted"] for variant in (before, after)))


@pytest.mark.parametrize(("step", "tolerance"), [("1h", 0.15), ("2h", 0.8)])
def test_forecast_continues_periodic_series(step, tolerance):
    forecast = Forecaster().fit(make_sine_table(20, step)).predict(make_sine_table(20, step), 72)
    np.testing.assert_allclose(
        forecast["predicted"], 20 + 5 * np.sin(forecast["time"].dt.hour * np.pi / 12), atol=tolerance
    )


def test_quantiles_are_monotonic_and_match_interval(fitted, house):
    quantiles = fitted.quantiles(house, 72)
    table = fitted.predict(house, 72).set_index(["time", "target"])
    low, mean, high = (quantiles.xs(name, level="statistic") for name in ["low", "mean", "high"])
    assert len(mean) == 144 and (np.diff(quantiles) >= 0).all() and ((low <= mean) & (mean <= high)).all(axis=None)
    np.testing.assert_allclose(mean.loc[table.index, [0.5, 0.05, 0.95]], table[BOUNDS])


@pytest.mark.parametrize("minutes", [20, 140])
def test_heating_failure_widens_lower_tail(fitted, house, minutes):
    falling = house.loc[:"2024-03-30 02:50"].copy()
    fraction = np.clip(1 - (falling.index[-1] - falling.index) / pd.Timedelta(minutes=minutes), 0, 1)
    falling["temperature"] -= fraction * (falling["temperature"].iloc[-1] - 8)
    quantiles = fitted.quantiles(falling).xs("temperature", level="target")
    assert quantiles.loc[("2024-03-30 02:00", "low")].max() <= falling["temperature"].iloc[-1]
    assert quantiles.loc[("2024-03-30 02:00", "mean"), 0.95] < falling["temperature"]["2024-03-30 02:00":].mean() + 0.5
    assert quantiles.loc[("2024-03-30 05:00", "mean"), 0.05] < 9
    assert fitted.predict(falling, thresholds=greencast.thresholds())["chance_cold"][:4].min() > 0.25


def test_partial_hour_narrows_first_interval(fitted, house):
    early, late = (
        fitted.predict(house.loc[: f"2024-03-30 {time_of_day}"]).iloc[:1] for time_of_day in ["10:55", "11:45"]
    )
    assert early["time"].equals(late["time"]) and compute_mean_width(late) < compute_mean_width(early) / 2


def test_partial_hour_overrides_typical_range(fitted, house):
    """Earlier days oscillate by ±3 °C from 11:00 to 12:00. The forecast day does not, and is observed until 11:50."""
    errors = []
    for day in pd.date_range("2024-03-18", "2024-03-30"):
        table = house.loc[: day + pd.Timedelta("11h50min")].copy()
        mask = (table.index.hour == 11) & (table.index < day)
        table.loc[mask, "temperature"] += 3 * np.sin(table.index[mask].minute * np.pi / 30)
        medians = fitted.quantiles(table, 1)[0.5].xs("temperature", level="target").droplevel("time")
        observed = house["temperature"][f"{day:%F} 11:00" : f"{day:%F} 11:59"]
        errors += [medians["low"] - observed.min(), medians["high"] - observed.max()]
    assert np.abs(errors).mean() < 3 / 4


def test_future_weather_lowers_error_and_interval_width(fitted, house):
    origins = pd.date_range(end=house.index[-1].floor("h") - 24 * HOUR, periods=40, freq="7h")
    table = fitted.replay(house, origins, weather=house.filter(WEATHER)).query("target == 'temperature'")
    mae = compute_scores(table, "model")["MAE"]
    assert mae[WEATHER_LABEL] < 0.8 * mae["greencast"]
    assert compute_mean_width(table[table["model"] == WEATHER_LABEL]) < 0.9 * compute_mean_width(
        select_greencast(table)
    )


def test_predict_accepts_partial_weather_and_rejects_unusable_weather(fitted, house):
    history = house[:-288]
    future = house[-288:]
    sun = future[["radiation"]].resample("h").mean()[:14:3].reset_index().rename(columns={"radiation": "Solar W/m2"})
    assert not np.allclose(fitted.predict(history, weather=sun)["predicted"], fitted.predict(history)["predicted"])
    with pytest.raises(InputError, match="says nothing of the hours"):
        fitted.predict(history, weather=house.filter(WEATHER)[:288])
    with pytest.raises(InputError, match="timezone"):
        fitted.predict(history, weather=future.filter(WEATHER).tz_localize("UTC"))


def test_weather_table_supplies_past_covariates():
    tunnel = greencast.simulate(30, seed=2, start="2024-05-01", setpoints=Setpoints(15, 25, 0), faults=False)
    table = Forecaster().backtest(tunnel[["temperature"]], 10, weather=tunnel.filter(WEATHER).resample("h").mean())
    mae = compute_scores(table, "model")["MAE"]
    assert mae[WEATHER_LABEL] < 0.6 * mae["greencast"]


def test_future_setpoints_lower_error_after_change():
    unchanged, cooler = (greencast.simulate(22, 4, setpoints=Setpoints(night, 21), faults=False) for night in (17, 14))
    change = pd.Timestamp("2024-02-21 14:00")
    table = pd.concat([unchanged[unchanged.index < change], cooler[change:]])
    hour = table.index.hour + table.index.minute / 60
    night = np.where(table.index < change, 17, 14)
    table["heating_setpoint"] = night + (21 - night) * np.interp(hour, [5, 8, 18, 21], [0, 1, 1, 0])
    forecasts = Forecaster().fit(table[:change]).replay(table, [change - HOUR], setpoints=table[["heating_setpoint"]])
    mae = compute_scores(forecasts.query("target == 'temperature' and 9 <= horizon <= 15"), "model")["MAE"]
    assert mae["greencast"] > 2 and mae[SETPOINTS_LABEL] < 0.7


@pytest.mark.parametrize("days", [2, 4, 10])
def test_fit_accepts_short_history(house, days):
    table = house[["temperature"]][-288 * days :]
    assert_valid_forecast(Forecaster().fit(table).predict(table, 72))


def test_fit_rejects_insufficient_history(house):
    with pytest.raises(InputError, match="at least 48 hours"):
        Forecaster().fit(house[-400:])
    with pytest.raises(InputError, match="Lower test_days"):
        Forecaster().backtest(house[-288 * 6 :], 5)
    with pytest.raises(InputError, match="every 12 hours, and never in 22"):
        Forecaster().fit(make_sine_table(200, "12h"))


def test_data_frame_is_cleaned_like_file(fitted, house):
    with_outage = house.copy()
    with_outage.iloc[-6:, :2] = 0
    pd.testing.assert_frame_equal(fitted.predict(with_outage), fitted.predict(greencast.read(with_outage)))
    assert fitted.predict(with_outage)["predicted"][0] > 15
    in_fahrenheit = house.assign(temperature=house["temperature"] * 1.8 + 32)
    for method in (Forecaster().fit, fitted.predict):
        with pytest.raises(InputError, match="unit='F'"):
            method(in_fahrenheit)
    marked = in_fahrenheit[["temperature"]].add_suffix(" °F")
    pd.testing.assert_frame_equal(fitted.predict(marked), fitted.predict(house[["temperature"]]), atol=1e-3)
    hot = greencast.read(house[["temperature"]] + 18, unit="C")
    assert Forecaster().fit(hot).predict(hot)["predicted"].mean() > 35


def test_predict_handles_gaps_and_failed_sensors(fitted, house):
    end = house.index[-1]
    assert_valid_forecast(fitted.predict(house.drop(house.loc[end - 400 * HOUR : end - 3 * HOUR].index)))
    with pytest.raises(InputError, match="last three weeks"):
        fitted.predict(house.drop(house.loc[end - 900 * HOUR : end - 3 * HOUR].index))
    assert set(fitted.predict(house.drop(columns="humidity"))["target"]) == {"temperature"}
    after_dropout = fitted.predict(house.assign(temperature=house["temperature"].loc[: end - 8 * HOUR]))
    assert_valid_forecast(after_dropout)
    assert compute_mean_width(after_dropout[:1]) > compute_mean_width(fitted.predict(house)[:1])
    with pytest.raises(InputError, match="no valid temperature"):
        fitted.predict(house.assign(temperature=house["temperature"].loc[: end - 30 * HOUR]))


def test_forecast_spans_daylight_saving_change(fitted, house):
    times = pd.date_range(end="2024-10-26 20:55", periods=len(house), freq="5min", tz="Europe/Amsterdam")
    forecast = fitted.predict(house.set_axis(times))
    assert_valid_forecast(forecast)
    assert (forecast["time"][:24].dt.hour == 2).sum() == 2 and (forecast["time"][:24].diff()[1:] == HOUR).all()


def test_chronos_is_blended_without_look_ahead(house, monkeypatch):
    class LastValue:
        def predict_quantiles(self, tasks, horizons, levels):
            return [np.tile(task["target"][:, -1:, None], (1, horizons, len(levels))) for task in tasks], None

    monkeypatch.setattr(chronos, "load_pipeline", LastValue)
    table = house[-288 * 4 :].ffill()
    unblended, blended = (Forecaster(chronos=flag).backtest(table, 1).query("horizon == 24") for flag in (False, True))
    persistence = unblended.query("model == 'persistence'")["predicted"].to_numpy()
    np.testing.assert_allclose(
        select_greencast(blended)["predicted"], (select_greencast(unblended)["predicted"] + persistence) / 2, atol=0.01
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda model, table: model.predict(42),
        lambda model, table: model.predict(table.to_numpy()),
        lambda model, table: model.predict(table, "24"),
        lambda model, table: model.predict(table, weather={"temperature": 3}),
        lambda model, table: model.predict(table, thresholds="tomato"),
        lambda model, table: model.replay(table, "yesterday"),
        lambda model, table: greencast.read(table, units="F"),
        lambda model, table: greencast.forecast(table, model=3),
    ],
)
def test_invalid_types_raise_input_error_with_short_traceback(fitted, house, call):
    with pytest.raises(InputError) as error_info:
        call(fitted, house)
    assert len(error_info.traceback) <= 3 and "--" not in str(error_info.value)


def test_telemetry_is_disabled_before_onnx_runtime_import():
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from greencast.models.pretrained import inference
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
