"""Columns whose header suggests a role that their unit or values rule out."""

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.io.house_detection import find_houses
from greencast.io.options import ReadOptions
from greencast.io.reader import open_layouts


@pytest.fixture(scope="module")
def decoys(readings):
    radiation = readings["radiation"]
    return readings.assign(
        direction=10 * readings["wind"],
        longwave=300 + 3 * readings["outside"],
        daily_sum=(radiation.groupby(readings.index.date).cumsum() * 0.18).round(1),  # J/cm²
        absolute_humidity=0.6 * readings["temperature"],
        soil_moisture=np.linspace(70, 50, len(readings)),
        screen=100.0 * (radiation == 0),
        pipe=55 - 0.02 * radiation,
    )


def build_export(table, sources):
    return pd.DataFrame({header: table[name] for header, name in sources.items()})


@pytest.mark.parametrize(
    ("header", "source"),
    [
        ("Wind", "direction"),
        ("Wind speed (Bft)", "wind"),
        ("Max wind speed", "wind"),
        ("Radiation (W/m2)", "longwave"),
        ("Radiation", "daily_sum"),
        ("Clear sky GHI (W/m2)", "radiation"),
        ("Solar (mA)", "radiation"),
        ("Humidity", "absolute_humidity"),
        ("Pot humidity", "soil_moisture"),
        ("Channel 2 (%)", "screen"),
        ("Greenhouse rail temp", "pipe"),
        ("Temp out", "pipe"),
        ("Vent position setpoint", "screen"),
        ("Greenhouse 24h avg temp", "warmer"),
    ],
)
def test_decoy_is_ignored(decoys, header, source):
    inspection = greencast.inspect(build_export(decoys, {"Temp": "temperature", header: source}))
    assert inspection.ignored == [header]


def test_low_humidity_must_fall_as_temperature_rises(decoys):
    export = build_export(decoys, {"Temp": "temperature", "Humidity": "absolute_humidity"})
    assert "No column was taken as the air's humidity, rather than 'Humidity'." in greencast.inspect(export).notes
    assert "humidity" in greencast.read(export.assign(Humidity=decoys["humidity"] / 4))


def test_hot_channel_remains_a_house(decoys):
    export = build_export(decoys, {"North temp": "temperature", "South temp": "pipe"})
    houses = find_houses(open_layouts(export, ReadOptions()), ReadOptions())
    assert [house.name for house in houses] == ["North", "South"]


def test_wind_without_unit_is_unused_beside_fahrenheit(readings):
    inspection = greencast.inspect(pd.DataFrame({"Temp (°F)": 1.8 * readings["temperature"] + 32, "Wind speed": 5.0}))
    assert list(inspection.table) == ["temperature"]
    assert "must say m/s or mph" in inspection.notes[-1]


@pytest.mark.parametrize("row_step", [1, -1])
def test_small_daily_radiation_sum_is_differenced(decoys, row_step):
    export = pd.DataFrame({"Temp": decoys["temperature"], "Radiation (J/cm²)": decoys["daily_sum"] / 10})
    actual = greencast.read(export[::row_step])["radiation"]
    assert actual[:-1].to_numpy() == pytest.approx(decoys["radiation"][1:].to_numpy() / 10, abs=0.1)


def test_radiation_per_hour_is_independent_of_sampling_interval(readings):
    export = pd.DataFrame({"Temp": readings["temperature"], "Radiation (MJ/m²/h)": 0.0036 * readings["radiation"]})
    assert greencast.read(export)["radiation"].to_numpy() == pytest.approx(readings["radiation"].to_numpy())


def test_date_hour_and_minute_columns_are_combined(readings, write_export):
    rows = (f"{time:%d.%m.%Y;%-H;%-M};{value}" for time, value in readings["temperature"].items())
    table = greencast.read(write_export("\n".join(["Datum;Stunde;Minute;Temperatur", *rows, ""])))
    assert list(table.index) == list(readings.index)


def test_markup_lines_between_rows_are_skipped(readings, write_export):
    rows = (f"{time},{value},\n<br>" for time, value in readings["temperature"].items())
    table = greencast.read(write_export("\n".join(["Time,Temperature,Conditions<br>", *rows, ""])))
    assert table["temperature"].tolist() == readings["temperature"].tolist()
