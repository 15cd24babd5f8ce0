"""One minimal file for each supported format variation."""

import datetime

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.io import columns, containers, delimited


def format_timestamps(table):
    return [time.isoformat() for time in table.index]


def make_table(start="2024-06-13", periods=48, **values):
    values = {"temperature": 20 + np.arange(periods) % 5 / 2} | values
    return pd.DataFrame({"time": pd.date_range(start, periods=periods, freq="30min"), **values})


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        *[
            (header, "temperature")
            for header in ["Tair", "AirTC_Avg", "T (°C)", "temp_c", "Temp In", "Innentemperatur", "室内温度"]
        ],
        *[
            (header, "humidity")
            for header in ["RHair", "RH, %", "RV kas", "rel. Feuchte", "sensor.temp_humidity_sensor_humidity"]
        ],
        *[
            (header, "outside_temperature")
            for header in ["Tout", "OutTemp", "Buitentemperatuur", "Temperatura exterior", "室外温度"]
        ],
        *[
            (header, None)
            for header in [
                "Dew Point °C",
                "Soil Temp",
                "PTemp_C",
                "HumDef",
                "Bodemtemperatuur",
            ]
        ],
        *[
            ("Pipe temperature", "pipe"),
            ("CO₂ ppm", "co2"),
            ("Globalstrahlung", "radiation"),
            ("Raamstand luw", "vent"),
        ],
        *[("shortwave_radiation (W/m²)", "radiation"), ("sensor.humidity_sensor_temperature", "temperature")],
    ],
)
def test_classify_header_returns_variable(header, expected):
    assert columns.classify_header(header) == expected


def test_zone_named_f_is_not_parsed_as_unit():
    table = make_table(temperature=20).rename(columns={"temperature": "Temp zone F"})
    assert set(greencast.read(table)["temperature"]) == {20}


def test_inspect_handles_unit_rows_missing_markers_events_and_footer(write_export):
    inspection = greencast.inspect(
        write_export("""
        "TOA5","House","CR300"
        "TIMESTAMP","PanelTemp","AirT_Max","AirT_Avg","RH"
        "TS","Deg F","Deg F","Deg F","%"
        "2024-01-13 00:00:00",70,45,"NAN",M1
        "2024-01-13 00:10:00",70,45,41,80
        "2024-01-13 00:12:34",,,,
        "2024-01-13 00:20:00",70,45,-9999,unavailable
        "2024-01-13 00:30:00",70,45,32,81
        Mean,70,45,36.5,80.5
        """)
    )
    assert inspection.table.to_dict("list") == {"temperature": [5, 0], "humidity": [80, 81]}
    assert inspection.count_removed_readings() == {"temperature": {"impossible value": 1}}


def test_zero_outage_in_fahrenheit_is_removed():
    table = make_table(periods=5, temperature=[68, 68, 0, 68, 68], humidity=[60, 60, 0, 60, 60])
    assert greencast.read(table, unit="F")["temperature"].tolist() == [20] * 4


@pytest.mark.parametrize(
    "text",
    [
        "time,temp\n2024-01-13 00:00,41 °F\n2024-01-13 00:10,41 °F",
        "Unit: °F\ntime,temp\n2024-01-13 00:00,41\n2024-01-13 00:10,41",
        "time,name,value,unit\n2024-01-13 00:00,temp,41,°F\n2024-01-13 00:10,temp,41,°F",
        "time temp_f\n2024-01-13T00:00 41\n2024-01-13T00:10 41",
    ],
)
def test_fahrenheit_is_detected_in_cells_preamble_tags_and_header(write_export, text):
    assert greencast.read(write_export(text))["temperature"].tolist() == [5, 5]


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        (
            "time",
            "Thu Jun 13 2024 14:05:00 GMT+0200 (Central European Summer Time)",
            "2024-06-13T14:05:00+02:00",
        ),
        ("time", "2024-06-13T14:05:00.000Z", "2024-06-13T14:05:00+00:00"),
        ("time", "2024-06-13 14:05:00 UTC", "2024-06-13T14:05:00+00:00"),
        ("time", "6/13/24 12:05 AM", "2024-06-13T00:05:00"),
        ("time", "13-06-2024 14.05.00", "2024-06-13T14:05:00"),
        ("time", "2024年6月13日 下午2:05", "2024-06-13T14:05:00"),
        ("time", "14:05 13/06/2024", "2024-06-13T14:05:00"),
        ("time", "6/13/2024 2:05\u202fPM", "2024-06-13T14:05:00"),
        ("time", "2024-06-13_14-05-00", "2024-06-13T14:05:00"),
        ("time", '"13.06.2024, 14:05 Uhr"', "2024-06-13T14:05:00"),
        ("date,time", "6/13/24,2:05 p", "2024-06-13T14:05:00"),
        ("time", "202406131405", "2024-06-13T14:05:00"),
        ("time", "1718287500", "2024-06-13T14:05:00+00:00"),
        ("date,time", "13/06/2024,24:00", "2024-06-14T00:00:00"),
        ("dato,tid", "13.06.2024,14.05", "2024-06-13T14:05:00"),
        ("date,time", "20240613,1405", "2024-06-13T14:05:00"),
        ("year,month,day,hour,minute", "2024,6,13,14,5", "2024-06-13T14:05:00"),
    ],
)
def test_read_parses_timestamp_formats(write_export, header, cell, expected):
    assert format_timestamps(greencast.read(write_export(f"{header},temp\n{cell},20.5\n"))) == [expected]


