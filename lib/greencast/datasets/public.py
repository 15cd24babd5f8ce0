"""The public data sets as uncleaned tables. data/README.md has the provenance."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from greencast.datasets.download import fetch_dataset

GREENHOUSES = {
    "tomato": ("tomato_climate.csv", "tomato_weather.csv"),
    "cucumber": ("cucumber_reference.csv", "cucumber_weather.csv"),
    "cucumber_aicu": ("cucumber_aicu.csv", "cucumber_weather.csv"),
    "cucumber_croperators": ("cucumber_croperators.csv", "cucumber_weather.csv"),
}
INSIDE_COLUMNS = {
    "Tair": "temperature",
    "air_temp": "temperature",
    "RHair": "humidity",
    "relative_hum": "humidity",
    "CO2air": "co2",
    "VentLee": "vent_lee",
    "Ventwind": "vent_wind",
    "EnScr": "energy_screen",
    "BlackScr": "blackout_screen",
    "AssimLight": "lamps",
    "lamp_status": "lamps",
    "PipeLow": "pipe_low",
    "PipeGrow": "pipe_grow",
}
OUTSIDE_COLUMNS = {
    "Tout": "outside_temperature",
    "Rhout": "outside_humidity",
    "Iglob": "radiation",
    "Windsp": "wind_speed",
    "Rain": "rain",
    "Pyrgeo": "net_longwave",
}
IFLYTEK_SENSORS = ["outside_temperature", "outside_humidity", "outside_pressure", "humidity", "pressure"]
IFLYTEK_UTC_OFFSET = pd.Timedelta(hours=8)


class Competition(NamedTuple):
    """The iFLYTEK tables, in corrected local time. `temperature` is the label in each."""

    train: pd.DataFrame
    test: pd.DataFrame
    round_two: pd.DataFrame


def load_greenhouse(name: str, raw_directory: Path = Path("data/raw")) -> pd.DataFrame:
    """Return the Bleiswijk compartment `name` with the site's weather, on a time-zone-naive 5-minute index."""
    if name not in GREENHOUSES:
        raise KeyError(f"name should be one of {', '.join(GREENHOUSES)}; got {name!r}.")
    paths = [fetch_dataset(file_name, raw_directory) for file_name in GREENHOUSES[name]]
    inside, outside = (pd.read_csv(path, skipinitialspace=True) for path in paths)
    if name == "tomato":
        inside.index, outside.index = _parse_serial_days(inside["time"]), _parse_serial_days(outside["%time"])
    else:  # The cucumber weather has no time of day, so it joins by row.
        inside.index = outside.index = _parse_serial_days(inside["GHtime"])
    table = inside.filter(INSIDE_COLUMNS).join(outside.filter(OUTSIDE_COLUMNS), how="outer")
    # Rounding removes interpolation noise such as 19.999999993, which would hide a stuck sensor.
    table = table.rename(columns=INSIDE_COLUMNS | OUTSIDE_COLUMNS).astype(float).round(3)
    return table.loc[table["temperature"].first_valid_index() : table["temperature"].last_valid_index()]


def load_iflytek(raw_directory: Path = Path("data/raw")) -> Competition:
    """Return the LightGBM paper's data (round 1, with its test labels) and the labelled days of round 2."""
    with zipfile.ZipFile(fetch_dataset("iflytek_2020.zip", raw_directory), metadata_encoding="gbk") as archive:

        def read_csv(name: str, columns: list[str]) -> pd.DataFrame:
            # Columns are selected by position: in test.csv, indoor pressure has the header "temperature".
            rows = pd.read_csv(archive.open(f"数据/{name}.csv"), index_col="time")
            table = rows.iloc[:, -len(columns) :].set_axis(columns, axis="columns").astype(float)
            return table.set_axis(pd.to_datetime(table.index, unit="s") + IFLYTEK_UTC_OFFSET)

        columns = [*IFLYTEK_SENSORS, "temperature"]
        test = read_csv("初赛/test/test", IFLYTEK_SENSORS).join(read_csv("初赛/答案/answer", ["temperature"]))
        tables = read_csv("初赛/train/train", columns), test, read_csv("复赛/train/train", columns)
    return Competition(*(table.set_axis(to_competition_timestamps(table.index, -1)).sort_index() for table in tables))


def to_competition_timestamps(times: pd.Index, direction: int = 1) -> pd.Index:
    """Delay hours 0 and 12 of `times` by 12 hours, as the iFLYTEK files do. `direction=-1` is the inverse."""
    return times + direction * pd.to_timedelta(12 * (times.hour % 12 == 0), unit="h").rename(times.name)


def _parse_serial_days(days: pd.Series) -> pd.DatetimeIndex:
    times = pd.to_datetime(days, unit="D", origin="1899-12-30")
    return pd.DatetimeIndex(times, name="time").round("5min").as_unit("us")
