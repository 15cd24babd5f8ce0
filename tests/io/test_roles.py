"""Assignment of columns to roles and houses from their headers, units and values."""

import json

import pandas as pd
import pytest

import greencast
from greencast import InputError
from greencast.io import house_detection, reader
from greencast.io.options import ReadOptions


def build_export(readings, sources):
    return pd.DataFrame({header: readings[name] for header, name in sources.items()})


def find_houses(source):
    houses = house_detection.find_houses(reader.open_layouts(source, ReadOptions()), ReadOptions())
    return {house.name: house for house in houses}


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ({"Temp": "temperature", "Gust (km/hr)": "wind"}, {}),
        ({"Temp": "temperature", "RH": "illuminance"}, {}),
        ({"AirT Deg C Avg": "temperature", "RHT_C Deg C Smp": "warmer", "RH % Smp": "humidity"}, {"humidity": 2}),
        ({"sht_high_temp": "temperature", "sht_high_rh": "humidity", "bmp_box_temp": "warmer"}, {"humidity": 1}),
        ({"Meas GH Temp ZONE 1": "temperature", "Meas EC 1 ZONE 1 mS/cm": "wind"}, {}),
        ({"weather.temperature": "temperature", "weather.humidity": "humidity"}, {"humidity": 1}),
        ({"Temp Hum Pro temperature": "temperature", "Temp Hum Pro pressure": "wind"}, {}),
        ({"Temp (°C)": "temperature", "Vlaga (%)": "humidity", "Zastor (%)": "wind"}, {"humidity": 1}),
        ({"K1 (°C)": "temperature", "K2 %rF": "humidity", "K3 (°C)": "dew_point"}, {"humidity": 1}),
        ({"Dry bulb": "temperature", "Wet bulb temp": "dew_point"}, {}),
        ({"Temp": "temperature", "Outside": "outside"}, {"outside_temperature": 1}),
        ({"Temp": "temperature", "G (W/m2)": "net_flux", "Sw (W/m2)": "radiation"}, {"radiation": 2}),
        ({"Temp": "temperature", "Radiation": "net_flux", "Solar": "illuminance"}, {}),
        ({"Temp": "temperature", "Light Wm2": "radiation"}, {"radiation": 1}),
        ({"Temp": "temperature", "Solar radiation (lux)": "illuminance"}, {"light": 1}),
        (
            {"Indoor temp": "temperature", "Outdoor temp": "outside", "Humidity": "outside_humidity"}
            | {"Dew point (°C)": "outside_dew_point"},
            {"outside_temperature": 1, "outside_humidity": 2},
        ),
    ],
)
def test_units_and_values_decide_roles(readings, sources, expected):
    """`expected` maps each role to the index of its header. The temperature is always the first."""
    columns = greencast.inspect(build_export(readings, sources)).columns
    assert columns == {"time": "time"} | {role: list(sources)[i] for role, i in ({"temperature": 0} | expected).items()}


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"Indoor temp": "warmer", "Greenhouse temp": "temperature"}, "likeliest is temperature='Greenhouse temp'"),
        ({"f1": "illuminance", "f2": "humidity", "f3": "temperature"}, "temperature='f3' with humidity='f2'"),
        ({"Temp": "outside", "Inside": "temperature"}, "Several columns could be the air temperature"),
        ({"Water temp": "temperature", "Water level": "wind"}, "No header says"),
        ({"Greenhouse temp": "empty", "Office temp": "temperature"}, "'Greenhouse temp' has no readings"),
    ],
)
def test_small_margin_raises_with_likeliest_answer(readings, sources, message):
    with pytest.raises(InputError, match=message):
        greencast.read(build_export(readings, sources))


def test_outputs_name_unused_columns_and_inspect_explains_scores(readings, command):
    sources = {"Air temp": "temperature", "Bench temp": "warmer", "RH": "humidity", "Duct RH": "outside_humidity"}
    build_export(readings, sources).to_csv("a.csv")
    reasons = json.loads(command("inspect a.csv --json"))["reasons"]
    assert reasons["RH"] == "humidity score 12: humidity +8, no qualifier +3, temperature and humidity pair +1"
    assert reasons["Bench temp"] == "not used; temperature score 8: temperature +8"
    assert f"'RH': {reasons['RH']}" in command("inspect a.csv")
    printed = command("forecast a.csv --out out")
    assert "rather than 'Bench temp'" in printed and "rather than 'Duct RH'" in printed


def test_further_sensors_keep_their_headers(readings):
    sources = {"Tair": "temperature", "EnScr": "wind", "BlackScr": "wind", "VentLee": "wind"}
    assert list(greencast.read(build_export(readings, sources))) == ["temperature", "vent", "BlackScr", "EnScr"]


@pytest.mark.parametrize("is_long", [False, True])
def test_houses_named_like_other_sensors_get_their_own_columns(readings, is_long):
    names = ["Leaf house", "Water garden", "Root cellar", "Max's house", "Water lily", "High bay", "House C", "House F"]
    columns = {f"{name} temp": readings["temperature"] + index for index, name in enumerate(names)}
    columns |= {f"{name} RH": readings["humidity"] for name in names} | {"Leaf temp": readings["warmer"]}
    table = pd.DataFrame(columns)
    houses = find_houses(table.melt(ignore_index=False, var_name="name") if is_long else table)
    assert set(houses) == set(names)
    for name, house in houses.items():
        inspection = reader.assemble_inspection(house.layouts, house.options)
        assert inspection.columns == {"time": "time", "temperature": f"{name} temp", "humidity": f"{name} RH"}
        assert inspection.notes[0].endswith("rather than 'Leaf temp'.")


