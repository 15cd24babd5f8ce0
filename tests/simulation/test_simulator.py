import pandas as pd
import pytest

from greencast.errors import InputError
from greencast.simulation.sample import Setpoints, simulate, write_sample


def test_simulate_is_deterministic_per_seed():
    pd.testing.assert_frame_equal(simulate(12, seed=1), simulate(12, seed=1))
    assert not simulate(3, seed=1).equals(simulate(3, seed=2))


def test_night_temperature_tracks_setpoint_if_heated_and_outside_if_unheated():
    heated = simulate(10, faults=False).between_time("01:00", "04:00")
    unheated = simulate(10, setpoints=Setpoints(heating_power=0), faults=False).between_time("01:00", "04:00")
    assert abs(heated["temperature"].median() - 17) < 1
    assert abs((unheated["temperature"] - unheated["outside_temperature"]).median()) < 3


def test_radiation_raises_temperature_and_vent_opening():
    table = simulate(10, start="2024-06-01", faults=False)
    assert table.corr()["radiation"][["temperature", "vent_lee"]].min() > 0.6
    assert table["humidity"].between(20, 100).all()


@pytest.mark.parametrize("days", [0, 3651])
def test_write_sample_rejects_days_out_of_range(tmp_path, days):
    with pytest.raises(InputError, match=f"^days should be from 1 to 3650; got {days}") as raised:
        write_sample(tmp_path / "sample.csv", days)
    assert raised.value.message.startswith("--days should be")
