"""The unit check on DataFrames that are already in standard form."""

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.io.validation import to_table, to_weather_table

TIMES = pd.date_range("2025-01-01", periods=24 * 60, freq="h", name="time")


def make_table(mean, column="temperature"):
    return pd.DataFrame({column: mean + 3 * np.sin(np.arange(len(TIMES)) * np.pi / 12)}, TIMES).round(2)


def test_hot_dataframe_is_rejected_until_read_confirms_celsius():
    with pytest.raises(greencast.InputError, match="unit='C'"):
        to_table(make_table(44))
    table = greencast.read(make_table(44), unit="C")
    assert table.attrs["max_celsius"] == {"temperature": 47}
    for derived in [table, table.iloc[100:200], table.resample("2h").mean(), to_table(table)]:
        pd.testing.assert_frame_equal(to_table(derived), derived)


def test_hot_slice_of_temperate_table_is_accepted():
    table = greencast.read(make_table(np.interp(np.arange(len(TIMES)), [1000, 1300], [15, 42])))
    assert to_table(table.iloc[-100:])["temperature"].mean() > 40


def test_confirmed_table_with_trailing_gap_is_accepted():
    table = greencast.read(make_table(44), unit="C")
    table.iloc[-1] = np.nan
    assert to_table(table).index[-1] == TIMES[-2]


@pytest.mark.parametrize("mean", [5, 18, 44])  # At 5 °C, every value in °F is within the physical bounds.
@pytest.mark.parametrize(("scale", "offset"), [(1.8, 32), (1, 273.15)])
def test_table_converted_after_read_is_rejected(mean, scale, offset):
    converted = greencast.read(make_table(mean), unit="C") * scale + offset
    assert "max_celsius" in converted.attrs
    with pytest.raises(greencast.InputError, match="unit='F'"):
        to_table(converted)


def test_hot_weather_is_rejected_until_read_weather_confirms_celsius():
    weather = make_table(40, "outside_temperature")
    with pytest.raises(greencast.InputError, match="unit='C'"):
        to_weather_table(weather)
    confirmed = to_weather_table(greencast.read_weather(weather, unit="C"))
    assert to_weather_table(confirmed)["outside_temperature"].mean() == pytest.approx(40)