def test_read_skips_preamble_timestamps_and_fills_missing_dates(write_export):
    table = greencast.read(
        write_export("""
        First:,2024-06-13 23:00,Count:,3
        Last:,2024-06-14 01:00,Interval:,60
        Clock,Date,temp_f,temp_c
        23:00,2024-06-13,68,20
        00:00,2024-06-14,68,20
        01:00,,77,25
        """)
    )
    assert table.index.hour.tolist() == [23, 0, 1] and table["temperature"].tolist() == [20, 20, 25]


def test_read_handles_daylight_saving_transitions(write_export):
    hours = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    path = write_export(
        "time,temp\n" + "".join(f"2024-10-27 {hour},{20 + index}\n" for index, hour in enumerate(hours))
    )
    zoned = greencast.read(path, timezone="Europe/Amsterdam")
    assert zoned["temperature"].tolist() == [20, 21, 22, 23, 24, 25] and zoned.index.diff()[1:].nunique() == 1
    assert greencast.read(path)["temperature"].tolist() == [20, 22, 23, 25]
    offsets = write_export("time,temp\n2024-03-31T01:30+01:00,20\n2024-03-31T03:00+02:00,21\n")
    assert format_timestamps(greencast.read(offsets)) == ["2024-03-31T02:30:00+02:00", "2024-03-31T03:00:00+02:00"]


def test_header_offset_aligns_files(write_export):
    winter = write_export('"Date Time, GMT-06:00",temp\n2024-03-13 10:00,20\n2024-03-13 11:00,21\n', "a.csv")
    summer = write_export('"Date Time, GMT-05:00",temp\n2024-03-13 13:00,22\n2024-03-13 14:00,23\n', "b.csv")
    assert greencast.read([summer, winter]).index.hour.tolist() == [11, 12, 13, 14]
    assert format_timestamps(greencast.read(winter, timezone="UTC"))[0] == "2024-03-13T16:00:00+00:00"


def test_dates_rewritten_by_spreadsheet_are_restored(write_export):
    times = pd.date_range("2019-03-30", "2019-04-14", freq="6h")
    texts = [f"{t:%m/%d/%y %H:%M}" if t.day > 12 else f"20{t:%m-%d-%y %H:%M}" for t in times]
    assert (
        greencast.read(
            write_export("time,temp\n" + "".join(f"{s},{20 + index % 3}\n" for index, s in enumerate(texts)))
        ).index.tolist()
        == times.tolist()
    )


def test_home_assistant_state_changes_are_forward_filled(write_export):
    table = greencast.read(
        write_export("""
        entity_id,state,last_changed
        sensor.greenhouse_temperature,20,2024-06-13T00:00:00.000Z
        sensor.greenhouse_temperature,22,2024-06-13T00:45:00.000Z
        sensor.greenhouse_temperature,unavailable,2024-06-13T01:00:00.000Z
        sensor.greenhouse_temperature,23,2024-06-13T02:00:00.000Z
        sensor.greenhouse_humidity,70,2024-06-13T00:00:00.000Z
        sensor.greenhouse_battery,99,2024-06-13T00:00:00.000Z
        """)
    )
    np.testing.assert_array_equal(table.resample("h").mean(), [[20.5, 70], [np.nan, 70], [23, 70]])


def test_read_parses_influxdb_long_layout(write_export):
    rows = [
        f",,0,2024-06-01T00:00:00Z,2024-06-13T0{hour}:00:00Z,{value + hour},{name},house"
        for name, value in [("temp", 20), ("rh", 60)]
        for hour in range(3)
    ]
    head = "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n#default,_result,,,,,,\n"
    table = greencast.read(
        write_export(head + ",result,table,_start,_time,_value,_field,_measurement\n" + "\n".join(rows))
    )
    assert table.to_dict("list") == {"temperature": [20, 21, 22], "humidity": [60, 61, 62]}


def test_group_row_qualifies_duplicate_headers(write_export):
    table = greencast.read(
        write_export(
            ",Outside,,Inside,\nTime,Temp,RH,Temp,RH\n2024-06-13 00:00,9,90,20,60\n2024-06-13 01:00,9,90,20,60"
        )
    )
    assert table.iloc[0].to_dict() == {
        "temperature": 20,
        "humidity": 60,
        "outside_temperature": 9,
        "outside_humidity": 90,
    }


