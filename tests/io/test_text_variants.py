"""Timestamps, legends and spacing that only some loggers write."""

import pytest

import greencast


def format_rows(readings, row_format):
    return "".join(f"{row_format.format(time=time, **row)}\n" for time, row in readings.iterrows())


def assert_same_readings(table, readings):
    assert list(table.index.tz_localize(None)) == list(readings.index)
    for name in ["temperature", "humidity"]:
        assert table[name].to_numpy() == pytest.approx(readings[name].to_numpy())


@pytest.mark.parametrize(
    ("header", "time_format"),
    [
        ("time", "%Y-%m-%d-%H-%M-%S"),
        ("time", "%Y_%m_%d_%H_%M_%S"),
        ("time", "%Y:%m:%d %H:%M:%S"),
        ("time", "%Y-%m-%d:%H:%M:%S"),
        ("time", "%d/%b/%Y:%H:%M:%S"),
        ("time", "%Y%m%dT%H%M%SZ"),
        ("time", "%Y%m%d-%H%M%S"),
        ("time", "%y%m%d%H%M"),
        ("time", "[%Y-%m-%d %H:%M:%S]"),
        ("time", "%Y-%m-%dT%H:%M+02:00[Europe/Paris]"),
        ("date,time", "%m%d%y,%H%M%S"),
        ("giorno,mese,anno,ora,minuti,sec", "%d,%m,%Y,%H,%M,%S"),
    ],
)
def test_time_format_is_parsed(write_export, readings, header, time_format):
    rows = format_rows(readings, f"{{time:{time_format}}},{{temperature}},{{humidity}}")
    assert_same_readings(greencast.read(write_export(f"{header},temperature,humidity\n{rows}")), readings)


@pytest.mark.parametrize(
    ("header", "row_format", "footer"),
    [
        ("Time,Temp,RH", "{time:%d/%m/%Y %H:%M},{temperature},{humidity}", "Printed 2026-01-01\n"),
        ("Time    Temp    RH", "{time}    {temperature}C    {humidity} %", ""),
        ("Time,Temp,RH", "{time},{temperature}C°,{humidity}%", ""),
        ("Time,Channel,Measurement", "{time},Temp,{temperature}\n{time},RH,{humidity}", ""),
    ],
)
def test_layout_is_read(write_export, readings, header, row_format, footer):
    path = write_export(f"{header}\n{format_rows(readings, row_format)}{footer}")
    assert_same_readings(greencast.read(path), readings)


def test_legend_gives_quantities_and_tenths(write_export, readings):
    legend = "# T = Temperature (in 0.1 degrees Celsius)\n# U = Humidity (in percent)\n# RH = Rain (in 0.1 mm)\n"
    tenths = readings.assign(temperature=10 * readings["temperature"])
    rows = format_rows(tenths, "{time:%Y%m%d,%H%M},{temperature:.0f},{wind},{humidity}")
    assert_same_readings(greencast.read(write_export(f"{legend}YYYYMMDD,HHMM,T,RH,U\n{rows}")), readings)


def test_single_byte_degree_sign_is_not_decoded_as_korean(write_export, readings):
    rows = format_rows(readings.assign(temperature=1.8 * readings["temperature"] + 32), "{time},{temperature:.2f}")
    inspection = greencast.inspect(write_export(f"Time,Temp - °F\n{rows}", encoding="cp1252"))
    assert (inspection.columns["temperature"], inspection.unit) == ("Temp - °F", "F")
