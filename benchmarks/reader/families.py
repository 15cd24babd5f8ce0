"""Families of generated layouts. Each function draws one layout; the held-back ones are never used for tuning."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from benchmarks.reader import vocabulary
from benchmarks.reader.rendering import ExportLayout
from benchmarks.reader.vocabulary import ENGLISH_HEADERS, STANDARD_UNITS

type Cells = list[tuple[str, str]]  # Each column's header and row template.
AIR = ["temperature", "humidity"]
WEATHER = ["outside_temperature", "outside_humidity", "radiation", "wind_speed"]
TEMPERATURE_DECOYS = [
    "soil",
    "water",
    "leaf",
    "pipe",
    "cpu",
    "box",
    "dew_point",
    "wet_bulb",
    "heat_index",
    "temperature_max",
    "temperature_min",
    "heating_setpoint",
    "ventilation_setpoint",
]
HUMIDITY_DECOYS = [
    "soil_moisture",
    "absolute_humidity",
    "humidity_deficit",
    "humidity_setpoint",
    "battery",
    "opening",
    "vpd",
]
WEATHER_DECOYS = [
    "gust",
    "direction",
    "wind_chill",
    "pressure",
    "net_radiation",
    "soil_heat_flux",
    "longwave",
    "radiation_sum",
    "par",
    "lux",
]


def choose_one[Item](rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def choose_several[Item](rng: Generator, items: Sequence[Item], min_count: int, max_count: int) -> list[Item]:
    return [items[index] for index in rng.permutation(len(items))[: rng.integers(min_count, max_count + 1)]]


def shuffle_items[Item](rng: Generator, items: Sequence[Item]) -> list[Item]:
    return choose_several(rng, items, len(items), len(items))


def draw_cells(
    rng: Generator,
    quantities: Sequence[str],
    headers: Mapping[str, Sequence[str]] = ENGLISH_HEADERS,
    style: str | None = None,
) -> Cells:
    """Return a column per quantity, in random order. `style` formats a header from its name and unit."""
    style = style or choose_one(rng, ["{} ({})", "{} [{}]", "{} {}", "{}"])
    return [
        (style.format(choose_one(rng, headers[quantity]), STANDARD_UNITS[quantity]), f"<{quantity} 1>")
        for quantity in shuffle_items(rng, quantities)
    ]


def draw_time_cells(rng: Generator, formats: Sequence[str] = vocabulary.COMMON_TIME_FORMATS) -> Cells:
    return [(choose_one(rng, ["Time", "Timestamp", "Date/Time", "datetime"]), f"<{choose_one(rng, formats)}>")]


def build_layout(rng: Generator, cells: Cells, separator: str | None = None, **fields: Any) -> ExportLayout:
    """Return a layout of one header line and one row per time, in a random dialect; `fields` override any part."""
    separator = separator or choose_one(rng, [",", ",", ";", "\t"])
    defaults: dict[str, Any] = {
        "head": [separator.join(header for header, _ in cells)],
        "rows": [separator.join(template for _, template in cells)],
        "decimal": choose_one(rng, ".,") if separator == ";" else ".",
        "interval": choose_one(rng, ["5min", "10min", "15min", "30min", "1h"]),
        "newline": choose_one(rng, ["\n", "\r\n"]),
        "trim_zeros": bool(rng.random() < 0.3),
    }
    return ExportLayout(**(defaults | fields))


def draw_plain(rng: Generator) -> ExportLayout:
    cells = draw_cells(rng, AIR + choose_several(rng, [*WEATHER, "co2"], 0, 4))
    return build_layout(rng, draw_time_cells(rng) + cells, order=choose_one(rng, ["ascending", "descending"]))


def draw_time_formats(rng: Generator) -> ExportLayout:
    return build_layout(rng, draw_time_cells(rng, vocabulary.TIME_FORMATS) + draw_cells(rng, AIR), ",")


def draw_split_times(rng: Generator) -> ExportLayout:
    time_cells = [(header, f"<{code}>") for header, code in choose_one(rng, vocabulary.SPLIT_TIME_COLUMNS).items()]
    counter_cells = choose_several(rng, [("No", "<row 0>"), ("Station", "101")], 0, 1)
    return build_layout(rng, counter_cells + time_cells + draw_cells(rng, AIR), interval="1h")


def _draw_translation(rng: Generator, group: str) -> ExportLayout:
    language = choose_one(rng, list(vocabulary.LANGUAGES[group].values()))
    optional_quantities = ["outside_temperature", "radiation", "soil", "soil_moisture", "dew_point"]
    quantities = AIR + choose_several(rng, optional_quantities, 1, 4)
    cells = draw_cells(rng, quantities, {quantity: [language[quantity]] for quantity in quantities})
    time_cell = (language["time"], choose_one(rng, ["<%Y-%m-%d %H:%M>", "<%d.%m.%Y %H:%M:%S>"]))
    encoding = choose_one(rng, ["utf-8", "utf-8-sig", "utf-16", language["encoding"]])
    questions = ["encoding"] if encoding in ("cp1250", "cp1254") else []  # The manual does not promise these two.
    return build_layout(rng, [time_cell, *cells], encoding=encoding, questions=questions)


def draw_common_languages(rng: Generator) -> ExportLayout:
    return _draw_translation(rng, "common")


def draw_other_languages(rng: Generator) -> ExportLayout:
    return _draw_translation(rng, "other")


def draw_units(rng: Generator) -> ExportLayout:
    label, unit = choose_one(rng, [("°F", "F"), ("deg F", "F"), ("Fahrenheit", "F"), ("F", "F"), ("K", "K"), ("℃", "")])
    wind_label, wind_unit = choose_one(
        rng, [("km/h", "km/h"), ("km/hr", "km/h"), ("mph", "mph"), ("mp/h", "mph"), ("kn", "knots")]
    )
    radiation_label, radiation_unit = choose_one(
        rng, [("kW/m²", "kW"), ("J/cm²", "J/cm2"), ("MJ/m2", "MJ/m2"), ("kJ/m²", "kJ/m2")]
    )
    cells = [
        (f"Air temperature ({label})", f"<temperature {unit} 2>".replace("  ", " ")),
        (f"Outside temperature ({label})", f"<outside_temperature {unit} 2>".replace("  ", " ")),
        choose_one(rng, [("Humidity (%)", "<humidity 1>"), ("Humidity (0-1)", "<humidity fraction 3>")]),
        (f"Wind speed ({wind_label})", f"<wind_speed {wind_unit} 1>"),
        (f"Solar radiation ({radiation_label})", f"<radiation {radiation_unit} 4>"),
    ]
    return build_layout(rng, draw_time_cells(rng) + shuffle_items(rng, cells))


def draw_vendor_prefixes(rng: Generator) -> ExportLayout:
    """Every header repeats a device name, which may itself contain a keyword."""
    prefix = choose_one(rng, vocabulary.DEVICE_PREFIXES)
    cells = draw_cells(rng, AIR + choose_several(rng, ["dew_point", "battery", "soil", "co2", "vpd"], 1, 3))
    return build_layout(rng, draw_time_cells(rng) + [(prefix + header, template) for header, template in cells])


def draw_temperature_decoys(rng: Generator) -> ExportLayout:
    return build_layout(
        rng, draw_time_cells(rng) + draw_cells(rng, AIR + choose_several(rng, TEMPERATURE_DECOYS, 2, 6))
    )


def draw_humidity_decoys(rng: Generator) -> ExportLayout:
    """A third of these have no air humidity, so that no decoy may take its role."""
    quantities = choose_one(rng, [AIR, AIR, ["temperature"]]) + choose_several(rng, HUMIDITY_DECOYS, 2, 4)
    return build_layout(rng, draw_time_cells(rng) + draw_cells(rng, quantities))


def draw_weather_decoys(rng: Generator) -> ExportLayout:
    quantities = AIR + choose_several(rng, WEATHER, 1, 4) + choose_several(rng, WEATHER_DECOYS, 3, 6)
    return build_layout(rng, draw_time_cells(rng) + draw_cells(rng, quantities))


def draw_abbreviations(rng: Generator) -> ExportLayout:
    quantities = AIR + choose_several(rng, list(vocabulary.ABBREVIATED_HEADERS)[2:], 2, 6)
    cells = draw_cells(rng, quantities, vocabulary.ABBREVIATED_HEADERS, choose_one(rng, ["{}", "{}_Avg", "{} [{}]"]))
    return build_layout(rng, draw_time_cells(rng) + cells)


def _draw_houses(rng: Generator) -> list[str]:
    return choose_several(rng, choose_one(rng, vocabulary.HOUSE_NAMES), 2, 3)


def draw_wide_houses(rng: Generator) -> ExportLayout:
    houses = _draw_houses(rng)
    style = choose_one(rng, ["{0} {1}", "{1} {0}", "{0} - {1}", "{1} ({0})"])
    headers = {quantity: choose_one(rng, ENGLISH_HEADERS[quantity][:3]) for quantity in AIR}
    cells = [
        (style.format(house, header), f"<{quantity}@{number} 1>")
        for number, house in enumerate(houses, 1)
        for quantity, header in headers.items()
    ]
    return build_layout(
        rng, draw_time_cells(rng) + cells + draw_cells(rng, choose_several(rng, WEATHER, 0, 2)), houses=houses
    )


def draw_stacked_houses(rng: Generator) -> ExportLayout:
    houses = _draw_houses(rng)
    label_cell = (
        choose_one(rng, ["Sensor", "Location", "device_id", "Name", "Compartment", "Where", "node"]),
        "{house}",
    )
    cells = shuffle_items(rng, [*draw_time_cells(rng), label_cell]) + draw_cells(rng, AIR)
    layout = build_layout(rng, cells, houses=houses, order=choose_one(rng, ["ascending", "series"]))
    template = layout.rows[0].replace(" 1>", "@{number} 1>")
    return replace(layout, rows=[template.format(house=house, number=number) for number, house in enumerate(houses, 1)])


def draw_name_value(rng: Generator) -> ExportLayout:
    """One row per reading, with the quantity's name, and sometimes its unit, in a column."""
    name_header, value_header = choose_one(
        rng,
        [
            ("name", "value"),
            ("Parameter", "Reading"),
            ("metric", "val"),
            ("Channel", "Measurement"),
            ("topic", "payload"),
        ],
    )
    has_unit_column = bool(rng.random() < 0.5)
    cells = [
        *draw_time_cells(rng),
        (name_header, "{name}"),
        (value_header, "<{quantity} 1>"),
        *[("unit", "{unit}")] * has_unit_column,
    ]
    layout = build_layout(rng, cells, order=choose_one(rng, ["ascending", "series"]))
    quantities = shuffle_items(rng, AIR + choose_several(rng, ["co2", "soil", "battery", "outside_temperature"], 0, 3))
    rows = [
        layout.rows[0].format(
            name=choose_one(rng, ENGLISH_HEADERS[quantity]), quantity=quantity, unit=STANDARD_UNITS[quantity]
        )
        for quantity in quantities
    ]
    return replace(layout, rows=rows)


