import textwrap

import numpy as np
import pandas as pd
import pytest

from greencast.psychrometrics import compute_dew_point


@pytest.fixture
def write_export(tmp_path):
    def write_text(text, name="export.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(textwrap.dedent(text).lstrip("\n").encode(encoding))
        return path

    return write_text


@pytest.fixture(scope="session")
def readings():
    """Four days of invented half-hourly readings, whose columns follow each other as real ones do."""
    times = pd.date_range("2025-05-13", periods=192, freq="30min", name="time")
    wave = np.sin((np.arange(192) - 16) * np.pi / 24)
    noise = np.random.default_rng(0).normal(0, 0.15, (6, 192))
    table = pd.DataFrame(index=times)
    table["temperature"] = 20 + 5 * wave + noise[0]
    table["humidity"] = 72 - 12 * wave + 5 * noise[1]
    table["warmer"] = 22 + 5 * wave + noise[2]
    table["outside"] = 11 + 4 * np.roll(wave, -2) + noise[3]
    table["outside_humidity"] = 80 - 14 * np.roll(wave, -2) + 5 * noise[4]
    table["dew_point"] = compute_dew_point(table["temperature"], table["humidity"])
    table["outside_dew_point"] = compute_dew_point(table["outside"], table["outside_humidity"])
    table["radiation"] = (700 * wave).clip(0)
    table["net_flux"] = table["radiation"] / 2 - 40
    table["illuminance"] = 110 * table["radiation"]
    table["wind"] = 20 + 20 * noise[5]
    return table.assign(empty=np.nan, dead=-127.0).round(1)
