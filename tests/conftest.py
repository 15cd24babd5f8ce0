import os
import shlex
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import greencast
from greencast.cli import main

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A test that looks up any other host fails before a packet is sent."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost", "::1", None), f"A test tried to resolve {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def raw():
    """A directory with all the published files."""
    from greencast.datasets.download import SOURCES

    for directory in filter(None, [ROOT / "data/raw", os.environ.get("GREENCAST_DATA")]):
        if all((Path(directory) / name).exists() for name in SOURCES):
            return Path(directory)
    pytest.skip("the published data is not here")


@pytest.fixture(scope="session")
def loggers():
    directory = ROOT.parent / "shared/loggers"
    return directory if directory.is_dir() else pytest.skip("the real logger exports are not here")


@pytest.fixture(scope="session")
def house():
    """Sixty simulated days, cleaned."""
    return greencast.read(greencast.simulate(days=60, seed=3))


@pytest.fixture(scope="session")
def backtested(house):
    """A default forecaster fitted on all but the last 14 days, and its backtest with probabilities."""
    forecaster = greencast.Forecaster()
    return forecaster, forecaster.backtest(house, 14, thresholds=greencast.thresholds(heat=24, cold=16.7))


@pytest.fixture(scope="session")
def fitted(backtested):
    return backtested[0]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty directory; returns what it printed, on both streams."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        returned, printed = main(shlex.split(line)), capsys.readouterr()
        assert returned == status, printed
        return printed.out + printed.err

    return run_command


@pytest.fixture(scope="session")
def make_readings():
    """Return a factory of half-hourly readings with a daily swing that end now, or some hours ago."""

    def make_readings(mean=20.0, swing=4.0, humidity=70.0, days=10, ago=0, seed=0):
        end = pd.Timestamp.now().floor("30min") - pd.Timedelta(hours=ago)
        times = pd.date_range(end=end, periods=48 * days, freq="30min", name="time")
        # The phase is relative to the last row, so that a test does not depend on the time of day.
        wave = np.cos(np.arange(1 - len(times), 1) * np.pi / 24 + 1.3)
        rng = np.random.default_rng(seed)
        columns = {"temperature (°C)": mean + swing * wave, "humidity (%)": humidity - swing * wave}
        return (pd.DataFrame(columns, times) + rng.normal(0, 0.2, (len(times), 2))).round(1)

    return make_readings
