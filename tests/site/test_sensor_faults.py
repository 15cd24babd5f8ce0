"""Sensor faults and real events, from a logger file through `greencast.run` to the message, the JSON and the page."""

import html
import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import greencast

TEMPERATURE, HUMIDITY = "temperature (°C)", "humidity (%)"


def make_table(end_time="22:00", step_minutes=10, mean=20.0, swing=4.0, noise_scale=0.15):
    """Return ten days of readings that peak at 14:00."""
    end = pd.Timestamp(f"2025-04-21 {end_time}", tz="UTC")
    times = pd.date_range(end - pd.Timedelta(days=10), end, freq=f"{step_minutes}min", name="time")
    wave = swing * np.cos((times.hour + times.minute / 60 - 14).to_numpy() * np.pi / 12)
    noise = np.random.default_rng(0).normal(0, noise_scale, (len(times), 2)) * [1, 4]
    return (pd.DataFrame({TEMPERATURE: mean + wave, HUMIDITY: 68 - 2 * wave}, times) + noise).round(1)


def freeze_readings(table, hours, columns):
    start = table.index[-1] - pd.Timedelta(hours=hours)
    table.loc[start:, columns] = table.loc[start, columns].to_numpy()
    return table


@pytest.fixture
def run_site(tmp_path, start_server):
    """`run_site(table)` runs a site of one tomato house a minute after the last reading."""
    server = start_server()
    site_path = tmp_path / "site.toml"
    settings = f'format = 1\nout = "out"\ncrop = "tomato"\nnotify = "{server.url}/topic"\n'
    site_path.write_text(f'{settings}[[house]]\nname = "Tunnel"\nfiles = "house.csv"\n')

    def run_once(table):
        table.to_csv(tmp_path / "house.csv")
        request_count = len(server.requests)
        greencast.run(site_path, now=table.index[-1] + pd.Timedelta(minutes=1))
        summary = json.loads((tmp_path / "out/tunnel/outlook.json").read_text())
        page = (tmp_path / "out/tunnel/report.html").read_text()
        page_text = html.unescape(re.sub(r"<[^>]+>", "", page))
        assert "failed" not in summary, summary["failed"]
        assert all(alert["message"] in page_text for alert in summary["alerts"])
        return SimpleNamespace(
            message="\n".join(request.body for request in server.requests[request_count:]),
            levels={alert["kind"]: alert["level"] for alert in summary["alerts"][::-1]},
            summary=summary,
            page_text=page_text,
            is_green="box unlikely" in page,
        )

    return run_once


def assert_only_sensor_alert(result, expected_text):
    assert set(result.levels) == {"sensor"}
    assert expected_text in result.message
    assert expected_text in result.page_text
    assert result.summary["risks"]["cold"] == result.summary["risks"]["heat"] == "unknown"
    assert not result.is_green


def assert_no_alert(result):
    assert (result.levels, result.message) == ({}, "")
    assert result.summary["risks"]["cold"] == "unlikely"
    assert result.is_green


@pytest.mark.parametrize(
    ("step_minutes", "values"), [(5, [-6.9] * 3), (10, [47.2, 47.5, 46.9, 47.1]), (60, [-6.9] * 3)]
)
def test_past_glitch_raises_no_alert(run_site, step_minutes, values):
    table = make_table(step_minutes=step_minutes)
    table.iloc[-3 - len(values) : -3, 0] = values
    assert_no_alert(run_site(table))


@pytest.mark.parametrize("values", [[-8.4] * 3, [44.0, 44.3], [-127.0] * 3, [85.0] * 2, [-40.0] * 6, [0.0] * 3])
def test_glitch_at_end_gives_forecast_and_sensor_alert(run_site, values):
    table = make_table()
    table.iloc[-len(values) :, 0] = values
    result = run_site(table)
    assert_only_sensor_alert(result, f"It read {values[-1]:.1f} °C")
    assert result.summary["now"]["temperature"] == table[TEMPERATURE].iloc[-len(values) - 1]
    assert all(14 < hour["temperature"] < 26 for hour in result.summary["hours"])


