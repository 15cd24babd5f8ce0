"""The shipped network's quantiles."""

import pytest

import greencast

END = "2024-04-06 17:30"
WEATHER = ["outside_temperature", "outside_humidity", "radiation", "wind_speed"]


@pytest.mark.parametrize("case", ["history", "covariates", "level shift", "gaps", "daily gap", "future weather only"])
def test_quantiles(golden_table, assert_golden, case):
    history = golden_table[:END].copy()
    covariates = {}
    if case == "covariates":
        covariates["weather"] = golden_table[WEATHER].assign(cloud_cover=50 + 10 * golden_table["wind_speed"]) + 1
        covariates["setpoints"] = golden_table.filter(like="setpoint") - 2
    elif case == "level shift":
        history.loc["2024-04-06 16:00":, "temperature"] -= 7
    elif case == "gaps":
        history = history["2024-04-01":][["temperature", "humidity"]]
        history.loc["2024-04-06 09:00":, "humidity"] = float("nan")
        history = history.drop(history["2024-04-04 03:00":"2024-04-04 20:00"].index)
    elif case == "daily gap":
        history = history.between_time("00:00", "18:59")
    elif case == "future weather only":
        history = history[["temperature"]]
        covariates["weather"] = golden_table["2024-04-06 17:00":][WEATHER]
    quantiles = greencast.Forecaster().fit(history).quantiles(history, 48, **covariates)
    hours = quantiles.index.unique("time")[[0, 1, 5, 17, 40]]
    assert_golden("pretrained", case, quantiles.loc[hours], 2e-3)
