import socket
import traceback
from types import SimpleNamespace

import pandas as pd
import pytest

from greencast.services import http
from tests.services.conftest import MockResponse

SERVER_DATE = "Mon, 20 May 2024 12:00:00 GMT"


@pytest.fixture
def delays(monkeypatch):
    """The delays between attempts, which are recorded and not waited for."""
    delays = []
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=delays.append, time=http.time.time))
    return delays


def get_error(url, **options):
    with pytest.raises(http.ServiceError) as raised:
        http.send_request("The service", "POST", url, **options)
    return raised.value


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("value", "seconds"), [("7", 7), ("1.5", 1.5), ("Mon, 20 May 2024 12:00:20 GMT", 20), ("1 Jan 2020 0:00 GMT", 0)]
)
def test_short_retry_after_is_waited_for(start_server, delays, status, value, seconds):
    response = MockResponse(status, "", {"Retry-After": value, "Date": SERVER_DATE})
    server = start_server(lambda request: response if len(server.attempts) == 1 else "accepted")
    assert http.fetch_json("The service", "POST", server.url) == "accepted" and delays == [seconds]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("600", "10min"), ("Mon, 20 May 2024 14:00:00 GMT", "2h"), ("9" * 400, "24h"), ("soon", None), ("-5", None)],
)
def test_long_or_invalid_retry_after_is_not_waited_for(start_server, delays, value, expected):
    server = start_server(lambda request: MockResponse(429, "", {"Retry-After": value, "Date": SERVER_DATE}))
    error = get_error(server.url)
    assert error.retry_after == (expected and pd.Timedelta(expected)) and not error.is_permanent
    assert len(server.attempts) == 1 and not delays


def test_total_delay_is_limited(start_server, delays):
    server = start_server(lambda request: MockResponse(429, "", {"Retry-After": "20"}))
    assert get_error(server.url).retry_after == pd.Timedelta(seconds=20) and delays == [20]


@pytest.mark.parametrize(
    ("status", "attempt_count", "is_permanent"),
    [(400, 1, True), (413, 1, True), (401, 1, False), (404, 1, False), (500, 1, False), (503, 3, False)],
)
def test_status_decides_retries_and_permanence(start_server, status, attempt_count, is_permanent):
    server = start_server(lambda request: status)
    error = get_error(server.url)
    assert (error.status, len(server.attempts), error.is_permanent) == (status, attempt_count, is_permanent)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('{"code":40010,"http":400,"error":"topic name is disallowed"}', "topic name is disallowed"),
        ('{"error":true,"reason":"Daily API request limit exceeded."}', "Daily API request limit exceeded"),
        ('{"message":"Unknown Webhook","code":10015}', "Unknown Webhook"),
        ('{"error":{"message":"No such channel"}}', "No such channel"),
        ("channel_is_archived\n", "channel_is_archived"),
        ("a\x1b[2J\r\nb", "a [2J b"),
        ("x" * 10_000, "x" * 200),
        ("Rejected user:pa55 and Basic dXNlcjpwYTU1", "Rejected [hidden] and Basic [hidden]"),
        ("<html>Bad request</html>", None),
        ("400: Bad Request", None),
        ("[1]", None),
    ],
)
def test_error_keeps_stated_reason(start_server, body, reason):
    server = start_server(lambda request: MockResponse(400, body))
    suffix = f', saying "{reason}".' if reason else "."
    error = get_error(server.url.replace("//", "//user:pa55@"))
    assert error.message == f"The service reported an error (HTTP 400){suffix}"


def test_redirect_is_rejected_without_reading_its_body(start_server):
    target = start_server()
    server = start_server(lambda request: MockResponse(302, "", {"Location": target.url, "Content-Length": "99"}))
    assert "redirects elsewhere" in get_error(server.url).message and not target.attempts


def test_transport_errors_are_named_without_url(start_server, monkeypatch):
    server = start_server(lambda request: MockResponse(200, "{", {"Content-Length": "99"}))
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = [
            (server.url, 5, "cut off its reply"),
            (f"http://127.0.0.1:{closed.getsockname()[1]}", 5, "could not be reached"),
            (f"http://127.0.0.1:{silent.getsockname()[1]}", 0.2, "did not answer in time"),
        ]
        for url, timeout, expected in cases:
            monkeypatch.setattr(http, "TIMEOUT_SECONDS", timeout)
            error = get_error(url + "/s3" + "cret")
            assert expected in error.message and "s3cret" not in "".join(traceback.format_exception(error))
