"""A house that goes silent or missing is never reported as safe, nor as recovered."""

import re
import shutil

import pandas as pd
import pytest

import greencast
from greencast.outlook.formatting import format_timestamps
from tests.site.conftest import HUMIDITY, TEMPERATURE, make_weeks


def join_houses(*names, **means):
    tables = [make_weeks(means.get(name, 20), seed=seed).add_prefix(f"{name} ") for seed, name in enumerate(names)]
    return pd.concat(tables, axis="columns", sort=True)


def test_dead_logger_with_fast_clock_is_never_current(site):
    table = make_weeks()
    (future,) = site.run(table, "03-31 22:00", now="03-31 12:00")
    assert "10 hours in the future" in future.message
    sent = [alert for hour in (14, 16, 22, 23) for alert in site.run(table, "03-31 22:00", now=f"03-31 {hour}:00")]
    assert [alert.message.partition(".")[0] for alert in sent] == ["No new reading has arrived for 4 hours"]
    assert set(site.load_summary()["risks"].values()) == {"unknown"} and site.load_summary()["data_age_hours"] == 11
    assert "box unlikely" not in site.load_page().markup + site.load_page("index.html").markup
    assert "The readings are current again." in [alert.message for alert in site.run(table, "04-01 00:00")]


@pytest.mark.parametrize("row_index", [-1, -3])
def test_row_dated_hours_ahead_does_not_hide_cold(site, row_index):
    table = make_weeks()[:"2022-03-31 22:00"]
    table.iloc[-6:, 0] = [15, 12.5, 10, 8.2, 7, 6]
    lines = table.to_csv().splitlines()
    lines.insert(len(lines) + row_index + 1, "2022-04-01 07:00:00,17.1,68")
    (site.directory / "log.csv").write_text("\n".join(lines) + "\n")
    greencast.run(site.directory / "site.toml", pd.Timestamp("2022-03-31 22:05", tz="UTC"))
    summary = site.load_summary()
    assert (summary["now"]["temperature"], summary["risks"]["cold"]) == (6, "now")
    assert "data" not in [alert["kind"] for alert in summary["alerts"]]
    assert "C now" in site.server.requests[0].body and "Cold below 12 °C now" in site.load_page().text


def test_drop_to_a_repeated_value_raises_cold(site):
    table = make_weeks()
    table.loc["2022-03-31 21:30":"2022-03-31 22:00", TEMPERATURE] = 7.5
    assert ("cold", "now") in [(alert.kind, alert.level) for alert in site.run(table, "03-31 22:00")]


def test_logger_with_slow_clock_still_raises_cold(site):
    table = make_weeks(mean=10)
    sent = site.run(table, "03-31 03:00", now="03-31 11:00")
    assert {("cold", "now"), ("data", "now")} <= {(alert.kind, alert.level) for alert in sent}
    assert "Cold below 12 °C at the last reading." in site.load_page().text


@pytest.mark.parametrize("is_first_run", [False, True])
@pytest.mark.parametrize("mean", [10, 20])
def test_house_silent_for_two_days_has_no_present_or_tonight(site, mean, is_first_run):
    table = make_weeks(mean)
    if not is_first_run:
        site.run(table, "03-31 22:00")
    (stale,) = site.run(table, "03-31 22:00", now="04-02 22:00")
    summary = site.load_summary()
    assert "48 hours old" in stale.message and [alert["kind"] for alert in summary["alerts"]] == ["data"]
    assert set(summary["risks"].values()) == {"unknown"}
    assert [period["name"] for period in summary["periods"]] == ["Thursday night", "Friday", "Friday night"]
    for path in ["log/report.html", "index.html"]:
        assert not re.search(r"(?i)°C now|unlikely|tonight|No risk", site.load_page(path).text)


@pytest.mark.parametrize("layout", ["columns", "rows"])
def test_house_silent_beside_others_has_no_present_or_tonight(site, layout):
    north, south = make_weeks(10), make_weeks()
    for end in ["03-31 22:00", "04-02 22:00"]:
        houses = {"North": north[:"2022-03-31 22:00"], "South": south}
        table = pd.concat([rows.add_prefix(f"{name} ") for name, rows in houses.items()], axis="columns", sort=True)
        table = table.assign(**{"outside temperature (°C)": make_weeks(5, seed=1)[TEMPERATURE]})
        if layout == "rows":
            table = pd.concat(houses, names=["sensor"]).reset_index(0).sort_index()
        sent = site.run(table, end)
    assert [(alert.house, alert.kind, alert.level) for alert in sent] == [("North", "data", "now")]
    assert not re.search(r"\d{4}-\d\d-\d\d", sent[0].message)
    assert [alert["kind"] for alert in site.load_summary("north")["alerts"]] == ["data"]
    assert not re.search(r"(?i)°C now|unlikely|tonight", site.load_page("north/report.html").text)
    assert "2 houses: 0 at risk, 1 in trouble" in site.load_page("index.html").text


@pytest.mark.parametrize("names", [["North", "South"], ["North", "South", "West"]])
@pytest.mark.parametrize("lost_columns", ["South", "South temperature"])
def test_house_that_loses_its_column_stays_failed_until_removed(site, names, lost_columns):
    table = join_houses(*names)
    assert not site.run(table, "03-31 12:00")
    table = table.drop(columns=table.filter(like=lost_columns))
    (failed,) = site.run(table, "03-31 13:00")
    assert failed.house == "South" and "no longer in the files" in failed.message
    assert not site.run(table, "04-15 13:00")
    assert {result.house for result in site.result.houses.values()} == set(names)
    assert site.load_summary("north")["columns"]["humidity"] == f"North {HUMIDITY}"
    assert "failed" in site.load_summary("south") and "1 in trouble" in site.load_page("index.html").text
    shutil.rmtree(site.output_directory / "south")
    assert not site.run(table, "04-15 14:00")
    assert "0 in trouble" in site.load_page("index.html").text


def test_house_keeps_name_and_directory_when_others_join(site):
    site.run(join_houses("North"), "03-31 12:00")
    assert not site.run(join_houses("North", "Log!"), "03-31 13:00")
    assert site.load_summary("log")["columns"]["temperature"] == f"North {TEMPERATURE}"
    assert len(site.result.houses) == 2


def test_index_puts_frost_before_dead_humidity_sensors(site):
    table = join_houses("Alder", "Birch", "Cedar", Cedar=15)
    table.loc["2022-03-31":, [f"Alder {HUMIDITY}", f"Birch {HUMIDITY}"]] = None
    site.run(table, "03-31 15:00")
    index = site.load_page("index.html")
    assert re.search("<h1>(.*)</h1>", index.markup)[1] == "3 houses: 1 at risk, 2 in trouble"
    assert re.findall(r'href="(\w+)/', index.markup) == ["cedar", "alder", "birch"]
    assert 'href="../index.html"' in site.load_page("cedar/report.html").markup


def test_timestamps_in_errors_are_respelled_unless_quoted():
    message = "From 2025-04-21 21:35:00+02:00 on; '2025-04-21 21:35:00' and 2025-13-45 00:00:00 are invalid."
    assert format_timestamps(message) == message.replace("2025-04-21 21:35:00+02:00", "Mon 21 Apr 2025, 21:35")
