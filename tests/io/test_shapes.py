"""Layouts and times that are found by their shape, and faults in a file's rows."""

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast import InputError


@pytest.fixture
def climate(readings):
    return readings[["temperature", "humidity"]]


def assert_reads_as(source, expected, **options):
    pd.testing.assert_frame_equal(greencast.read(source, **options), expected, check_freq=False)


def stack_sensors(climate, labels, header="sensor"):
    return pd.concat([(climate + 3 * (index % 3)).assign(**{header: label}) for index, label in enumerate(labels)])


@pytest.mark.parametrize(
    "formats",
    [
        ["%Y-%m-%d %H"],
        ["%d/%m/%Y %H"],
        ["%Y%m%d %H%M"],
        ["%Y%m%d_%H%M%S"],
        ["%Y%m%d %H:%M"],
        ["%Y", "%j", "%H%M"],
        ["%Y", "%j", "%H", "%M"],
        ["%Y", "%m", "%d", "%H"],
    ],
)
def test_times_are_found_without_header_words(climate, tmp_path, formats):
    hourly = climate[::2]
    times = {f"x{index}": hourly.index.strftime(pattern) for index, pattern in enumerate(formats)}
    hourly.assign(**times).to_csv(tmp_path / "a.csv", index=False)
    assert_reads_as(tmp_path / "a.csv", hourly)


def test_unix_time_is_found_without_header_words(climate):
    assert_reads_as(
        climate.assign(x=climate.index.as_unit("s").asi8).reset_index(drop=True), climate.tz_localize("UTC")
    )


@pytest.mark.parametrize("labels", [["east", "west"], [7, 9]])
@pytest.mark.parametrize("delay", ["0s", "40s"])
def test_unnamed_label_column_separates_sensors(climate, labels, delay):
    rows = stack_sensors(climate, labels, "x")
    rows.index += np.repeat([0, 1], len(climate)) * pd.Timedelta(delay)
    with pytest.raises(InputError, match="'x' lists 2 sensors"):
        greencast.read(rows)
    assert_reads_as(rows, climate, sensor=str(labels[0]))


@pytest.mark.parametrize("count", [60, 120, 300, 501])
def test_stacked_sensors_are_read_up_to_limit(climate, tmp_path, count):
    stack_sensors(climate[:24], [f"bay {index}" for index in range(count)]).to_csv(path := tmp_path / "a.csv")
    if count > 500:
        with pytest.raises(InputError, match="501 sensors, over the limit of 500"):
            greencast.read(path)
    else:
        assert_reads_as(path, climate[:24], sensor="bay 30")


def test_labels_that_differ_in_spacing_or_case_are_one_sensor(climate):
    rows = stack_sensors(climate, ["North", "South"])
    rows.iloc[100:192, 2] = ["North "] * 46 + ["north"] * 46
    assert_reads_as(rows, climate, sensor="North")


def test_long_layout_is_found_without_header_words(climate):
    assert_reads_as(climate.melt(ignore_index=False, var_name="a", value_name="b").assign(quality="good"), climate)


def test_lone_value_column_takes_quantity_from_unit_column_or_file_name(climate, tmp_path):
    values = climate[["temperature"]].set_axis(["value"], axis="columns")
    (values * 1.8 + 32).assign(Unit="F").to_csv(tmp_path / "logger.csv")
    values.assign(feed_id=77, lat=None).to_csv(tmp_path / "temp-2025.csv")
    for name in ["logger.csv", "temp-2025.csv"]:
        assert_reads_as(tmp_path / name, climate[["temperature"]])


def test_labelled_numbers_of_script_log_become_columns(climate, write_export):
    lines = [f"[{time}] Air Temp={row[0]}*C, Humidity: {row[1]}%\n" for time, *row in climate.itertuples()]
    assert_reads_as(write_export("".join(lines)), climate)


def test_group_row_marks_outside_columns(readings, write_export):
    rows = readings[["outside", "outside_humidity", "temperature"]].to_csv(header=False)
    table = greencast.read(write_export(",Outside,,Greenhouse\nTime,Temperature,Humidity,Air temp\n" + rows))
    assert list(table) == ["temperature", "outside_temperature", "outside_humidity"]