def test_house_stays_recognisable_when_its_neighbour_is_lost(readings, tmp_path):
    path = tmp_path / "site.csv"
    build_export(readings, {"North temp": "temperature"}).to_csv(path)
    assert "North" in find_houses(path)["site"].aliases
    readings[["temperature"]].assign(sensor="North").to_csv(path)
    assert "North" in find_houses(path)["site"].aliases
    for fault, message in [("empty", "has no readings"), ("dead", "no possible temperature")]:
        build_export(readings, {"North temp": "temperature", "South temp": fault}).to_csv(path)
        houses = find_houses(path)
        assert houses["South"].is_empty == (fault == "empty")
        assert "North" in (houses["site"].aliases if fault == "empty" else houses)
        with pytest.raises(InputError, match=message):
            reader.assemble_inspection(houses["South"].layouts, houses["South"].options)


def test_rotated_export_that_lost_a_house_continues_the_other(readings, tmp_path):
    table = build_export(readings, {"North temp": "temperature", "South temp": "warmer"})
    table[:99].to_csv(tmp_path / "log-2025-05.csv")
    table.iloc[99:, :1].to_csv(tmp_path / "log-2025-06.csv")
    houses = find_houses(sorted(tmp_path.iterdir()))
    lengths = {name: len(reader.assemble_inspection(*house[1:3]).table) for name, house in houses.items()}
    assert lengths == {"North": 192, "South": 99}


def test_role_exports_match_expected_values(loggers):
    options = {"--sensor bench": {"sensor": "bench"}, "--unit F": {"unit": "F"}}
    radiation = {
        "campbell_rh": "SlrFD_W",
        "priva_three": "Meas Light",
        "argus_light": "Global",
        "korean_rda_": "일사량",
    }
    for row in pd.read_csv(loggers / "roles/expected.tsv", sep="\t").itertuples():
        path = loggers / "roles" / row.file
        if row.file.startswith("excel_made_dates"):
            with pytest.raises(InputError, match=r"spreadsheet has turned \d+ numbers into dates"):
                greencast.read(path)
            continue
        inspection = greencast.inspect(path, **options.get(row.options, {}))
        summary = inspection.summary()
        assert summary["temperature_mean"] == pytest.approx(row.mean_temperature_C, abs=0.02), row.file
        humidity = None if row.mean_humidity == "none" else pytest.approx(float(row.mean_humidity), abs=0.1)
        assert summary["humidity_mean"] == humidity, row.file
        assert inspection.columns.get("radiation", "-").startswith(radiation.get(row.file[:11], "-")), row.file


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ({"SoilScout: Air temp": "temperature", "SoilScout: RH": "humidity"}, {"humidity": "SoilScout: RH"}),
        ({"WaterLily/Temp": "temperature", "WaterLily/RH": "humidity"}, {"humidity": "WaterLily/RH"}),
        ({"Temp (°C)": "temperature", "Moisture (%RH)": "humidity"}, {"humidity": "Moisture (%RH)"}),
        ({"TEMP": "temperature", "HUMI": "humidity", "STEMP": "warmer"}, {"humidity": "HUMI"}),
        ({"Temp C (°C)": "temperature", "Temp F (°F)": "warmer"}, {}),
        ({"Temp": "temperature", "Wind speed km/hr": "wind"}, {"wind_speed": "Wind speed km/hr"}),
        ({"Temp from humidity sensor": "temperature"}, {}),
    ],
)
def test_qualifiers_do_not_displace_air_sensors(readings, sources, expected):
    columns = greencast.inspect(build_export(readings, sources)).columns
    assert columns == {"time": "time", "temperature": next(iter(sources)), **expected}


def test_soil_in_every_header_is_not_air(readings):
    with pytest.raises(InputError, match="No header says"):
        greencast.read(build_export(readings, {"Soil temp": "temperature", "Soil humidity": "humidity"}))


def test_unqualified_wind_speed_is_preferred(readings):
    export = build_export(readings, {"Temp": "temperature", "Northward wind speed": "warmer", "Wind speed": "wind"})
    assert greencast.inspect(export).columns["wind_speed"] == "Wind speed"


def test_brighter_pyranometer_is_radiation(readings):
    export = pd.DataFrame({"Temp": readings["temperature"], "Dn (W/m2)": 0.2 * readings["radiation"]})
    assert greencast.inspect(export.assign(**{"Up (W/m2)": readings["radiation"]})).columns["radiation"] == "Up (W/m2)"


def test_radiation_in_undeclared_energy_unit_is_unused(readings):
    export = pd.DataFrame({"Temp": readings["temperature"], "Solar": 0.0036 * readings["radiation"]})
    assert greencast.inspect(export).ignored == ["Solar"]


def test_unit_joined_to_wind_header_is_converted(readings):
    table = greencast.read(build_export(readings, {"Temp": "temperature", "windspeedmph": "wind"}))
    assert table["wind_speed"].to_numpy() == pytest.approx(0.44704 * readings["wind"].to_numpy())


def test_unnamed_humidity_is_noted(readings):
    inspection = greencast.inspect(build_export(readings, {"Temp": "temperature", "CH2": "humidity"}))
    assert "No column was taken as the air's humidity, rather than 'CH2'." in inspection.notes


def test_warmest_unnamed_channel_is_suggested(readings):
    with pytest.raises(InputError, match="likeliest is temperature='CH3' with humidity='CH2'"):
        greencast.read(build_export(readings, {"CH1": "outside", "CH2": "humidity", "CH3": "temperature"}))
