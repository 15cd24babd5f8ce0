"""Each night or day at risk has its own alert, from the logger file to the message, the JSON and the page."""

import shutil

import numpy as np
import pandas as pd

from greencast.site import advance_warnings
from tests.site.conftest import TEMPERATURE, make_weeks


def test_each_cold_night_is_announced_once_before_its_crossing(site):
    sent = site.replay(make_weeks(mean=15), "03-31 15:00", "04-03 03:00", "2h")
    for night in ["2022-03-31T19", "2022-04-01T19", "2022-04-02T19"]:
        advance, crossing = (alert for alert in sent if alert.period_start.startswith(night))
        assert (advance.kind, advance.level, crossing.level) == ("cold", "likely", "now")
        lead = pd.Timestamp(f"2022-{crossing.time}") - pd.Timestamp(f"2022-{advance.time}")
        assert pd.Timedelta(hours=8) <= lead <= pd.Timedelta(hours=36)
        assert "likely tonight" in advance.message
    assert len(sent) == 6


def test_site_that_runs_once_a_day_is_warned_at_each_run(site):
    sent = site.replay(make_weeks(mean=15), "03-31 08:00", "04-02 08:00", "24h")
    assert [(alert.time[:5], alert.period_start[5:10]) for alert in sent] == [
        (day, day) for day in ["03-31", "04-01", "04-02"]
    ]


def test_busy_house_gets_next_warning_with_its_crossing(site, monkeypatch):
    monkeypatch.setattr(advance_warnings, "BUSY_MESSAGE_COUNT", 1)
    monkeypatch.setattr(advance_warnings, "FULL_MESSAGE_COUNT", 1)
    sent = site.replay(make_weeks(mean=15), "03-31 15:00", "04-02 15:00", "2h")
    assert len(site.server.requests) == 3
    assert [alert.level for alert in sent] == ["likely", "now", "likely", "now", "likely"]


def test_nearer_period_is_named_beside_a_likelier_one(site):
    table = make_weeks(mean=15)
    table.loc["2022-03-31 06:00":"2022-03-31 20:30", TEMPERATURE] += np.minimum(np.arange(30) / 2.5, 4)  # A mild day.
    site.run(table, "03-31 20:30")
    tonight, _, next_night = (period.get("low") for period in site.load_summary()["periods"])
    site.write_settings(f"cold = {(tonight + next_night) / 2:.2f}")
    shutil.rmtree(site.output_directory)
    assert ["tonight" in alert.message for alert in site.run(table, "03-31 20:30")] == [False, True]
    messages = [alert["message"] for alert in site.load_summary()["alerts"]]
    assert "is likely Friday night" in messages[0] and "is possible tonight" in messages[1]
    assert all(message in site.load_page().text for message in messages)
    assert "is possible tonight; likely Friday night." in site.load_page("index.html").text


def test_announced_night_is_withdrawn_when_its_risk_vanishes(site):
    assert [alert.level for alert in site.run(make_weeks(mean=15), "03-31 12:00")] == ["likely"]
    (cleared,) = site.run(make_weeks(), "03-31 13:00")
    assert cleared.message.startswith("Cold is no longer expected.")
    assert not site.run(make_weeks(), "03-31 14:00")
    assert [alert.level for alert in site.run(make_weeks(mean=15), "03-31 15:00")] == ["likely"]


def test_reading_that_hovers_at_the_threshold_is_sent_once(site):
    table = make_weeks(mean=15)
    table.loc["2022-04-01 00:00":"2022-04-01 01:30", TEMPERATURE] = [11.8, 12.2, 11.7, 12.3]
    assert "now" in [alert.level for alert in site.run(table, "04-01 00:00")]
    assert not site.replay(table, "04-01 00:30", "04-01 02:00", "30min")


def test_second_crossing_of_one_night_is_sent(site):
    table = make_weeks(mean=15, swing=1)
    table.loc["2022-03-31 20:00":"2022-03-31 21:00", TEMPERATURE] = [13, 11.5, 11]
    table.loc["2022-04-01 04:00":"2022-04-01 05:00", TEMPERATURE] = [13, 11.4, 11.2]
    sent = site.run(table, "03-31 21:00") + site.run(table, "04-01 05:00")
    assert [alert.level for alert in sent if alert.kind == "cold"].count("now") == 2


def test_current_period_includes_its_readings(site):
    table = make_weeks(swing=8)
    site.run(table, "03-31 18:00")
    today = site.load_summary()["periods"][0]
    high = table.loc["2022-03-31 09:00":"2022-03-31 18:00", TEMPERATURE].max()
    assert (today["name"], today["start"], today["high"]) == ("today", "2022-03-31T09:00:00+00:00", high)
    assert f"Today’s high{high} °Cmeasured" in site.load_page().text