def draw_preambles(rng: Generator) -> ExportLayout:
    separator = choose_one(rng, ",;\t")
    layout = build_layout(rng, draw_time_cells(rng) + draw_cells(rng, AIR), separator)
    preamble, footer = (
        [line.format(separator) for line in choose_one(rng, blocks)]
        for blocks in (vocabulary.PREAMBLES, vocabulary.FOOTERS)
    )
    return replace(layout, head=preamble + layout.head, foot=footer)


def draw_multi_row_headers(rng: Generator) -> ExportLayout:
    """Names, units, channel numbers and statistics each have a row, and the unit may be °F."""
    quantities = shuffle_items(
        rng, AIR + choose_several(rng, ["soil", "dew_point", "radiation", "outside_temperature", "battery"], 1, 4)
    )
    is_fahrenheit = bool(rng.random() < 0.4)
    units = [
        "°F" if is_fahrenheit and STANDARD_UNITS[quantity] == "°C" else STANDARD_UNITS[quantity]
        for quantity in quantities
    ]
    cells = draw_time_cells(rng) + [
        (choose_one(rng, ENGLISH_HEADERS[quantity]), f"<{quantity}{' F' * (unit == '°F')} 1>")
        for quantity, unit in zip(quantities, units, strict=True)
    ]
    separator = choose_one(rng, ",;\t")
    layout = build_layout(rng, cells, separator)
    channel_row = separator.join(["", *(f"CH{index + 1}" for index in range(len(quantities)))])
    statistic_row = separator.join(["", *["Avg"] * len(quantities)])
    lower_rows = shuffle_items(rng, [separator.join(["", *units]), *choose_several(rng, [statistic_row], 0, 1)])
    return replace(layout, head=choose_several(rng, [channel_row], 0, 1) + layout.head + lower_rows)


