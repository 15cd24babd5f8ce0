"""Golden tests: results on fixed synthetic readings, which guard `caching.RESULT_VERSIONS`.

After an intended change of results, raise the component's version and run these tests with GREENCAST_UPDATE_GOLDEN=1.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from greencast.caching import RESULT_VERSIONS


@pytest.fixture(scope="session")
def golden_table():
    """Forty days of 10-minute readings in closed form, so that a change of the simulator leaves them as they are."""
    times = pd.date_range("2024-03-01", periods=40 * 144, freq="10min", name="time")
    days, rng = np.arange(len(times)) / 144, np.random.default_rng(0)
    sun = np.maximum(-np.cos(2 * np.pi * days), 0) * (0.6 + 0.4 * np.sin(1.7 * days))
    outside = 8 + 6 * sun + 3 * np.sin(0.9 * days)
    heating = 17 + 2 * (times.hour.to_numpy() > 6) + np.floor(days / 9) % 2
    columns = {
        "temperature": heating + 7 * sun + 0.1 * outside + 0.4 * np.sin(23 * days),
        "humidity": 80 - 20 * sun + 4 * np.sin(2.3 * days) + np.sin(31 * days),
        "outside_temperature": outside,
        "outside_humidity": 80 - 25 * sun + 8 * np.cos(1.1 * days),
        "radiation": 700 * sun + 1,
        "wind_speed": 3 + 2 * np.sin(3.1 * days),
    }
    table = (pd.DataFrame(columns, times) + rng.normal(0, 0.1, (len(times), len(columns)))).round(2)
    return table.assign(heating_setpoint=heating, ventilation_setpoint=heating + 5)


@pytest.fixture
def assert_golden():
    """Compare an array with the stored one of that component and name."""

    def compare(component, name, actual, tolerance):
        path = Path(__file__).with_name(f"{component}.json")
        records = json.loads(path.read_text()) if path.exists() else {}
        version, actual = RESULT_VERSIONS[component], np.asarray(actual, float).ravel()
        if os.environ.get("GREENCAST_UPDATE_GOLDEN") and records.get(name, {"version": 0})["version"] < version:
            records[name] = {"version": version, "values": [float(f"{value:.7g}") for value in actual]}
            lines = [f"{json.dumps(key)}: {json.dumps(record)}" for key, record in records.items()]
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        assert records[name]["version"] == version, "Run the golden tests with GREENCAST_UPDATE_GOLDEN=1."
        message = f"Results changed. If that is intended, raise caching.RESULT_VERSIONS[{component!r}]."
        np.testing.assert_allclose(actual, records[name]["values"], rtol=1e-6, atol=tolerance, err_msg=message)

    return compare
