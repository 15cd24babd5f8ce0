import json

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.simulation.sample import Setpoints


def simulate_heated_house(night=17.0, power=220):
    table = greencast.simulate(20, 1, setpoints=Setpoints(night, 21, power), faults=False)[:"2024-02-20 15:55"]
    hour = table.index.hour + table.index.minute / 60
    return table.assign(heating_setpoint=np.interp(hour, [5, 8, 18, 21], [night, 21, 21, night]).round(1))


def test_lower_heating_forecast_matches_simulation():
    outlook = greencast.forecast(
        simulate_heated_house(), what_if={"heating": -2}, thresholds=greencast.thresholds(cold=16)
    )
    simulated = greencast.simulate(21, 1, setpoints=Setpoints(15, 19), faults=False)
    expected = simulated.loc["2024-02-20 23:00":"2024-02-21 04:55"]
    night = outlook.alternative.hourly.loc["2024-02-20 23:00":"2024-02-21 04:00"]
    assert night["temperature"].mean() == pytest.approx(expected["temperature"].mean(), abs=0.6)
    summary = outlook.summary()
    assert summary["what_if"]["risks"]["cold"] == "likely" != summary["risks"]["cold"]
    assert all("eating -2.0 °C" in text for text in (str(outlook), outlook.html()))


def test_planned_setpoints_are_main_scenario_and_baseline_is_alternative(command):
    simulate_heated_house().to_csv("house.csv")
    pd.DataFrame({"Time": ["2024-02-20 20:00"], "Heating (°F)": [57.2]}).to_csv("plan.csv", index=False)
    summary = json.loads(command("forecast house.csv --setpoints plan.csv --out out --json"))
    planned, baseline = (
        next(period["low"] for period in scenario["periods"] if period["name"] == "tonight")
        for scenario in (summary, summary["what_if"])
    )
    hourly = pd.read_csv("out/forecast.csv").query("target == 'temperature'")["predicted"]
    assert hourly.iloc[5:17].to_numpy() == pytest.approx(14, abs=1)  # 21:00 to 09:00
    assert planned < 14.5 and baseline == pytest.approx(17, abs=0.7)


@pytest.mark.parametrize(
    ("make_table", "reason"),
    [
        (lambda: simulate_heated_house().drop(columns="heating_setpoint"), "no recent heating setpoint"),
        (lambda: simulate_heated_house(power=0), "unheated"),
    ],
)
def test_what_if_is_rejected_without_supporting_history(make_table, reason):
    outlook = greencast.forecast(make_table(), what_if={"heating": -2})
    assert "what_if" not in outlook.summary() and reason in str(outlook) and reason in outlook.html()