@pytest.mark.parametrize(
    ("step_minutes", "drop_minutes", "humidity_rise"),
    [(1, 10, None), (5, 30, 0), (10, 10, 20), (30, 30, 0), (60, 60, None)],
)
def test_real_drop_raises_cold_alert_at_once(run_site, step_minutes, drop_minutes, humidity_rise):
    table = make_table(step_minutes=step_minutes)
    progress = np.linspace(0, 1, drop_minutes // step_minutes + 1)
    table.iloc[-len(progress) :] += np.outer(progress, [-12, humidity_rise or 0])
    result = run_site(table.round(1)[[TEMPERATURE] if humidity_rise is None else [TEMPERATURE, HUMIDITY]])
    assert result.levels["cold"] == "now"
    assert "sensor" not in result.levels
    assert f"{table[TEMPERATURE].iloc[-1]:.1f} °C" in result.message


def test_unconfirmed_drop_is_reported_at_once_and_accepted_at_next_reading(run_site):
    table = make_table()[[TEMPERATURE]]
    table.iloc[-2:, 0] = [6.2, 5.9]
    first = run_site(table.iloc[:-1])
    assert_only_sensor_alert(first, "It read 6.2 °C")
    assert first.levels["sensor"] == "now"
    second = run_site(table)
    assert second.levels["cold"] == "now"
    assert "5.9 °C" in second.message


def test_whole_degree_zeros_raise_cold_alert(run_site):
    table = make_table("04:00", 60, mean=9)[[TEMPERATURE]].round()
    table.iloc[-4:, 0] = [5, 0, 0, 0]
    result = run_site(table)
    assert result.summary["now"]["temperature"] == 0
    assert result.levels["cold"] == "now"
    assert "sensor" not in result.levels
    assert "0.0 °C" in result.message


def test_outage_written_as_zeros_raises_no_cold_alert(run_site):
    table = make_table()
    table.iloc[-3:] = 0
    assert_only_sensor_alert(run_site(table), "faulty readings")


@pytest.mark.parametrize("columns", [[TEMPERATURE], [TEMPERATURE, HUMIDITY]])
@pytest.mark.parametrize(("end_time", "step_minutes"), [("19:00", 10), ("10:00", 60), ("03:00", 5)])
def test_frozen_sensor_raises_only_sensor_alert(run_site, columns, end_time, step_minutes):
    result = run_site(freeze_readings(make_table(end_time, step_minutes, mean=21), 3, columns))
    assert_only_sensor_alert(result, "without a change")
    assert "vents" not in result.message
    assert (result.summary["risks"]["humid"] == "unknown") == (HUMIDITY in columns)


def test_sensor_frozen_beyond_limit_raises_sensor_alert(run_site):
    result = run_site(freeze_readings(make_table("19:00", mean=26, swing=6), 3, [TEMPERATURE]))
    assert "sensor" in result.levels
    assert "unexpected" not in result.levels
    assert "without a change" in result.message


def test_frozen_whole_degree_sensor_raises_no_anomaly_alert(run_site):
    result = run_site(freeze_readings(make_table("11:00", mean=21, swing=5).round(), 6, [TEMPERATURE]))
    assert result.levels["sensor"]
    assert "unexpected" not in result.levels
    assert "without a change" in result.message


def test_unreliable_sensor_does_not_hide_heating_failure(run_site):
    table = make_table(mean=24, swing=2)
    table.iloc[-400:-20:10, 0] = -127
    table.iloc[-8:, 0] -= np.arange(1, 9)
    result = run_site(table.round(1))
    assert result.levels["unexpected"] == "now"
    assert "much colder" in result.message


def test_steady_growth_chamber_raises_no_alert(run_site):
    table = make_table(swing=0, noise_scale=0)
    table.iloc[[100, 300, 350, 700, 900], 0] += 0.1
    assert_no_alert(run_site(table))


@pytest.mark.parametrize("end_time", ["05:00", "16:00"])
def test_whole_degree_sensor_raises_no_alert(run_site, end_time):
    assert_no_alert(run_site(make_table(end_time, swing=2, noise_scale=0.02).round()))


def test_held_states_raise_no_alert(run_site):
    changes = (2 * make_table("04:00", 30, swing=2, noise_scale=0.02)).round() / 2
    assert_no_alert(run_site(changes.resample("5min").ffill()))


def test_saturated_air_raises_no_sensor_alert(run_site):
    table = make_table("06:00")
    table.iloc[-50:, 1] = 100
    result = run_site(table)
    assert result.levels["humid"] == "now"
    assert "sensor" not in result.levels
