"""Format 1's names for several sensors of one kind. The expected names are those that version 0.1's reader gives."""

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.io.validation import to_table
from greencast.models.pretrained.format_1.history import SensorHistory

HEADERS = {
    "pipe": "Heating pipe upper (°F)",
    "pipe_2": "PipeGrow",
    "pipe_3": "PipeLow",
    "co2": "CO2air",
    "co2_2": "CO2 bench (ppm)",
    "lamps": "AssimLight",
    "lamps_2": "Lamp row B",
    "radiation": "Radiation inside",
    "radiation_2": "Radiation outside",
    "light": "Light bench (lux)",
    "light_2": "PAR top",
    "vent_2": "Vent 2",
    "vent_2_2": "VentLee",
    "vent_3": "Ventwind",
    "screen": "BlackScr",
    "screen_2": "EnScr",
    "screen_3": "Screen",
}


def test_sensor_history_has_every_sensor_under_its_format_1_name():
    times = pd.date_range("2025-05-13", periods=48, freq="h")
    wave = np.sin((np.arange(48) - 6) * np.pi / 12)
    values = {name: (60 + index) * wave.clip(0) for index, name in enumerate(HEADERS)}
    values |= {name: values[name] + (400 if "co2" in name else 90) for name in values if name[:3] in ("co2", "pip")}
    export = pd.DataFrame({"Tair (°F)": 68 + 9 * wave} | {HEADERS[name]: values[name] for name in HEADERS}, times)
    table = to_table(greencast.read(export))
    history = SensorHistory.from_table(table, pd.date_range(times[0], periods=48 + 72, freq="h"), list(HEADERS), None)
    for name, actual in zip(HEADERS, history.mean.T, strict=True):
        expected = (values[name] - 32) / 1.8 if name.startswith("pipe") else values[name]
        assert actual == pytest.approx(expected, abs=1e-4), name