def draw_units_in_cells(rng: Generator) -> ExportLayout:
    temperature = choose_one(
        rng, ["<temperature 1> °C", "<temperature 1>C", "<temperature F 1>°F", "<temperature F 1> F"]
    )
    humidity = choose_one(rng, ["<humidity 1>%", "<humidity 0> %", "<humidity 1> %RH"])
    cells = [("Time", "<%Y-%m-%d %H:%M:%S>"), ("Temperature", temperature), ("Humidity", humidity)]
    cells += choose_several(
        rng, [("Pressure", "<pressure 1> hPa"), ("Battery", "<battery 0>%"), ("Wind", "<wind_speed km/h 1> km/h")], 0, 2
    )
    return build_layout(rng, cells, choose_one(rng, [",", ";", "\t", "    ", " | "]))


def draw_containers(rng: Generator) -> ExportLayout:
    cells = [("time", "<%Y-%m-%d %H:%M:%S>"), *draw_cells(rng, AIR + choose_several(rng, WEATHER, 0, 2))]
    suffix = choose_one(rng, ["csv.gz", "zip", "xlsx", "parquet", "json"])
    if suffix != "json":
        return build_layout(rng, cells, ",", file=f"export.{suffix}")
    members = [
        f'"{header}": "{template}"' if "%" in template else f'"{header}": {template}' for header, template in cells
    ]
    return build_layout(
        rng,
        cells,
        ",",
        file="export.json",
        head=["["],
        rows=["{" + ", ".join(members) + "}"],
        foot=["]"],
        row_suffix=",",
    )


