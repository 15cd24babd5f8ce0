"""End-to-end tests of the text, the JSON and the page: none may report a safe state that the data do not support."""

import html
import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import greencast

TEMPERATURE, HUMIDITY = "temperature (°C)", "humidity (%)"


@pytest.fixture
def run_forecast(command):
    def run(table, options="", status=0):
        if table is not None:
            table.to_csv("house.csv")
        text = command(f"forecast house.csv --out out {options}", status)
        summary = json.loads(Path("out/outlook.json").read_text())
        page = Path("out/report.html").read_text()
        levels = {alert["kind"]: alert["level"] for alert in summary["alerts"][::-1]}
        page_text = html.unescape(re.sub(r"<[^>]+>", "", page))
        assert status or all(alert["message"] in text and alert["message"] in page_text for alert in summary["alerts"])
        is_green = "box unlikely" in page
        return SimpleNamespace(
            text=text, summary=summary, page=page, page_text=page_text, levels=levels, is_green=is_green
        )

    return run


def test_healthy_house_is_green_and_names_its_inputs(run_forecast, make_readings):
    result = run_forecast(table := make_readings(), "--crop lettuce --heat 30")
    assert result.is_green and not result.levels and set(result.summary["risks"].values()) == {"unlikely"}
    assert (
        result.summary["now"]["temperature"] == table[TEMPERATURE].iloc[-1]
        and result.summary["columns"]["temperature"] == TEMPERATURE
    )
    assert all(
        f"temperature from “{TEMPERATURE}”" in text and "house · lettuce" in text
        for text in (result.text, result.page_text)
    )
    assert not re.search(
        r"--\w+ |pip install|\bnan\b|order mdy|UTC", result.page_text.partition("</style>")[2] + result.text
    )


@pytest.mark.parametrize("hour", [0, 5, 7, 12, 18, 22])
def test_periods_reach_end_of_tomorrow_and_bound_hourly_extremes(house, hour):
    end = pd.Timestamp("2024-03-30") + pd.Timedelta(hours=hour, minutes=20)
    outlook = greencast.forecast(house[:end], hours=1, thresholds=greencast.thresholds(heat=24))
    periods = {period.name: period for period in outlook.main.periods}
    assert periods["tomorrow"].end == pd.Timestamp("2024-03-31 19:00") and len(outlook.summary()["hours"]) == 1
    assert periods["tonight"].end == pd.Timestamp("2024-03-30 09:00" if hour < 6 else "2024-03-31 09:00")
    for period in periods.values():
        hourly = outlook.main.hourly.iloc[period.span]
        assert period.lower <= period.value <= period.upper
        assert (
            period.value <= hourly["temperature_min"].min()
            if period.extreme == "low"
            else period.value >= hourly["temperature_max"].max()
        )
    max_high = max(period.value for period in periods.values() if period.extreme == "high")
    assert (outlook.summary()["risks"]["heat"] == "likely") == (max_high > 24)


def test_exceeded_threshold_raises_alert_now(run_forecast, make_readings):
    table = make_readings()
    table.iloc[-3:, 0] = [17, 14, 11.35]
    result = run_forecast(table)
    assert result.summary["alerts"][0]["kind"] == "cold" and result.levels["cold"] == "now" and not result.is_green
    assert "Cold below 12 °C is unlikely" not in result.page_text


def test_anomaly_raises_alert_before_any_threshold(run_forecast, make_readings):
    table = make_readings(mean=24, swing=2)
    table.iloc[-5:, 0] -= np.arange(1, 6) * 1.6
    result = run_forecast(table)
    assert (
        result.summary["now"]["temperature"] > 15
        and result.levels["unexpected"] == "now"
        and "much colder" in result.text
    )


@pytest.mark.parametrize(("column", "risk"), [(TEMPERATURE, "cold"), (HUMIDITY, "humid")])
def test_silent_sensor_makes_its_risk_unknown(run_forecast, make_readings, column, risk):
    table = make_readings()
    table.loc[table.index[-42:], column] = np.nan
    result = run_forecast(table)
    assert result.levels["sensor"] == "now" and result.summary["risks"][risk] == "unknown" and not result.is_green
    assert "silent for 21 hours" in result.text
    assert result.page_text.index("cannot be judged") < result.page_text.index("Nights and days")
    assert (result.summary["data_age_hours"] >= 21) == (column == TEMPERATURE)


def test_mould_risk_is_unknown_without_humidity(run_forecast, make_readings):
    assert (
        "Grey-mould weather cannot be judged. The file has no humidity."
        in run_forecast(make_readings()[[TEMPERATURE]]).page_text
    )


@pytest.mark.parametrize(("ago", "expected"), [(30, "30 hours old"), (-30, "30 hours in the future")])
def test_stale_or_future_readings_raise_data_alert(run_forecast, make_readings, ago, expected):
    result = run_forecast(make_readings(ago=ago))
    assert (
        result.levels["data"] == "now"
        and expected in result.text
        and result.summary["data_age_hours"] > 29
        and not result.is_green
    )


