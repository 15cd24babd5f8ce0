import errno
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.models.pretrained.hourly import WEATHER
from greencast.services import http, open_meteo, state_files
from greencast.simulation.sample import Setpoints
from tests.services.conftest import MockResponse, load_summaries, read_all_files

LOCATION = open_meteo.Location(-33.4, -70.6)
NOW = pd.Timestamp("2024-05-20 12:00", tz="UTC")
CACHE_PATH = Path("outlook/.greencast/weather.json")


@pytest.fixture(scope="module")
def tunnel():
    """An unheated house in Amsterdam's timezone, and its hourly weather in UTC."""
    table = greencast.simulate(24, 2, start="2024-05-01", setpoints=Setpoints(15, 25, 0), faults=False)
    return table, table.filter(WEATHER).resample("h").mean().tz_localize("Europe/Amsterdam").tz_convert("UTC")


def test_fetch_converts_units_and_radiation_timestamps(start_weather_server, tunnel, tmp_path):
    start_weather_server(tunnel[1])
    fetched = open_meteo.fetch_weather(LOCATION, tmp_path / "cache.json", NOW)
    assert fetched.timezone == "Europe/Amsterdam" and not fetched.notice
    np.testing.assert_allclose(fetched.table[:-1], tunnel[1][:-1])


def test_location_forecast_equals_weather_file_forecast(start_weather_server, tunnel, command):
    server = start_weather_server(tunnel[1])
    tunnel[0].loc[:"2024-05-20 17:55", ["temperature"]].to_csv("house.csv")
    tunnel[1].to_csv("weather.csv")
    expected = json.loads(
        command("forecast house.csv --weather weather.csv --timezone Europe/Amsterdam --out a --json")
    )
    assert not server.requests
    fetched = json.loads(command("forecast house.csv --location -33.4,-70.6 --out b --json"))
    assert fetched["hours"] == expected["hours"] and fetched["origin"] == "2024-05-20T17:00:00+02:00"
    assert 'href="https://open-meteo.com/"' in (page := Path("b/report.html").read_text()) and "non-commercial" in page


@pytest.mark.parametrize("fault", [400, 429, 503, "truncated", "slow", "endless", "http://127.0.0.1:9/elsewhere"])
def test_failed_request_uses_cache_and_leaks_no_key(start_weather_server, tunnel, tmp_path, monkeypatch, caplog, fault):
    monkeypatch.setenv("GREENCAST_WEATHER_KEY", "s3cret")
    caplog.set_level(logging.DEBUG)
    server = start_weather_server(tunnel[1])
    cache_path = tmp_path / "cache.json"
    first = open_meteo.fetch_weather(LOCATION, cache_path, NOW)
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 1.0)
    monkeypatch.setattr(http, "MAX_RESPONSE_BYTES", 10**6)
    server.fault = fault
    cached = open_meteo.fetch_weather(LOCATION, cache_path, NOW + pd.Timedelta(hours=5))
    assert cached.table.equals(first.table) and "of 5 hours ago is used" in cached.notice
    assert server.requests[0].query["apikey"] == "s3cret"
    assert "s3cret" not in cached.notice + caplog.text + cache_path.read_text()


def test_cache_is_ignored_if_expired_or_for_another_location(start_weather_server, tunnel, tmp_path, command):
    server = start_weather_server(tunnel[1])
    cache_path = tmp_path / "cache.json"
    open_meteo.fetch_weather(LOCATION, cache_path, NOW)
    server.fault = 429
    assert open_meteo.fetch_weather(LOCATION, cache_path, NOW + pd.Timedelta(days=4)).table is None
    assert open_meteo.fetch_weather(open_meteo.Location(1, 2), cache_path, NOW).table is None
    tunnel[0].to_csv("house.csv")
    output = command("forecast house.csv --location 1,2 --out a")
    assert "limiting requests (HTTP 429). This forecast is made without" in output


@pytest.fixture
def run_site(tunnel, tmp_path, monkeypatch):
    """`run_site(hours)` runs a site at 52.0317 N, 4.5329 E that many hours after NOW, and returns its JSON and page."""
    monkeypatch.chdir(tmp_path)
    Path("site.toml").write_text('files = "house.csv"\nlocation = [52.0317, 4.5329]')

    def run_at(hours=0):
        now = NOW + pd.Timedelta(hours=hours)
        tunnel[0].loc[: now.tz_convert("Europe/Amsterdam").tz_localize(None), ["temperature"]].to_csv("house.csv")
        greencast.run("site.toml", now=now)
        return load_summaries()["house"], Path("outlook/house/report.html").read_text()

    return run_at


