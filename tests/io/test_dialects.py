"""Round trip of a known series through randomly drawn CSV dialects."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import greencast

TIMES = pd.date_range("2024-03-01 20:00", periods=90, freq="30min")
TEMPERATURE = (20 + 4 * np.sin(np.arange(90) / 8)).round(1)
HUMIDITY = (70 - 15 * np.sin(np.arange(90) / 8)).round()
HEADERS = [
    ("Date", "Time", "Temperature", "Humidity", "Dew point"),
    ("Datum", "Tijd", "Kastemperatuur", "Luchtvochtigheid", "Buistemperatuur"),
    ("Datum", "Uhrzeit", "Lufttemperatur", "Luftfeuchte", "Außentemperatur"),
    ("Dato", "Tid", "Temperatur", "Luftfugtighed", "Sætpunkt temperatur"),
    ("Fecha", "Hora", "Temperatura", "Humedad relativa", "Punto de rocío"),
    ("日期", "时间", "空气温度", "空气湿度", "土壤温度"),
]
DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%m/%d/%y",
    "%d %b %Y",
    "%B %d, %Y",
    "%d-%b-%y",
]
TIME_FORMATS = ["%H:%M", "%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S.000"]
UNITS = {"°C": TEMPERATURE, "°F": TEMPERATURE * 1.8 + 32, "K": TEMPERATURE + 273.15}


@settings(max_examples=150)
@given(st.data())
def test_read_round_trips_any_dialect(tmp_path_factory, data):
    def draw_choice(*choices):
        return data.draw(st.sampled_from(choices))

    date, time, temperature, humidity, distractor = draw_choice(*HEADERS)
    unit = draw_choice(*UNITS)
    separator = draw_choice(",", ";", "\t", "|")
    decimal = draw_choice(".", ",")
    day = TIMES.strftime(draw_choice(*DATE_FORMATS))
    hour = TIMES.strftime(draw_choice(*TIME_FORMATS))
    serial = (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    unix = (TIMES - pd.Timestamp(0)).total_seconds().astype(int)

    def format_numbers(values, digits=2):
        return [f"{value:.{digits}f}".replace(".", decimal) for value in values]

    times = draw_choice(
        {date: day + " " + hour}, {date: day, time: hour}, {date: format_numbers(serial, 7)}, {date: unix * 1000}
    )
    values = {
        temperature: format_numbers(UNITS[unit]),
        humidity: format_numbers(HUMIDITY / draw_choice(1, 100)),
        distractor: format_numbers(UNITS[unit] - 5),
    }
    table = pd.DataFrame(times | values)
    table = table[data.draw(st.permutations(list(table)))]
    units = [unit if name in (temperature, distractor) else "" for name in table]
    case = draw_choice(str, str.upper, str.lower)
    head = draw_choice(
        [[case(f"{name} ({suffix})" if suffix else name) for name, suffix in zip(table, units, strict=True)]],
        [[case(name) for name in table], units],
    )
    rows = table.to_numpy().tolist()[:: draw_choice(1, -1)]
    rows.insert(40, draw_choice([], [""] * len(units), rows[39]))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=separator,
        quoting=draw_choice(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        lineterminator=draw_choice("\n", "\r\n"),
    )
    preamble = draw_choice([], [["House 3"], []], [["Exported", "2024-03-09 10:00"], ["Serial", "1234"]])
    writer.writerows([*preamble, *head, *rows, *draw_choice([], [[], ["End of report"]])])
    path = tmp_path_factory.mktemp("dialect") / "export.csv"
    path.write_bytes(
        text.getvalue().encode(draw_choice("utf-8", "utf-8-sig", "utf-16", "gbk" if date == "日期" else "cp1252"))
    )

    result = greencast.read(path)
    assert result.index.tz_localize(None).tolist() == TIMES.tolist()
    np.testing.assert_allclose(result[["temperature", "humidity"]], np.c_[TEMPERATURE, HUMIDITY], atol=0.01)
