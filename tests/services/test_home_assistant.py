import errno
import json
import os
from pathlib import Path
from time import sleep
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.services import state_files
from greencast.services.home_assistant import TOKEN_VARIABLE, HomeAssistant
from tests.services.conftest import load_summaries, read_all_files

NOW = pd.Timestamp.now("UTC").floor("10min")
HOUR = pd.Timedelta(hours=1)
TIMES = pd.date_range(end=NOW, periods=144 * 20, freq="10min")
CELSIUS = pd.Series(20 + 4 * np.sin(np.arange(len(TIMES)) * np.pi / 72), TIMES)
TEMPERATURE, HUMIDITY, SETPOINT = "sensor.tunnel_temperature", "sensor.tunnel_humidity", "input_number.heating"
METADATA = {
    TEMPERATURE: ("°F", "temperature"),
    HUMIDITY: ("%", "humidity"),
    SETPOINT: ("°F", None),
    "sensor.freezer_cpu_temperature": ("°C", "temperature"),
}


class MockHomeAssistant:
    """Records only changes, purges them after ten days, and counts every 401 as a failed login."""

    def __init__(self):
        series = [(CELSIUS * 1.8 + 32).round(1), (90 - CELSIUS).round(), CELSIUS[:1] * 3, CELSIUS[:1]]
        self.values = dict(zip(METADATA, series, strict=True))
        self.values[TEMPERATURE].iloc[-900] = np.nan
        self.roles = {"s3cret": "administrator", "us3r": "user"}
        self.failed_login_count = 0

    def handle_request(self, request):
        role = self.roles.get(request.headers["Authorization"].removeprefix("Bearer "))
        if not role or (request.body and role != "administrator"):
            self.failed_login_count += 1
            return 401
        if request.path == "/api/config":
            return {"time_zone": "America/Santiago", "latitude": -33.4, "longitude": -70.6}
        if request.path == "/api/states":
            return [self.build_state(entity) for entity in METADATA]
        if request.path.startswith("/api/history/period/"):
            start = pd.Timestamp(unquote(request.path.rpartition("/")[2]))
            end = pd.Timestamp(request.query.get("end_time", start + 24 * HOUR))
            histories = {entity: self.build_rows(entity, start, end) for entity in METADATA}
            entities = request.query["filter_entity_id"].split(",")[::-1]
            return [[rows[0] | {"entity_id": name}, *rows[1:]] for name in entities if (rows := histories[name])]
        if request.path == "/api/services/recorder/get_statistics":
            assert "return_response" in request.query
            entities = [entity for entity in json.loads(request.body)["statistic_ids"] if entity.startswith("sensor.")]
            means = {entity: self.values[entity].resample("h").mean().dropna().items() for entity in entities}
            rows = {name: [{"start": time.isoformat(), "mean": mean} for time, mean in means[name]] for name in means}
            return {"service_response": {"statistics": rows}}
        return {}

    def build_rows(self, entity, start=None, end=None):
        states = self.values[entity].map(lambda value: "unavailable" if np.isnan(value) else str(value))
        changes = states[states != states.shift()][start:end]
        return [{"state": state, "last_changed": time.isoformat()} for time, state in changes.items()]

    def build_state(self, entity):
        attributes = dict(zip(["unit_of_measurement", "device_class"], METADATA[entity], strict=True))
        row = self.build_rows(entity)[-1]
        return row | {"entity_id": entity, "last_reported": row["last_changed"], "attributes": attributes}


@pytest.fixture
def instance():
    return MockHomeAssistant()


@pytest.fixture
def server(start_server, instance, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "s3cret")
    return start_server(instance.handle_request)