def assert_no_coordinates():
    assert not any(text in read_all_files() for text in ["52.0317", "4.5329", "latitude"])
    if CACHE_PATH.exists():
        cache = json.loads(CACHE_PATH.read_text())
        assert set(cache) == {"checksum", "zone", "fetched", "retry_at", "hourly"} and 0 <= cache["checksum"] < 256
        assert CACHE_PATH.stat().st_mode & 0o777 == 0o600


def write_legacy_cache():
    location = open_meteo.Location(52.0317, 4.5329)
    reply = open_meteo._call_api("api", location, open_meteo.API_VARIABLES)
    CACHE_PATH.parent.mkdir(parents=True)
    cache = {"location": location, "zone": "Europe/Amsterdam", "fetched": NOW.isoformat(), "reply": reply}
    CACHE_PATH.write_text(json.dumps(cache))


def test_output_has_stated_reason_and_no_coordinates(start_weather_server, start_server, tunnel, run_site, monkeypatch):
    start_weather_server(tunnel[1])
    assert "open-meteo.com" in run_site()[1] and CACHE_PATH.exists()
    assert_no_coordinates()
    body = json.dumps({"error": True, "reason": "Daily limit exceeded at 52.031700, 4.53"})
    server = start_server(lambda request: MockResponse(429, body, {"Retry-After": "5400"}))
    monkeypatch.setenv("GREENCAST_WEATHER_URL", server.url)
    summary, page = run_site(1)
    assert all("Daily limit exceeded at [hidden] [hidden]" in text for text in [page, json.dumps(summary)])
    assert_no_coordinates()
    assert "of 2 hours ago is used" in run_site(2)[1] and len(server.attempts) == 1
    assert "of 3 hours ago is used" in run_site(3)[1] and len(server.attempts) == 2


def test_legacy_cache_is_used_and_rewritten_while_service_is_down(start_weather_server, tunnel, run_site):
    server = start_weather_server(tunnel[1])
    write_legacy_cache()
    server.fault = 500
    assert "of 2 hours ago is used" in run_site(2)[1]
    assert_no_coordinates()


def test_full_disk_loses_no_weather_and_removes_legacy_cache(start_weather_server, tunnel, run_site, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    start_weather_server(tunnel[1])
    write_legacy_cache()
    monkeypatch.setattr(state_files, "write_atomically", raise_disk_full)
    page = run_site()[1]
    assert "open-meteo.com" in page and "made without" not in page and not CACHE_PATH.exists()


@pytest.mark.parametrize("change", [{"fetched": "yesterday"}, {"hourly": 5}, {"zone": 5}, {"retry_at": [1]}])
def test_corrupt_cache_is_ignored(start_weather_server, tunnel, tmp_path, change):
    server = start_weather_server(tunnel[1])
    cache_path = tmp_path / "cache.json"
    open_meteo.fetch_weather(LOCATION, cache_path, NOW)
    cache_path.write_text(json.dumps(json.loads(cache_path.read_text()) | change))
    server.fault = 500
    assert open_meteo.fetch_weather(LOCATION, cache_path, NOW).table is None


def test_checksum_matches_locations_in_every_one_degree_cell():
    offsets = np.arange(0, 1, 0.02)
    for latitude, longitude in [(52, 4), (-34, -71), (36, 138)]:
        cell = (open_meteo.Location(latitude + north, longitude + east) for north in offsets for east in offsets)
        assert LOCATION.compute_checksum() in map(open_meteo.Location.compute_checksum, cell)


def test_bias_is_corrected_against_outside_sensors(tunnel):
    readings = tunnel[0][:"2024-05-20"].tz_localize("Europe/Amsterdam").tz_convert("UTC")
    expected = tunnel[1]
    biased = expected.assign(
        outside_temperature=expected["outside_temperature"] + 3, wind_speed=2 * expected["wind_speed"]
    )
    error = (open_meteo.correct_bias(biased, readings) - expected)["2024-05-21":].abs().mean()
    assert error["outside_temperature"] < 0.5 and error["wind_speed"] < 0.5 and error["radiation"] < 1


def test_backtest_requests_previous_runs(start_weather_server, tunnel, command):
    server = start_weather_server(tunnel[1])
    tunnel[0][["temperature"]].to_csv("house.csv")
    scores = json.loads(command("backtest house.csv --location 52,4 --test-days 5 --hours 30 --out a --json"))
    mae = {row["model"]: row["MAE"] for row in scores}
    assert mae["greencast with the weather as forecast"] < 0.7 * mae["greencast"]
    assert all(name.endswith("_previous_day2") for name in server.requests[-1].query["hourly"].split(","))
