import html
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from greencast.site import house_forecasts, house_pool
from greencast.site.configuration import make_slugs

MEANS = {"House 1": 20, "House 2": 10, "House 10": 14}


def load_summaries(directory="out"):
    loaded = [json.loads(path.read_text()) for path in Path(directory).glob("*/outlook.json")]
    return {summary["house"]: summary for summary in loaded}


@pytest.fixture
def write_exports(make_readings):
    """`write_exports(layout)` writes three houses and their weather, and returns the quoted file names."""
    houses = {name: make_readings(mean, humidity=mean + 50) for name, mean in MEANS.items()}
    outside = make_readings(5)["temperature (°C)"].rename("outside temperature (°C)")

    def save(layout):
        if layout == "files":
            tables = {f"{name} 2025-05": table for name, table in houses.items()} | {"weather": outside.rename("temp")}
        elif layout == "sensor column":
            tables = {
                "all": pd.concat(houses | {"Outside": make_readings(5)}, names=["sensor"]).reset_index(0).sort_index()
            }
        else:
            wide = pd.concat([table.add_prefix(f"{name} ") for name, table in houses.items()] + [outside], axis=1)
            tables = {"all": wide if layout == "wide" else wide.melt(ignore_index=False, var_name="name")}
        for name, table in tables.items():
            table.to_csv(f"{name}.csv")
        return " ".join(f"'{name}.csv'" for name in tables)

    return save


@pytest.mark.parametrize("layout", ["wide", "long", "sensor column", "files"])
def test_each_house_gets_its_columns_and_shared_weather(command, write_exports, layout):
    files = write_exports(layout)
    command(f"forecast {files} --all --out out")
    summaries = load_summaries()
    assert set(summaries) == set(MEANS)
    for name, mean in MEANS.items():
        assert summaries[name]["now"]["temperature"] == pytest.approx(mean + 1, abs=1)
        assert summaries[name]["now"]["humidity"] == pytest.approx(mean + 49, abs=1)
        assert "outside_temperature" in summaries[name]["columns"]
    links = re.findall(r'href="([^"]+)"', Path("out/index.html").read_text())
    assert links == ["house-2/report.html", "house-10/report.html", "house-1/report.html"]
    command(f"init {files} --out sites/site.toml")
    command("run sites/site.toml")
    assert {name: summary["hours"] for name, summary in load_summaries("sites/outlook").items()} == {
        name: summary["hours"] for name, summary in summaries.items()
    }
    assert "exists" in command(f"init {files} --out sites/site.toml", 2)


def test_worker_processes_give_the_same_files(command, write_exports, monkeypatch):
    files = write_exports("wide")
    command(f"forecast {files} --all --out serial")
    monkeypatch.setattr(house_pool, "MIN_HOUSE_COUNT", 1)
    monkeypatch.setattr(house_pool.os, "process_cpu_count", lambda: 2)
    monkeypatch.setattr(house_forecasts, "forecast", None)  # Only another process can forecast.
    command(f"forecast {files} --all --out pooled")
    for slug in ["house-1", "house-2", "house-10"]:
        assert Path("pooled", slug, "forecast.csv").read_text() == Path("serial", slug, "forecast.csv").read_text()


def test_every_output_names_an_unused_temperature(command, make_readings):
    table = make_readings()
    table.assign(**{"box temperature (°C)": table["temperature (°C)"] + 4}).to_csv("house.csv")
    note = "rather than 'box temperature (°C)'"
    assert note in command("forecast house.csv --all --out out")
    assert note in html.unescape(Path("out/index.html").read_text())
    assert note in command("fit house.csv --method persistence --out model")
    assert note in command("predict house.csv --model model --out forecast.csv")


def test_failing_house_does_not_stop_others(command, make_readings):
    make_readings().to_csv("east.csv")
    make_readings()[-30:].to_csv("west.csv")
    Path("north.csv").write_text("")
    assert "west: The history is too short" in command("forecast east.csv west.csv north.csv --all --out out", 2)
    assert Path("out/index.html").read_text().count("The forecast failed") == 2
    assert len(load_summaries()["east"]["hours"]) == 24 and "failed" in load_summaries()["west"]


def test_house_missing_from_export_is_marked_failed(command, write_exports):
    command(f"forecast {write_exports('wide')} --all --out out")
    pd.read_csv("all.csv").assign(**{"House 2 temperature (°C)": None}).to_csv("all.csv", index=False)
    assert "House 2 temperature (°C)' has no readings" in command("forecast all.csv --all --out out", 2)
    assert "failed" in load_summaries()["House 2"]


def test_house_names_are_sanitized_in_paths_and_pages(command, make_readings):
    assert make_slugs(["../up", "a/b", "A b", "index.html", "..."])[::3] == ["up", "index-html"]
    assert len(set(make_slugs(["a/b", "A b", "", "?"]))) == 4
    pd.concat({'../<b>"x': make_readings(), "温室 1": make_readings(22)}, names=["sensor"]).reset_index(0).to_csv(
        "all.csv"
    )
    command("init all.csv")
    command("run site.toml")
    assert (
        set(load_summaries("outlook")) == {'../<b>"x', "温室 1"}
        and '<b>"x' not in Path("outlook/index.html").read_text()
    )