@pytest.fixture
def run_site(server, start_server, tmp_path, monkeypatch):
    """`run_site()` runs a site of Home Assistant's entities, and returns its result, JSON, page and new messages."""
    monkeypatch.chdir(tmp_path)
    ntfy = start_server()

    def run_at(now=NOW, names=("tunnel",), publish=False):
        entities = f'{{ temperature = "{TEMPERATURE}", humidity = "{HUMIDITY}", heating_setpoint = "{SETPOINT}" }}'
        lines = [f'notify = "{ntfy.url}/topic"', "[home_assistant]", f'url = "{server.url}"']
        lines += [f"publish = {json.dumps(publish)}"]
        lines += [f'[[house]]\nname = "{name}"\nentities = {entities}' for name in names]
        Path("site.toml").write_text("\n".join(lines))
        ntfy.requests.clear()
        result = greencast.run("site.toml", now=now)
        summary = load_summaries()[names[0]]
        return SimpleNamespace(
            undelivered=result.undelivered,
            summary=summary,
            alert_kinds=[alert["kind"] for alert in summary.get("alerts", [])],
            page=Path(f"outlook/{names[0]}/report.html").read_text(),
            messages="\n".join(request.body for request in ntfy.requests),
        )

    return run_at


def test_history_and_statistics_are_joined_in_server_timezone(server):
    frame, notes = HomeAssistant(server.url).fetch_readings({"temperature": "sensor.tunnel_temperature"}, NOW)
    assert not notes and str(frame.index.tz) == "America/Santiago" and frame.index[-1] == NOW
    hourly, expected = (
        series.tz_convert("UTC").resample("h").mean()[:-1] for series in (frame["temperature (°F)"], CELSIUS * 1.8 + 32)
    )
    assert (hourly - expected).abs().quantile(0.99) < 0.1 and hourly.count() >= len(expected) - 2


