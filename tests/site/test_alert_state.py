import json
import subprocess
import sys
from email.header import decode_header
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def ntfy(start_server, command):
    """A mock server whose `forecast(table)` runs the command with --notify and returns the new message bodies."""
    server = start_server()

    def forecast(table, status=0, options="", path="/topic-s3cret"):
        request_count = len(server.requests)
        Path("house.csv").write_text("" if table is None else table.to_csv())
        assert "s3cret" not in command(f"forecast house.csv --out out --notify {server.url}{path} {options}", status)
        return [request.body for request in server.requests[request_count:]]

    server.forecast = forecast
    return server


def test_risk_notifies_once_on_raise_escalation_and_clear(ntfy, make_readings):
    assert not ntfy.forecast(make_readings())
    cold_table = make_readings(mean=14)
    (raised,) = ntfy.forecast(cold_table)
    assert "house: Cold below 12 °C is likely" in raised and not ntfy.forecast(cold_table)
    headers = ntfy.requests[0].headers
    assert headers["Priority"] == "4" and "°C" in decode_header(headers["Title"])[0][0].decode()
    (escalated,) = ntfy.forecast(make_readings(mean=10))
    assert "Cold below 12 °C now" in escalated and not ntfy.forecast(make_readings(mean=10))
    (cleared,) = ntfy.forecast(make_readings())
    assert "Cold is no longer expected" in cleared and not ntfy.forecast(make_readings())
    assert not any(b"s3cret" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())


def test_silent_sensor_notifies_and_clears_no_risk(ntfy, make_readings):
    ntfy.forecast(make_readings(mean=14))
    table = make_readings()
    table.iloc[-12:, 0] = np.nan
    (message,) = ntfy.forecast(table)
    assert "silent for 6 hours" in message and "no longer" not in message


def test_failure_and_recovery_notify_once_each(ntfy, make_readings):
    (failed,) = ntfy.forecast(None, 2)
    assert "The forecast failed" in failed and not ntfy.forecast(None, 2)
    assert ntfy.forecast(make_readings()) == ["house: The failure is over."]


@pytest.mark.parametrize("fault", [429, 500, "http://127.0.0.1:9/elsewhere"])
def test_undelivered_message_is_retried(ntfy, make_readings, fault):
    ntfy.fault = fault
    ntfy.forecast(make_readings(mean=14), 4)
    ntfy.fault = None
    assert len(ntfy.forecast(make_readings(mean=14))) == 1 and not ntfy.forecast(make_readings(mean=14))


def test_webhook_receives_json_and_fail_on_sets_exit_status(ntfy, make_readings):
    (body,) = ntfy.forecast(make_readings(mean=14), 3, "--fail-on likely", "/api/webhook/s3cret")
    assert {(alert["kind"], alert["level"]) for alert in json.loads(body)["alerts"]} <= {
        ("cold", "likely"),
        ("cold", "possible"),
    }
    assert json.loads(body)["alerts"][0]["level"] == "likely"
    ntfy.forecast(make_readings(mean=14), 0, "--fail-on now")


def test_concurrent_runs_after_kill_send_each_alert_once(ntfy, make_readings):
    make_readings(mean=14).to_csv("house.csv")
    arguments = ["forecast", "house.csv", "--out", "out", "--notify", f"{ntfy.url}/topic"]
    script = "import os; from greencast import cli; from greencast.site import message_queue; "
    script += "message_queue.deliver_messages = lambda *_: os.kill(os.getpid(), 9); cli.main()"
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == -9 and not ntfy.requests
    processes = [
        subprocess.Popen([sys.executable, "-m", "greencast", *arguments], stdout=subprocess.DEVNULL) for _ in range(3)
    ]
    assert [process.wait() for process in processes] == [0, 0, 0] and len(ntfy.requests) == 1