def draw_ambiguous(rng: Generator) -> ExportLayout:
    """The file does not state its unit, or does not name its columns: a question is a correct outcome."""
    if rng.random() < 0.5:
        cells = [("Temperature", "<temperature F 1>"), ("Humidity", "<humidity 1>")]
        return build_layout(rng, draw_time_cells(rng) + cells, questions=["unit"])
    style = choose_one(rng, ["field{}", "CH{}", "Value {}"])
    quantities = shuffle_items(rng, AIR + choose_several(rng, ["pressure", "lux", "co2"], 0, 2))
    cells = [(style.format(number), f"<{quantity} 1>") for number, quantity in enumerate(quantities, 1)]
    return build_layout(rng, draw_time_cells(rng) + cells, questions=["temperature", "humidity"])


FAMILIES: dict[str, Callable[[Generator], ExportLayout]] = {
    function.__name__.removeprefix("draw_"): function
    for function in (
        draw_plain,
        draw_time_formats,
        draw_common_languages,
        draw_units,
        draw_vendor_prefixes,
        draw_temperature_decoys,
        draw_humidity_decoys,
        draw_wide_houses,
        draw_name_value,
        draw_preambles,
        draw_containers,
        draw_ambiguous,
        draw_split_times,
        draw_other_languages,
        draw_weather_decoys,
        draw_abbreviations,
        draw_stacked_houses,
        draw_multi_row_headers,
        draw_units_in_cells,
    )
}
HELD_BACK_FAMILIES = (
    "split_times",
    "other_languages",
    "weather_decoys",
    "abbreviations",
    "stacked_houses",
    "multi_row_headers",
    "units_in_cells",
)
