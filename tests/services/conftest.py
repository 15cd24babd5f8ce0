"""Loopback mock servers for Open-Meteo, Home Assistant and ntfy, with fault injection."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from greencast.services import http, notifications


class MockResponse(NamedTuple):
    status: int
    body: str = ""
    headers: dict | None = None


@pytest.fixture
def start_server(monkeypatch):
    """`start_server(handler)` returns a mock. Its `fault` may be a status, "truncated", "slow", "endless" or a URL.

    `handler` returns a status, a MockResponse or a JSON body. `attempts` has every request, `requests` those
    that were accepted.
    """
    servers = []
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 5.0)
    monkeypatch.setattr(http, "BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr(notifications, "NTFY_REFILL_SECONDS", 0.01)

    def start_mock(handler=lambda request: {}):
        state = SimpleNamespace(requests=[], attempts=[], fault=None)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                parts = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                query = {name: values[0] for name, values in parse_qs(parts.query, keep_blank_values=True).items()}
                request = SimpleNamespace(path=parts.path, query=query, headers=self.headers, body=body.decode())
                state.attempts.append(request)
                fault = state.fault
                if isinstance(fault, int):
                    response = MockResponse(fault, json.dumps({"error": True, "reason": self.path}))
                elif isinstance(response := handler(request), int):
                    response = MockResponse(response)
                elif not isinstance(response, MockResponse):
                    response = MockResponse(200, json.dumps(response))
                content = response.body.encode()
                if fault == "truncated":
                    content = content[: len(content) // 2] + b"Unexpected error"
                state.requests += [request] if response.status == 200 else []
                try:
                    self.send_response_only(307 if str(fault).startswith("http") else response.status)
                    for name, value in ({"Location": str(fault)} | (response.headers or {})).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)
                    for _ in range(100 if fault in ("slow", "endless") else 0):
                        self.wfile.write(b" " * (1 if fault == "slow" else 10**5))
                        time.sleep(0.03 * (fault == "slow"))
                except OSError:
                    pass

            do_POST = do_GET

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        return state

    yield start_mock
    for server in servers:
        server.shutdown()
        server.server_close()


def load_summaries(directory="outlook"):
    """Return each house's outlook.json, by the house's name."""
    loaded = [json.loads(path.read_text()) for path in Path(directory).glob("*/outlook.json")]
    return {summary["house"]: summary for summary in loaded}


def read_all_files(directory="outlook"):
    """Return the content of every file under `directory`, hidden ones included, as one string."""
    return "".join(path.read_text(errors="replace") for path in Path(directory).rglob("*") if path.is_file())


@pytest.fixture
def start_weather_server(start_server, monkeypatch):
    """`start_weather_server(weather)` serves a table in UTC whose hours are labelled by their start."""

    def start_mock(weather, timezone="Europe/Amsterdam"):
        def handle_request(request):
            query = request.query
            assert request.path == "/v1/forecast" and query["timeformat"] == "unixtime"
            assert not ("start_date" in query and "past_days" in query)
            columns = {
                "temperature_2m": weather["outside_temperature"],
                "relative_humidity_2m": weather["outside_humidity"],
                "shortwave_radiation": weather["radiation"].shift(),
                "wind_speed_10m": weather["wind_speed"] * (1 if query.get("wind_speed_unit") == "ms" else 3.6),
            }
            hourly = {
                name: columns[name.partition("_previous")[0]].replace(np.nan, None).tolist()
                for name in query["hourly"].split(",")
            }
            seconds = (weather.index - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)
            return {
                "latitude": round(float(query["latitude"]), 2),
                "longitude": round(float(query["longitude"]), 2),
                "timezone": timezone if query["timezone"] == "auto" else "GMT",
                "hourly": {"time": seconds.tolist(), **hourly},
            }

        server = start_server(handle_request)
        monkeypatch.setenv("GREENCAST_WEATHER_URL", f"{server.url}/v1/forecast")
        return server

    return start_mock