def test_overlapping_file_and_dataframe_are_joined(tmp_path):
    expected = make_table()
    expected[:30].to_csv(tmp_path / "a.csv", index=False)
    table = greencast.read([expected[20:].set_index("time"), tmp_path / "a.csv"])
    pd.testing.assert_frame_equal(table, expected.set_index("time"), check_freq=False)


def test_read_parses_workbook_time_cells_and_skips_metadata_sheet(tmp_path):
    expected = make_table()
    sheet = pd.DataFrame(
        {"Date": expected["time"].dt.date, "Time": expected["time"].dt.time, "Temp °C": expected["temperature"]}
    )
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Exported": [datetime.date(2024, 7, 1)], "Serial": [12]}).to_excel(book, sheet_name="About")
        sheet.to_excel(book, sheet_name="Data", startrow=2, index=False)
    pd.testing.assert_frame_equal(greencast.read(tmp_path / "a.xlsx"), expected.set_index("time"), check_freq=False)


def test_read_is_idempotent(house):
    pd.testing.assert_frame_equal(
        greencast.read(house.drop(columns="humidity").dropna())[:50], house.drop(columns="humidity")[:50]
    )


INTERLEAVED_SENSORS = make_table().loc[np.arange(48).repeat(2)].assign(temperature=[20, 26] * 48)


@pytest.mark.parametrize(
    ("table", "message", "options", "mean"),
    [
        (make_table(temperature=70.0), "unit='F'", {"unit": "fahrenheit"}, 21.11),
        (
            make_table(periods=4).assign(time=lambda t: t["time"].dt.strftime("01/02/2024 %H:%M")),
            "date_order=",
            {"date_order": "dmy"},
            20.75,
        ),
        (
            make_table(temperature=20).rename(columns={"temperature": "field1"}),
            "'field1'.*temperature=",
            {"temperature": "FIELD1"},
            20,
        ),
        (
            make_table(**{"temperature": 20, "temperature 2": 25}),
            "'temperature', 'temperature 2'",
            {"sensor": "2"},
            25,
        ),
        (INTERLEAVED_SENSORS.assign(device=["a", "b"] * 48), "2 sensors: 'a', 'b'.*sensor=", {"sensor": "b"}, 26),
        (INTERLEAVED_SENSORS.assign(plot=["north", "south"] * 48), "'plot' lists 2 sensors", {"sensor": "north"}, 20),
    ],
)
def test_ambiguity_error_names_resolving_option(tmp_path, table, message, options, mean):
    table.to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(greencast.InputError, match=message):
        greencast.read(path)
    assert greencast.read(path, **options)["temperature"].mean() == pytest.approx(mean, abs=0.01)


def test_read_rejects_unlabelled_sensors():
    for source in [INTERLEAVED_SENSORS, [make_table(), make_table(temperature=26)]]:
        with pytest.raises(greencast.InputError, match="different sensors"):
            greencast.read(source)


def test_humidity_of_other_house_is_not_assigned():
    table = make_table(**{"A temp": 20, "B temp": 25, "B RH": 60}).drop(columns="temperature")
    assert list(greencast.read(table, temperature="A temp")) == ["temperature"]
    assert list(greencast.read(table, temperature="B temp")) == ["temperature", "humidity"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("time,temp\n", "no rows"),
        ("time,temp\n2024-01-01 00:00,20\n1970-01-01 00:00,20\n2024-01-01 01:00,20", "Line 3 is dated 1970"),
        ("time,temp\n2024-01-01 00:00,20\n2024-01-01 01:00,20\n9999-01-01 00:00,20", "Line 4 is dated 9999"),
        ("time,temp,rh\n2024-01-01 00:00,20,5,60,1\n2024-01-01 01:00,20,7,61,2", "decimal mark"),
        ("date,temp\n2024-01-01,20\n2024-01-02,21", "no time of day"),
        ("time,temp\n" + "2024-01-01 00:00" + ",1" * delimited.MAX_COLUMNS, "limit of 1100 columns"),
        ("time,temp\n13/01/2024 09:00,20\n01/14/2024 00:00,20", "mix month-first and day-first"),
        ("time,temp\n13/01/2024 09:00,20\n2019-05-05 00:00,20", "mixed spellings.*line 2.*line 3"),
    ],
)
def test_invalid_file_error_names_cause(write_export, text, message):
    with pytest.raises(greencast.InputError, match=message):
        greencast.read(write_export(text))


def test_read_rejects_oversized_file(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(containers.MAX_BYTES + 1)
    with pytest.raises(greencast.InputError, match="limit of 500 MB"):
        greencast.read(tmp_path / "a.csv")
