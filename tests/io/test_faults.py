"""Files that are easy to misparse. Each must give correct values or an InputError that names the cause."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast import InputError
from greencast.io import columns
from greencast.preprocessing import cleaning

TIMES = pd.date_range("2025-05-13", periods=96, freq="h", name="time")
WAVE = pd.Series(np.sin(np.arange(96) * np.pi / 12), TIMES)
INSIDE = (20 + 5 * WAVE).round(1)
OUTSIDE = (11 + 4 * WAVE).round(1)
HUMIDITY = (72 - 10 * WAVE).round()


@pytest.mark.parametrize(
    "header",
    [
        "Temperature (calibrated)",
        "Temperature [°C] (battery logger 2)",
        "Air temperature (1 m above ground)",
        "Temperature (near the water tank)",
        "Temperature (offset -0.3)",
        "Unit 3 temperature",
        "Chilli house temperature",
        "High tunnel temp",
        "Weather station indoor temperature",
        "WS-2902 Temperature_Celsius",
        "Température intérieure",
        "Температура воздуха",
    ],
)
def test_classify_header_ignores_remarks_and_house_names(header):
    assert columns.classify_header(header) == "temperature"


@pytest.mark.parametrize(
    "header",
    [
        "Temperature (soil)",
        "Temperature (CPU)",
        "Temperature at root depth",
        "Temp (water, 10 cm)",
        "Temperature setpoint",
        "Supply air temp",
    ],
)
def test_classify_header_rejects_non_air_temperatures(header):
    assert columns.classify_header(header) is None


def test_inspect_selects_unqualified_header_and_adds_note():
    inspection = greencast.inspect(pd.DataFrame({"Bench temperature": OUTSIDE, "Temperature (°C)": INSIDE}))
    assert inspection.table["temperature"].mean() == pytest.approx(20)
    assert "rather than 'Bench temperature'" in inspection.notes[0]


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ({"गर्मी बाहर (°C)": OUTSIDE, "गर्मी अंदर": INSIDE}, "Several columns could be the air temperature"),
        ({"Temp kinti": OUTSIDE, "Benti": INSIDE}, "Several columns .*'Temp kinti', 'Benti'"),
        ({"Port1 VWC": WAVE + 30, "Port1 Temp": INSIDE, "Port1 EC": WAVE + 300}, "probe in the soil"),
        ({"temp": 37.5 + 8.5 * WAVE}, "unit='F'"),
        ({"temp °C": OUTSIDE.mask(TIMES >= "2025-05-16", OUTSIDE * 1.8 + 32)}, "°C and °F at 2025-05-16 00:00"),
        ({"temp °F": INSIDE.mask(TIMES < "2025-05-16", INSIDE * 1.8 + 32)}, "°C and °F at 2025-05-16 00:00"),
    ],
)
def test_read_rejects_values_that_contradict_header(series, message):
    with pytest.raises(InputError, match=message):
        greencast.read(pd.DataFrame(series))


def test_sensor_option_selects_equipment_of_same_house():
    series = {
        f"House {number} {name}": values + number
        for number in range(1, 7)
        for name, values in [("temp", INSIDE), ("pipe 1", INSIDE + 20), ("CO2", HUMIDITY * 9)]
    }
    inspection = greencast.inspect(
        pd.DataFrame(series | {"House 7 CO2": HUMIDITY * 8, "Radiation": 700 * WAVE.clip(0)}), sensor="House 6"
    )
    assert list(inspection.columns.values())[1:] == ["House 6 temp", "House 6 pipe 1", "House 6 CO2", "Radiation"]


def test_files_with_different_columns_are_joined_on_time(tmp_path):
    for name, series in {
        "a": INSIDE.rename("Temp"),
        "b": HUMIDITY.rename("RH")[::2],
        "weather": OUTSIDE.rename("Temp"),
    }.items():
        series.to_csv(tmp_path / f"{name}.csv")
    table = greencast.read([tmp_path / f"{name}.csv" for name in ["b", "weather", "a"]])
    assert len(table) == 96 and table.mean().round().to_dict() == {
        "temperature": 20,
        "humidity": 72,
        "outside_temperature": 11,
    }


@pytest.mark.parametrize(
    "cell",
    [
        "13 mai 2025 14h30",
        "mar. 13 mai 2025 à 14 h 30",
        "13. Mai 2025 um 14:30 Uhr",
        "13 de mayo de 2025 2:30 p. m.",
        "13 maj 2025 kl. 14.30",
        "13.05.2025 kl. 14:30",
        "13-mei-25 14u30",
        "13 мая 2025 \u0433. 14:30",
        "2025년 5월 13일 오후 2:30",
        "2025年5月13日 14时30分",
        "13-05-25/14:30:00",
        "2025-133 14:30",
        "May 13th 2025 2:30pm",
    ],
)
def test_read_parses_localized_timestamps(write_export, cell):
    assert greencast.read(write_export(f"time;temp\n{cell};20.5\n")).index[0] == pd.Timestamp("2025-05-13 14:30")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Year,DOY,HHMM", ["2025,132,2400", "2025,133,130"]),
        ("year,Julian day,hour,minute", ["2025,133,0,0", "2025,133,1,30"]),
        ("Year,DOY", ["2025,133", "2025,133.0625"]),
    ],
)
def test_read_parses_day_of_year_columns(write_export, header, cells):
    table = greencast.read(write_export(f"{header},AirTemp\n" + "".join(f"{cell},20\n" for cell in cells)))
    assert table.index.tolist() == [pd.Timestamp("2025-05-13"), pd.Timestamp("2025-05-13 01:30")]


def test_read_parses_mixed_bst_and_gmt(write_export):
    timestamps = ["00:30 BST", "01:00 BST", "01:30 BST", "01:00 GMT", "01:30 GMT"]
    table = greencast.read(
        write_export("time,temp\n" + "".join(f"2024-10-27 {timestamp},20\n" for timestamp in timestamps))
    )
    assert table.index.tolist() == pd.date_range("2024-10-26 23:30", periods=5, freq="30min", tz="UTC").tolist()


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/Santiago", "2024-09-08"),
        ("America/Santiago", "2024-04-07"),
        ("Africa/Cairo", "2024-04-26"),
        ("America/Havana", "2024-11-03"),
    ],
)
@pytest.mark.parametrize("days", [0.1, 1.1, 9.9])
def test_commands_handle_daylight_saving_at_midnight(command, zone, day, days):
    times = pd.date_range(end=pd.Timestamp(day, tz="UTC") + pd.Timedelta(days=days), periods=480, freq="30min").floor(
        "30min"
    )
    local = times.tz_convert(zone).tz_localize(None).rename("time")
    pd.Series(20 + np.sin(np.arange(480) * np.pi / 24), local, name="temp").round(2).to_csv("a.csv")
    assert len(json.loads(command(f"forecast a.csv --timezone {zone} --out a --json"))["hours"]) == 24
    command(f"backtest a.csv --timezone {zone} --test-days 2 --out a")


def test_read_parses_two_row_fixed_width_header(write_export):
    head = "                  Temp   Out  Wind     In    In\n"
    head += "    Date   Time    Out   Hum Speed   Temp   Hum\n" + "-" * 47
    rows = [f"13/05/25 {hour:3}:00    7.6    95   1.6   16.6    80" for hour in range(12)]
    (path := write_export("")).write_text("\n".join([head, *rows]) + "\n")
    expected = {
        "temperature": 16.6,
        "humidity": 80,
        "outside_temperature": 7.6,
        "outside_humidity": 95,
        "wind_speed": 1.6,
    }
    assert greencast.read(path).iloc[0].to_dict() == expected


def test_read_parses_annotated_influxdb_export_with_tags(write_export):
    head = "#group,false,false,true,true,false,false,true,true,true\n#datatype,string,long," + "dateTime:RFC3339," * 3
    head += "double,string,string,string\n#default,mean,,,,,,,,\n"
    head += ",result,table,_start,_stop,_time,_value,_field,_measurement,bay\n"
    tables = [
        head
        + "".join(
            f",,0,2025-05-13T00:00:00Z,2025-05-17T00:00:00Z,{time.isoformat()}Z,{value},{field},weather,{bay}\n"
            for time, value in values.items()
        )
        for field, values, bay in [
            ("temperature", INSIDE, "east"),
            ("temperature", OUTSIDE, "west"),
            ("humidity", HUMIDITY, "east"),
        ]
    ]
    table = greencast.read(write_export("\n".join(tables)), sensor="east")
    assert len(table) == 96 and table.mean().round().to_dict() == {"temperature": 20, "humidity": 72}


def test_read_handles_text_named_xls_and_sheet_without_times(tmp_path):
    INSIDE.rename("Temp").to_csv(tmp_path / "a.xls", sep="\t")
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        pd.DataFrame({"Temp": [10, 20, 30], "VPD": [1, 2, 3]}).to_excel(book, sheet_name="lookup", index=False)
        INSIDE.rename("Temp").to_excel(book, sheet_name="readings")
    assert len(greencast.read(tmp_path / "a.xls")) == len(greencast.read(tmp_path / "b.xlsx")) == 96


@pytest.mark.parametrize("outlier", ["2036-02-07", "1970-01-01", "2025-06-01"])
def test_outlier_timestamp_is_dropped_with_note(outlier):
    inspection = greencast.inspect(INSIDE.rename("temp °C").rename({TIMES[50]: pd.Timestamp(outlier)}))
    assert inspection.table.index.equals(TIMES.delete(50)) and outlier[:4] in inspection.notes[0]


@pytest.mark.parametrize(
    ("header", "encoding"), [("時間,室內溫度", "gbk"), ("시간,내부온도", "cp949"), ("Zeit,Temp °C Süd", "cp1252")]
)
def test_encoding_is_detected_from_short_header(tmp_path, header, encoding):
    (path := tmp_path / "a.csv").write_text(header + "\n" + INSIDE.to_csv(header=False), encoding=encoding)
    assert ",".join(greencast.inspect(path).columns.values()) == header


def test_encoding_option_overrides_detection(tmp_path):
    (path := tmp_path / "a.csv").write_text("ώρα,θερμοκρασία\n" + INSIDE.to_csv(header=False), encoding="cp1253")
    with pytest.raises(InputError, match="encoding is not known"):
        greencast.read(path)
    assert len(greencast.read(path, encoding="cp1253", temperature="θερμοκρασία")) == 96


def test_only_file_with_wind_is_read_as_weather(tmp_path):
    INSIDE.rename("value").to_csv(tmp_path / "temperature.csv")
    pd.DataFrame({"temperature": OUTSIDE, "wind speed": WAVE + 2}).to_csv(tmp_path / "station.csv")
    table = greencast.read(sorted(tmp_path.iterdir()))
    assert table.mean().round().to_dict() == {"temperature": 20, "outside_temperature": 11, "wind_speed": 2}


@pytest.mark.parametrize("position", [60, -30])
def test_invalid_byte_drops_at_most_one_row(tmp_path, position):
    content = (
        pd.DataFrame({"temp °F": np.full(400, 41.5)}, pd.date_range("2025-01-01", periods=400, freq="h"))
        .to_csv()
        .encode()
    )
    (path := tmp_path / "a.csv").write_bytes(content[:position] + b"\x81" + content[position:])
    assert len(table := greencast.read(path)) >= 399 and table["temperature"].max() < 6


@pytest.mark.parametrize(
    ("last", "rows"), [("25.6,6", [4, 3]), ("2", [3, 3]), ("25.6,62.9", [4, 4]), ("25.6,62", [4, 4])]
)
def test_truncated_cells_of_last_line_are_dropped(tmp_path, last, rows):
    (path := tmp_path / "a.csv").write_text(
        "time,temp,rh\n" + "".join(f"2025-05-13 0{h}:00,25.5,62.8\n" for h in range(3)) + f"2025-05-13 03:00,{last}"
    )
    assert greencast.read(path).count().tolist() == rows


@pytest.mark.parametrize(
    ("header", "value", "expected"),
    [
        ("wind speed (km/h)", 36, 10),
        ("Wind speed mph", 10, 4.4704),
        ("Wind speed M/S or MPH", 10, 10),
        ("windspeed_kn", 10, 5.14444),
        ("radiation (J/cm²)", 180, 500),
        ("radiation kJ/m2", 1800, 500),
        ("Solar (kW/m^2)", 0.5, 500),
        ("radiation W/m²", 500, 500),
    ],
)
def test_declared_weather_units_are_converted(header, value, expected):
    assert greencast.read_weather(pd.DataFrame({header: value}, TIMES)).iloc[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("file_format", ["csv", "json"])
def test_open_meteo_radiation_is_labelled_by_step_start(write_export, file_format):
    hourly = {
        "time": [f"2025-06-01T{hour}:00" for hour in (11, 12, 13)],
        "temperature_2m": [50, 59, 68],
        "shortwave_radiation": [100, 200, 300],
    }
    units = {"time": "iso8601", "temperature_2m": "°F", "shortwave_radiation": "W/m²"}
    text = json.dumps(
        {"utc_offset_seconds": 7200, "timezone": "Europe/Berlin", "hourly_units": units, "hourly": hourly}
    )
    if file_format == "csv":
        text = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        text += "52.52,13.42,38.0,7200,Europe/Berlin,GMT+2\n\n"
        text += (
            pd.DataFrame(hourly)
            .set_axis(["time", "temperature_2m (°F)", "shortwave_radiation (W/m²)"], axis=1)
            .to_csv(index=False)
        )
    table = greencast.read_weather(write_export(text, f"a.{file_format}"))
    assert table.loc[pd.Timestamp("2025-06-01 10:00", tz="UTC")].to_dict() == {
        "outside_temperature": 15,
        "radiation": 300,
    }


def test_home_assistant_hourly_means_are_labelled_by_step_start(write_export):
    rows = [
        (18, "01:00:00.000"),
        (19, "02:00:00.000"),
        (20, "03:00:00.000"),
        (21, "03:12:07.412"),
        (22, "03:40:00.100"),
    ]
    text = "".join(f"sensor.temperature,{value},2025-05-13T{time}Z\n" for value, time in rows)
    assert greencast.read(write_export("entity_id,state,last_changed\n" + text))["temperature"].resample("h").mean()[
        :3
    ].tolist() == [18, 19, 20]


def test_long_layout_normalizes_names_and_allows_missing_first_value(write_export):
    rows = [
        "00:00,Air temp,n/a",
        "01:00,air temp ,20",
        "02:00,Air\xa0Temp,21",
        *(f"0{h}:00,Air temp,22" for h in range(3, 9)),
    ]
    path = write_export("time,name,value\n" + "".join(f"2025-05-13 {row}\n" for row in rows))
    assert greencast.read(path)["temperature"].tolist() == [20, 21, *[22] * 6]


def test_steady_and_slow_sensors_have_no_faults():
    rng = np.random.default_rng(0)
    times = pd.date_range("2025-01-01", periods=2000, freq="15min")
    is_flipped = rng.random(2000) < 0.004
    room = pd.DataFrame({"temperature": rng.normal(21, 0.5, 2000).round(1), "humidity": 52.0 + is_flipped}, times)
    chamber = pd.DataFrame({"temperature": 22 + 0.1 * is_flipped, "humidity": 60.0}, times)
    slow = room.round().set_axis(pd.date_range("2020-01-01", periods=2000, freq="12h"))
    assert not any(cleaning.detect_faults(table).any(axis=None) for table in (room, chamber, slow))


def test_unaligned_long_layout_memory_scales_with_row_count():
    row_count = 60_000
    sensor_count = 300
    rows = pd.DataFrame({"time": pd.date_range("2025-01-01", periods=row_count, freq="s"), "value": 20.0})
    rows["name"] = [f"bay {index % sensor_count} temperature" for index in range(row_count)]
    tracemalloc.start()
    table = greencast.read(rows, sensor="bay 7")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == row_count / sensor_count
    assert peak < 8 * row_count * sensor_count / 5


def test_real_faulty_exports_match_expected_values(loggers):
    expected_errors = {
        "soil_probe_only": "probe in the soil",
        "unit_switched": "2025-05-19 04:00",
        "unit_switched_cool_house": "2025-01-19",
    }
    options = {"workbook_with_untimed_sheet": {"sensor": "House 1"}}
    for row in pd.read_csv(loggers / "faults/expected.tsv", sep="\t").itertuples():
        stem = row.file.partition(".")[0]
        names = {row.file, row.file.replace("split_humidity", "split_temperature")}
        paths = [loggers / "faults" / name for name in sorted(names)]
        if stem in expected_errors:
            with pytest.raises(InputError, match=expected_errors[stem]):
                greencast.read(paths)
            continue
        table = greencast.read(paths, **options.get(stem, {}))
        assert table["temperature"].mean() == pytest.approx(
            row.mean_temperature_C, abs=0.04 if "ha_" in stem else 0.001
        ), stem
        assert table.index[0].tz_localize(None) == pd.Timestamp(row.first_timestamp).tz_localize(None), stem
        assert ("humidity" in table) == (row.humidity_column != "none" and "other file" not in row.humidity_column), (
            stem
        )
