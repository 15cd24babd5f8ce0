import html
import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.site import fallback_archive
from tests.services.conftest import start_server

__all__ = ["start_server"]

TEMPERATURE, HUMIDITY = "temperature (°C)", "humidity (%)"


def make_weeks(mean=20.0, swing=4.0, seed=0):
    """Return simulated half-hourly readings from 10 March to 20 April 2022 that are lowest at 03:00."""
    times = pd.date_range("2022-03-10", "2022-04-20", freq="30min", name="time")
    wave = swing * np.cos((times.hour + times.minute / 60 - 15).to_numpy() * np.pi / 12)
    noise = np.random.default_rng(seed).normal(0, 0.15, (len(times), 2))
    return (pd.DataFrame({TEMPERATURE: mean + wave, HUMIDITY: 65 - wave}, times) + noise).round(1)


class MockSite:
    """A site file, its logger file and a webhook. Times are UTC, in 2022, and written as "03-31 15:00"."""

    def __init__(self, directory, server):
        self.directory = directory
        self.server = server
        self.output_directory = directory / "out"
        self.archive_path = self.output_directory / ".greencast/archive.sqlite"
        self.write_settings()

    def write_settings(self, extra=""):
        settings = f'files = "log.csv"\nout = "out"\ntimezone = "UTC"\nnotify = "json+{self.server.url}/alerts"\n'
        (self.directory / "site.toml").write_text(settings + extra)

    def run(self, table, end, now=None):
        """Log `table` up to `end`, run five minutes after `now` or `end`, and return the alerts that were sent."""
        table[: f"2022-{end}"].to_csv(self.directory / "log.csv")
        request_count = len(self.server.requests)
        time = pd.Timestamp(f"2022-{now or end}", tz="UTC") + pd.Timedelta(minutes=5)
        self.result = greencast.run(self.directory / "site.toml", time)
        bodies = [json.loads(request.body) for request in self.server.requests[request_count:]]
        return [SimpleNamespace(**alert) for body in bodies for alert in body["alerts"]]

    def replay(self, table, start, end, step="1h"):
        """Return the alerts sent by runs from `start` to `end`, each with its run's `time`."""
        times = [f"{time:%m-%d %H:%M}" for time in pd.date_range(f"2022-{start}", f"2022-{end}", freq=step)]
        return [SimpleNamespace(time=time, **vars(alert)) for time in times for alert in self.run(table, time)]

    def load_summary(self, slug="log"):
        return json.loads((self.output_directory / slug / "outlook.json").read_text())

    def load_page(self, path="log/report.html"):
        """Return the page's markup and its visible text."""
        markup = (self.output_directory / path).read_text()
        body = re.sub(r"(?s)<(style|script)>.*?</\1>", "", markup)
        return SimpleNamespace(markup=markup, text=html.unescape(re.sub(r"<[^>]+>", "", body)))


@pytest.fixture
def site(tmp_path, start_server, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setattr(fallback_archive, "SHARED_MEMORY", tmp_path / "shared memory")
    return MockSite(tmp_path, start_server())
