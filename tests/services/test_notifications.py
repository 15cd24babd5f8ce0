import json
import re
import threading
from pathlib import Path

import pandas as pd
import pytest

import greencast
from greencast.services import http
from greencast.services.notifications import Channel, Event, group_events, send_message
from tests.services.conftest import MockResponse, load_summaries, read_all_files


def handle_ntfy_request(request):
    if re.fullmatch(r"/[-_A-Za-z0-9]{1,64}", request.path):
        return {"event": "message"}
    return MockResponse(404, '{"code":40401,"http":404,"error":"page not found"}')


@pytest.fixture
def run_cold_site(make_readings, tmp_path, monkeypatch):
    """`run_cold_site(address)` runs a site whose one house is cold now, and returns the delivery errors."""
    monkeypatch.chdir(tmp_path)
    make_readings(mean=6).to_csv("east.csv")

    def run_site(address):
        Path("site.toml").write_text(f'files = "east.csv"\nnotify = "{address}"')
        return greencast.run("site.toml").undelivered

    return run_site


def test_house_name_cannot_inject_header_or_chat_mention(start_server):
    server = start_server()
    now = pd.Timestamp("2024-05-20 12:00", tz="UTC")
    events = [Event("A\r\nX-Email: a@b <!channel>", "cold", "now", "Cold.")]
    for is_ntfy in (True, False):
        send_message(Channel(server.url, is_ntfy), "1", now.isoformat(), events, now)
    ntfy, webhook = server.requests
    assert ntfy.headers["Title"] == "A X-Email: a@b <!channel>: Cold" and "X-Email" not in ntfy.headers
    assert json.loads(webhook.body)["text"] == "A X-Email: a@b &lt;!channel&gt;: Cold."


@pytest.mark.parametrize(
    ("address", "url", "is_ntfy"),
    [
        ("https://ntfy.sh/frost/", "https://ntfy.sh/frost", True),
        ("https://NTFY.sh/Hook-Farm//?email=a", "https://NTFY.sh/Hook-Farm?email=a", True),
        ("https://ntfy.hookfarm.example/frost", None, True),
        ("http://ntfy:8080/webhook", None, True),
        ("https://push.example/frost/", "https://push.example/frost", True),
        ("ntfy+https://example.org/push/hook/", "https://example.org/push/hook", True),
        ("json+https://ntfy.sh/frost/", "https://ntfy.sh/frost/", False),
        ("https://example.org/webhook/", None, False),
        ("https://example.org/ntfy-hook", None, False),
        ("https://webhook.site/0a1b", None, False),
        ("https://hooks.slack.com/services/T1/B2/c3", None, False),
        ("https://discord.com/api/webhooks/1/a", "https://discord.com/api/webhooks/1/a?wait=true", False),
        ("https://ptb.discord.com/a/b?thread_id=2", "https://ptb.discord.com/a/b?thread_id=2&wait=true", False),
        ("https://discordapp.com/api/webhooks/1/a?wait=true", None, False),
        ("https://notdiscord.com/api/webhooks/1/a", None, False),
    ],
)
def test_address_is_classified_and_normalized(address, url, is_ntfy):
    assert Channel.from_address(address) == (url or address, is_ntfy)


def test_topic_with_trailing_slash_is_delivered(start_server, run_cold_site):
    server = start_server(handle_ntfy_request)
    assert not run_cold_site(f"{server.url}/frost/")
    assert server.requests[0].body.startswith("east: Cold") and server.requests[0].headers["Priority"] == "5"
    assert load_summaries()["east"]["alerts"][0]["kind"] == "cold" and "Cold" in Path("outlook/index.html").read_text()


@pytest.mark.parametrize(("host", "is_json"), [("ntfy.example", False), ("farm.example", True)])
def test_hook_in_topic_gives_json_only_on_other_hosts(start_server, run_cold_site, monkeypatch, host, is_json):
    proxy = start_server()
    monkeypatch.setenv("http_proxy", proxy.url)
    assert not run_cold_site(f"http://{host}/hook-farm")
    (request,) = proxy.requests
    assert request.headers["Host"] == host and request.path == "/hook-farm"
    assert (json.loads(request.body)["message"] if is_json else request.body).startswith("east: Cold")


@pytest.mark.parametrize("headers", [{"Retry-After": "0.05"}, {}])
def test_rate_limited_message_is_delivered_in_same_run(start_server, run_cold_site, headers):
    server = start_server(lambda request: {} if len(server.attempts) > 1 else MockResponse(429, "", headers))
    assert not run_cold_site(f"{server.url}/frost")
    assert len(server.attempts) == 2 and server.requests[0].body.startswith("east: Cold")


def test_hung_request_is_retried_with_same_idempotency_key(start_server, run_cold_site, monkeypatch):
    retried = threading.Event()

    def hang_until_retry(request):
        if len(server.attempts) == 1:
            retried.wait(30)
            return 504
        retried.set()
        return {}

    server = start_server(hang_until_retry)
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 1.5)
    assert not run_cold_site(f"{server.url}/frost")
    first, second = server.attempts
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"] and server.requests == [second]


def test_delivery_error_has_stated_reason_without_secrets(start_server, run_cold_site, monkeypatch):
    monkeypatch.setenv("GREENCAST_NOTIFY_TOKEN", "tk_s3cret")
    reason = "limit reached: daily quota of topic-s3cret for tk_s3cret, key=k%2Fs3cret"
    server = start_server(lambda request: MockResponse(429, json.dumps({"error": reason}), {"Retry-After": "3600"}))
    (error,) = run_cold_site(f"{server.url}/topic-s3cret?auth=k%2Fs3cret")
    assert "limit reached: daily quota of [hidden] for [hidden]" in error and len(server.attempts) == 1
    assert "s3cret" not in error + read_all_files()


def test_surrogate_in_house_name_is_replaced():
    assert group_events([Event("kas\udce9", "cold", "now", "Cold.")]) == [[Event("kas?", "cold", "now", "Cold.")]]