def test_init_run_and_publish(server, command):
    assert "Found: tunnel." in command(f"init {server.url}")
    Path("site.toml").write_text(Path("site.toml").read_text().replace("# publish", "publish"))
    command("run site.toml")
    posted = {request.path: json.loads(request.body) for request in server.requests if "/api/states/" in request.path}
    low = posted["/api/states/sensor.greencast_tunnel_tonight_low"]
    assert low["attributes"]["unit_of_measurement"] == "°F" and 58 < float(low["state"]) < 77
    assert posted["/api/states/sensor.greencast_tunnel_alert"]["state"] == "none"
    assert not any(b"s3cret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_five_hours_at_saturation_raise_mould_alert(instance, run_site):
    instance.values[HUMIDITY][NOW - 5 * HOUR :] = 100
    run = run_site()
    assert run.summary["now"]["humidity"] == 100 and "humid" in run.alert_kinds and "sensor" not in run.alert_kinds
    assert "mould" in run.messages.lower() and "mould" in run.page.lower() and "silent" not in run.messages + run.page


def test_steady_temperature_is_current_if_next_report_follows_start_of_run(instance, run_site):
    values = instance.values[TEMPERATURE]
    values.clip(lower=68, inplace=True)  # The heating holds 20 °C for 12 hours a day, which end at NOW.
    values[NOW + pd.Timedelta(seconds=2)] = 70.3
    run = run_site()
    assert pd.Timestamp(run.summary["data_end"]) == NOW and not run.alert_kinds and not run.messages
    assert run.summary["now"]["temperature"] == 20


def test_unchanged_setpoint_holds_after_its_history_is_purged(server, run_site):
    frame, _ = HomeAssistant(server.url).fetch_readings({"temperature": TEMPERATURE, "heating_setpoint": SETPOINT}, NOW)
    assert (frame["heating_setpoint (°F)"][TIMES[0] :] == 60).all()
    assert "heating_setpoint" in run_site().summary["columns"]


def test_unavailable_state_ends_readings(instance, run_site):
    instance.values[TEMPERATURE][NOW - 6 * HOUR :] = np.nan
    run = run_site()
    assert pd.Timestamp(run.summary["data_end"]) < NOW - 6 * HOUR
    assert "6 hours" in run.messages and "6 hours" in run.page


def test_sensor_that_stops_reporting_is_not_shown_as_healthy(instance, run_site):
    for entity in [TEMPERATURE, HUMIDITY]:
        instance.values[entity] = instance.values[entity][: NOW - 14 * HOUR]
    run = run_site()
    assert set(run.alert_kinds) & {"sensor", "stale"} and run.messages
    instance.values[TEMPERATURE] = instance.values[TEMPERATURE][:144]
    run = run_site(NOW + HOUR)
    assert "only one value" in run.summary["failed"]["message"] and "only one value" in run.page


def test_user_token_causes_one_failed_login_ever(instance, run_site, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "us3r")
    for hours in [-24 * 5, -1, 0]:
        run = run_site(NOW + hours * HOUR, ["east", "west"], publish=True)
        assert "failed" not in run.summary and "administrator" in run.undelivered[0]
        assert "Only its last 10 days are used" in run.page
    assert instance.failed_login_count == 1 and "us3r" not in read_all_files()
    monkeypatch.setenv(TOKEN_VARIABLE, "s3cret")
    run = run_site(publish=True)
    assert not run.undelivered and "administrator" not in run.page


def test_role_is_not_probed_if_refusal_cannot_be_recorded(instance, run_site, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv(TOKEN_VARIABLE, "us3r")
    monkeypatch.setattr(state_files, "write_atomically", raise_disk_full)
    assert len(run_site().summary["hours"]) == 24 and instance.failed_login_count == 0


def test_revoked_token_is_reported_and_sent_four_times(instance, run_site, monkeypatch):
    del instance.roles["s3cret"]
    counts = []
    for hours in [0, 1, 2, 24, 26, 100, 200, 10_000]:
        run = run_site(NOW + hours * HOUR, ["east", "west"], publish=True)
        assert "refused the token" in run.summary["failed"]["message"] and "refused the token" in run.page
        assert hours or "refused the token" in run.messages
        counts.append(instance.failed_login_count)
    assert counts == [1, 2, 2, 2, 3, 3, 4, 4]
    instance.roles["n3w"] = "administrator"
    monkeypatch.setenv(TOKEN_VARIABLE, "n3w")
    assert "failed" not in run_site().summary


def test_wrong_token_is_not_taken_for_user_token_when_publishing(server, instance, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "wrong")
    with pytest.raises(greencast.InputError, match="refused the token"):
        HomeAssistant(server.url).publish_states("east", "East", None)
    assert instance.failed_login_count == 1


def test_failing_server_is_not_called_for_every_house(server, run_site):
    server.fault = 500
    assert "HTTP 500" in run_site(names=list("abcdef")).messages and len(server.attempts) == 2


def test_token_is_neither_printed_nor_sent_to_redirect_target(server, start_server, command, monkeypatch):
    redirect_target = start_server()
    server.fault = redirect_target.url
    assert "redirects" in command(f"init {server.url}", 2) and not redirect_target.requests
    server.fault = None
    for token, message in [("wrong", "refused the token"), ("two\nlines", "could not be reached")]:
        monkeypatch.setenv(TOKEN_VARIABLE, token)
        assert message in (output := command(f"init {server.url}", 2)) and token[-5:] not in output


@pytest.mark.skipif("GREENCAST_HA_URL" not in os.environ, reason="opt-in: set GREENCAST_HA_URL and GREENCAST_HA_TOKEN")
def test_client_against_real_home_assistant():
    """It writes one sensor's states, so use a scratch installation, on loopback."""
    client = HomeAssistant(os.environ["GREENCAST_HA_URL"])
    entity = "sensor.greencast_test_temperature"
    attributes = {"unit_of_measurement": "°C", "device_class": "temperature", "state_class": "measurement"}
    for state in ["20.5", "unavailable", "22.5"]:
        client._call_api("POST", f"states/{entity}", json={"state": state, "attributes": attributes})
        sleep(3)
    sleep(6)  # The recorder commits every five seconds.
    frame, notes = client.fetch_readings({"temperature": entity}, pd.Timestamp.now("UTC"))
    assert not notes and frame["temperature (°C)"].iloc[-1] == 22.5 and frame["temperature (°C)"].count() > 1
    client.publish_states("test", "Test", None)
    assert client._call_api("GET", "states/sensor.greencast_test_alert")["state"] == "failed"