def test_wrong_time_shared_by_stacked_sensors_is_left_out(climate):
    rows = stack_sensors(climate, list("abcdefgh")).sort_index(kind="stable")
    wrong = rows.rename({climate.index[185]: climate.index[185] + pd.Timedelta("9h")})
    assert_reads_as(wrong, climate.drop(climate.index[185]), sensor="a")


def test_thermostat_alone_gives_its_measured_temperature(climate):
    rows = climate.add_prefix("current_").assign(entity_id="climate.shed", state="heat", temperature=5)
    table = greencast.read(rows.rename_axis("last_changed"))
    pd.testing.assert_frame_equal(table.loc[climate.index], climate, check_freq=False)


@pytest.mark.parametrize("header", ["Date        Time      Temp        RH", "Date Time Temp RH"])
def test_space_aligned_units_stay_with_their_numbers(climate, write_export, header):
    rows = [f"{time:%Y-%m-%d  %H:%M}   {row[0]} °C    {row[1]} %\n" for time, *row in climate.itertuples()]
    assert_reads_as(write_export(header + "\n" + "".join(rows)), climate)


@pytest.mark.parametrize("cell", ["13.май", "13-May", "13. Mai", "May-13", "13.05.2025", "2025-05-13 00:00:00"])
def test_numbers_turned_into_dates_are_rejected(climate, tmp_path, cell):
    cells = climate.astype(str)
    cells.iloc[::3, 0] = cell
    cells.to_csv(tmp_path / "a.csv", sep=";")
    with pytest.raises(InputError, match="spreadsheet has turned 64 numbers into dates"):
        greencast.read(tmp_path / "a.csv")


def test_open_meteo_daily_section_is_left_out_and_wind_is_converted(write_export):
    text = (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n52.5,13.4,38.0,0,GMT,GMT\n\n"
    )
    text += "time,temperature_2m (°C),wind_speed_10m (mp/h)\n"
    text += "".join(f"2025-06-01T{hour:02}:00,10,10\n" for hour in range(24))
    text += "\ntime,temperature_2m_max (°C),temperature_2m_min (°C),rain_sum (mm)\n2025-06-01,30,2,0\n"
    table = greencast.read_weather(write_export(text))
    assert table.drop_duplicates().to_dict("list") == {"outside_temperature": [10], "wind_speed": [4.4704]}


def test_second_table_with_other_columns_is_rejected(climate, write_export):
    assert_reads_as(write_export(climate[:99].to_csv() + climate[99:].to_csv()), climate)
    with pytest.raises(InputError, match="Line 101 starts a table with other columns"):
        greencast.read(write_export(climate[:99].to_csv() + climate.iloc[99:, ::-1].to_csv()))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    ("position", "count", "hours"), [(0, 1, 200), (50, 1, 9), (50, 3, -9), (180, 1, 9), (186, 4, 5)]
)
def test_rows_that_jump_out_of_order_are_left_out(climate, direction, position, count, hours):
    stray = (climate[position : position + count] + 1).shift(hours, "h")
    inspection = greencast.inspect(pd.concat([climate[:position], stray, climate[position:]])[::direction])
    pd.testing.assert_frame_equal(inspection.table, climate, check_freq=False)
    assert f"were left out: {count}," in inspection.notes[0]


@pytest.mark.parametrize(
    "order",
    [
        np.random.default_rng(0).permutation(192),
        np.r_[100:192, :100],
        np.r_[189:192, :189],
        np.r_[:20, 150:153, 20:150, 153:192],
        np.r_[:20, 191, 20:191],
        np.r_[:150, 191],
    ],
)
def test_unsorted_rows_and_rows_after_outage_are_kept(climate, order):
    assert greencast.inspect(climate.iloc[order]).raw.index.equals(climate.index[np.sort(order)])


@pytest.mark.parametrize("start", [40, 189])
@pytest.mark.parametrize("count", [1, 3, 6])
def test_short_glitch_is_not_change_of_unit(climate, start, count):
    cold = climate["temperature"] - 18
    cold.iloc[start : start + count] = cold.iloc[start : start + count] * 1.8 + 32
    assert len(greencast.inspect(cold).raw) == 192