def test_failed_run_marks_previous_outputs_once(run_forecast, make_readings):
    before = run_forecast(make_readings())
    Path("house.csv").write_text("")
    for _ in range(2):
        after = run_forecast(None, status=2)
    assert (
        after.page_text.count("The latest forecast failed") == 1 and after.summary["hours"] == before.summary["hours"]
    )
    assert (
        after.levels == {"data": "now"}
        and len(after.summary["alerts"]) == 1
        and "no rows" in after.summary["failed"]["message"]
    )
    assert "failed" not in run_forecast(make_readings()).summary


def test_corrupt_subzero_readings_are_restored_or_reported(run_forecast, make_readings):
    table = make_readings(mean=4, swing=6)
    frost = table[TEMPERATURE] < 0
    result = run_forecast(
        table.assign(**{TEMPERATURE: table[TEMPERATURE].mask(frost, -3276.8 - table[TEMPERATURE]).round(1)}), "--cold 0"
    )
    assert result.levels["cold"] == "likely" and "restored" in result.text
    result = run_forecast(
        table.assign(**{TEMPERATURE: table[TEMPERATURE].mask(frost, -127)}), "--cold -3 --sensor temperature"
    )
    assert (
        result.levels["sensor"] == "possible" and result.summary["risks"]["cold"] != "unlikely" and not result.is_green
    )


def test_stuck_humidity_raises_sensor_alert_only(run_forecast, make_readings):
    table = make_readings(swing=5)
    table.iloc[-110:, 1] = 99.9
    result = run_forecast(table)
    assert result.levels == {"sensor": "now"} and "without a change for 55 hours" in result.text


def test_mould_alert_requires_consecutive_humid_hours(run_forecast, make_readings):
    table = make_readings()
    table.iloc[47::48, 1] = 94
    assert "humid" not in run_forecast(table).levels
    assert run_forecast(make_readings(humidity=96, swing=2)).levels["humid"] == "now"


def test_short_history_is_reported_and_widens_intervals(run_forecast, make_readings):
    short, long = run_forecast(make_readings(days=3)), run_forecast(make_readings(days=24))
    assert "only 3 days" in short.page_text and "only" not in long.text and not short.is_green
    assert np.mean(
        [hour["temperature_upper"] - hour["temperature_lower"] for hour in short.summary["hours"]]
    ) > np.mean([hour["temperature_upper"] - hour["temperature_lower"] for hour in long.summary["hours"]])


def test_report_uses_temperature_unit_of_file(run_forecast, make_readings):
    table = (make_readings()[TEMPERATURE] * 1.8 + 32).rename("Temp °F")
    result = run_forecast(table)
    assert "°C" not in result.page_text and "°C" not in result.text and 16 < result.summary["now"]["temperature"] < 24
    assert "Cold below 12 °C" in run_forecast(table, "--celsius").text


def test_unitless_weather_with_fahrenheit_file_is_rejected(make_readings):
    table = (make_readings()[TEMPERATURE] * 1.8 + 32).rename("Temp °F")
    weather = make_readings(mean=20, ago=-24)[TEMPERATURE].rename("temp")
    with pytest.raises(greencast.InputError, match="weather file states no unit"):
        greencast.forecast(table, weather=weather)
    assert "outside_temperature" in greencast.forecast(table, weather=weather.rename("temp °C")).future_covariates


def test_model_of_another_house_raises_alert(run_forecast, make_readings, command):
    make_readings().to_csv("house.csv")
    command("fit house.csv --out model")
    assert not run_forecast(None, "--model model").levels
    assert "another house" in run_forecast(make_readings(mean=22), "--model model").summary["alerts"][0]["message"]


def test_non_local_timestamps_add_notice(house):
    assert not greencast.forecast(house).notices
    assert "nights and days are misplaced" in str(greencast.forecast(house.shift(freq="-9h")))


def test_page_escapes_user_text(run_forecast, make_readings):
    result = run_forecast(make_readings().rename(columns={TEMPERATURE: "temperature <img src=x onerror=alert(1)>"}))
    assert "<img" not in result.page and "&lt;img" in result.page and not re.search(r"https?:|<link", result.page)


def test_output_replacement_preserves_permissions_and_symlinks(run_forecast, make_readings):
    run_forecast(make_readings())
    Path("out/outlook.json").chmod(0o640)
    Path("out/report.html").unlink()
    Path("out/report.html").symlink_to(Path("served.html").resolve())
    run_forecast(None)
    assert Path("out/outlook.json").stat().st_mode & 0o777 == 0o640 and "Tonight" in Path("served.html").read_text()


@pytest.mark.parametrize(("line_count", "kind"), [(9992, "cold"), (33242, "sensor")])
def test_arizona_export_raises_cold_and_sensor_alerts(run_forecast, loggers, line_count, kind):
    Path("house.csv").write_text(
        "".join((loggers / "arizona_greenhouse_M1.csv").read_text().splitlines(True)[:line_count])
    )
    assert run_forecast(None, "--sensor 'GH B'").levels[kind] == "now"
