import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np

from greencast.site import archive
from tests.services.conftest import MockResponse
from tests.site.conftest import TEMPERATURE, make_weeks

# Written by 58f0de5 from make_weeks(mean=15), at 15:05 on 31 March and at 03:05 and 15:05 on 1 April, with a webhook.
FORMAT_1_ARCHIVE = Path(__file__).parent / "archive_format_1.sqlite"


def get_results(site):
    outcomes = site.load_summary()["outcomes"]
    return {(outcome["start"][5:13], alert["kind"]): alert for outcome in outcomes for alert in outcome["alerts"]}


def test_record_scores_alerts_as_shown_and_sent(site):
    site.write_settings("cold = 17\nheat = 28")
    table = make_weeks()
    warm = slice("2022-04-01 20:00", "2022-04-02 09:00")  # Other nights fall to 16 °C.
    table.loc[warm, TEMPERATURE] = table.loc[warm, TEMPERATURE].clip(18.5) + np.arange(27) % 3 / 10
    table.loc["2022-04-03 12:00":"2022-04-03 14:00", TEMPERATURE] += [2.0, 5, 8, 5, 2]
    for end in ["03-31 15:00", "04-01 15:00", "04-03 08:00", "04-04 12:00"]:
        site.run(table, end)
    results = get_results(site)
    first_run = "2022-03-31T15:05:00+00:00"
    right = {"kind": "cold", "result": "right", "level": "likely", "shown": first_run, "sent": first_run}
    assert results["03-31T19", "cold"] == right
    assert results["04-01T19", "cold"]["result"] == "false"
    assert results["04-03T09", "heat"]["result"] == "missed"
    text = site.load_page().text
    assert "Cold: right. Shown Thu 15:05, sent Thu 15:05." in text and "1 missed" in text
    low = table.loc["2022-03-31 19:00":"2022-04-01 08:30", TEMPERATURE].min()
    assert f"Thu 31, night’s lowThu 15:05{site.load_summary()['outcomes'][0]['predicted']:.1f} °C{low} °C" in text


def test_warning_that_later_runs_dropped_is_still_right(site):
    site.run(make_weeks(mean=15), "03-31 12:00")
    site.run(make_weeks(), "03-31 18:00")
    assert site.load_summary()["risks"]["cold"] == "unlikely"
    site.run(make_weeks(mean=15), "04-01 12:00")
    assert get_results(site)["03-31T19", "cold"]["result"] == "right"


def test_undelivered_warning_is_recorded_as_not_sent(site):
    site.server.fault = 500
    for end in ["03-31 15:00", "04-01 15:00"]:
        site.run(make_weeks(mean=15), end)
    assert "Cold: right. Shown Thu 15:05, not sent." in site.load_page().text


def test_format_1_is_migrated_whole_with_its_record(site):
    site.archive_path.parent.mkdir(parents=True)
    shutil.copy(FORMAT_1_ARCHIVE, site.archive_path)
    queries = [
        "SELECT * FROM forecasts",
        "SELECT * FROM periods",
        "SELECT id, written, events, delivered FROM messages",
    ]
    with closing(sqlite3.connect(site.archive_path)) as database:
        before = [database.execute(query).fetchall() for query in queries]
    with archive.open_archive(site.archive_path) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        assert [database.execute(query).fetchall() for query in queries] == before
    assert [len(rows) for rows in before] == [3, 4, 2]
    assert json.loads(zlib.decompress(before[0][0][3]))["risks"]["cold"] == "likely"
    (announced,) = site.run(make_weeks(mean=15), "04-01 16:00")  # Format 1 had sent nothing about this night.
    assert announced.period_start.startswith("2022-04-01T19")
    assert get_results(site)["03-31T19", "cold"]["sent"] == "2022-03-31T15:05:00+00:00"


def test_warning_sent_under_format_1_is_not_repeated(site):
    site.archive_path.parent.mkdir(parents=True)
    shutil.copy(FORMAT_1_ARCHIVE, site.archive_path)
    with closing(sqlite3.connect(site.archive_path)) as database, database:  # As it was after its first run.
        for table in ["forecasts", "periods", "messages"]:
            database.execute(f"DELETE FROM {table} WHERE written > '2022-04'")
        database.execute("UPDATE alerts SET level = 'likely'")
    assert not site.run(make_weeks(mean=15), "03-31 16:00")
    assert site.load_summary()["risks"]["cold"] == "likely"


def test_long_retry_after_defers_the_queue(site, start_server):
    responses = [MockResponse(429, "{}", {"Retry-After": "7000"})]
    site.server = start_server(lambda request: responses.pop() if responses else {})
    site.write_settings()
    table = make_weeks(mean=15)
    assert not site.run(table, "03-31 12:00") + site.run(table, "03-31 13:00")
    assert len(site.server.attempts) == 1 and site.result.undelivered
    assert len(site.run(table, "03-31 14:00")) == 1 and not site.result.undelivered


def test_rejected_message_does_not_block_later_ones(site, start_server):
    site.server = start_server(lambda request: {} if "C now" in request.body or "no longer" in request.body else 400)
    site.write_settings()
    table = make_weeks(mean=15)
    assert not site.run(table, "03-31 15:00")
    assert site.run(table, "04-01 03:00")[0].level == "now"
    site.run(make_weeks(), "04-01 16:00")
    assert "not sent again" in site.result.undelivered[0]
    site.run(make_weeks(), "04-01 17:00")
    assert not site.result.undelivered
