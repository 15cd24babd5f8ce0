import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.evaluation.metrics import FORECAST_COLUMNS


@pytest.fixture
def run(command, house):
    house[-288 * 9 :].tz_localize("+02:00").to_csv("house.csv")
    return command


def test_readme_commands_run(run, root):
    blocks = re.findall(r"```sh\n(.*?)```", (root / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    lines = [line.split("#")[0].strip() for block in blocks for line in block.splitlines()]
    commands = [line.removeprefix("greencast ") for line in lines if line.startswith("greencast ")]
    assert len(commands) >= 3 and all(map(run, commands))
    for line in lines:
        if line.startswith("make"):
            subprocess.run([*shlex.split(line), "--dry-run"], cwd=root, check=True, capture_output=True)


def test_inspect_prints_json_and_loads_no_heavy_library(run, house, tmp_path):
    summary = json.loads(run("inspect house.csv --json"))
    assert summary["readings"] == house["temperature"][-288 * 9 :].count() and summary["end"].endswith("23:55:00+02:00")
    assert summary["humidity_mean"] == pytest.approx(house["humidity"][-288 * 9 :].mean(), abs=0.01)
    script = "import sys, greencast.cli as cli; cli.main(); assert not {'tensorflow', 'lightgbm'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, "inspect", "house.csv"], check=True, capture_output=True)


def test_fit_forecast_and_backtest_write_their_documented_files(run, tmp_path):
    before = (tmp_path / "house.csv").read_bytes()
    run("fit house.csv --out model")
    printed = json.loads(
        run("forecast house.csv --model model --hours 48 --crop cucumber --heat 86 --fahrenheit --json --out a")
    )
    assert len(printed["hours"]) == 48 and printed["thresholds"] == {"heat": 30, "cold": 16, "humid": 90}
    assert {"vpd", "dew_point", "chance_heat", "chance_cold", "chance_humid"} < set(printed["hours"][0])
    assert "Heat above 86 °F" in (tmp_path / "a/report.html").read_text(encoding="utf-8")
    run("forecast house.csv --hours 48 --out b")
    assert (tmp_path / "a/forecast.csv").read_text() == (tmp_path / "b/forecast.csv").read_text()
    run("backtest house.csv --test-days 2 --out c")
    table = pd.read_csv("c/backtest.csv")
    assert list(table) == FORECAST_COLUMNS and len(table.query("model == 'greencast'")) == 48 * 24 * 2
    assert re.fullmatch(r"2024-\d\d-\d\dT00:00:00\+02:00", table["time"][0])
    assert (tmp_path / "house.csv").read_bytes() == before


def test_readme_python_example_fits_saves_and_predicts(run, root, capsys):
    run("sample sample.csv --days 10")
    exec(re.findall(r"```python\n(.*?)```", (root / "README.md").read_text(encoding="utf-8"), re.DOTALL)[0], {})
    assert "ipso-lstm" in capsys.readouterr().out and greencast.load_model("model").name == "ipso-lstm"


def test_fit_and_predict_equal_the_python_interface_for_any_column(run):
    table = pd.read_csv("house.csv", index_col=0)
    table.assign(**{"Stem water potential": -300 - table["radiation"]}).to_csv("house.csv")
    output = run(
        "fit house.csv --method LightGBM --target stem,humidity --step 30min --horizon 3 --covariates radiation "
        "--set n_estimators=7 --out model"
    )
    assert "Stem water potential, humidity, with a horizon of 3 × 30min" in output
    rows = json.loads(run("predict house.csv --model model --out forecast.csv --json"))
    written = pd.read_csv("forecast.csv")
    assert list(written) == FORECAST_COLUMNS and written["time"].tolist() == [row["time"] for row in rows]
    readings = greencast.read("house.csv")
    readings["Stem water potential"] = -300 - table["radiation"].set_axis(pd.to_datetime(table.index))
    task = greencast.ForecastTask(["Stem water potential", "humidity"], 3, "30min", past_covariates=["radiation"])
    expected = greencast.create_model("lightgbm", n_estimators=7).fit(readings, task).predict(readings)
    np.testing.assert_allclose(
        written[["predicted", "lower", "upper"]], expected[["predicted", "lower", "upper"]], atol=1e-3
    )


def test_predict_takes_future_covariates_from_the_weather_file(run, house):
    run("fit house.csv --method ridge --horizon 12 --future-covariates radiation --out model")
    assert "'radiation' is needed" in run("predict house.csv --model model --out f.csv", status=2)
    times = pd.date_range(house.index[-1].ceil("h"), periods=24, freq="h", tz="+02:00", name="time")
    highs = []
    for radiation in (0, 600):
        pd.DataFrame({"radiation": radiation, "temperature °C": 10}, times).to_csv("weather.csv")
        run("predict house.csv --model model --weather weather.csv --out f.csv")
        highs.append(pd.read_csv("f.csv")["predicted"].mean())
    assert highs[1] > highs[0] + 1


def test_predict_opens_a_forecaster_and_forecast_rejects_a_method_model(run):
    run("fit house.csv --out forecaster")
    run("predict house.csv --model forecaster --out f.csv")
    assert pd.read_csv("f.csv").groupby("target").size().tolist() == [24, 24]
    run("fit house.csv --method ridge --out ridge")
    assert "greencast predict" in run("forecast house.csv --model ridge --out a", status=2)


def test_predict_says_when_a_sensor_has_stopped(run, house):
    run("fit house.csv --method ridge --target temperature,humidity --out model")
    table = house[-288 * 9 :].tz_localize("+02:00")
    table.assign(humidity=table["humidity"][:-60]).to_csv("house.csv")
    assert "humidity has no valid reading" in run("predict house.csv --model model --out f.csv")
    table.assign(**table[["temperature", "humidity"]][:-60]).to_csv("house.csv")
    assert "later readings are missing" in run("predict house.csv --model model --out f.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect absent.csv", "not a file"),
        ("inspect house.csv --temperature nope", "should match one of"),
        ("inspect house.csv --timezone Mars/Olympus", "--timezone should be"),
        ("forecast house.csv --hours 100 --out a", "from 1 to 72"),
        ("forecast house.csv --crop rice --out a", "tomato, cucumber"),
        ("forecast house.csv --model . --out a", "holds no model.json"),
        ("forecast house.csv --out house.csv", "house.csv"),
        ("forecast forecast.csv --out .", "is an input"),
        ("backtest house.csv --test-days 30 --out a", "--test-days"),
        ("forecast house.csv --cold 40 --out a", "Is it in °F? Pass --fahrenheit"),
        ("forecast house.csv --cold 12 --fahrenheit --out a", "Is it in °C?"),
        ("forecast house.csv --location Paris --out a", "latitude and longitude"),
        ("forecast house.csv --what-if heating=18 --out a", "not a new setpoint"),
        ("inspect house.csv --encoding klingon", "--encoding should be"),
        ("sample house.csv", "is not a sample"),
        ("fit house.csv --target humidity --out a", "--target needs --method"),
        ("fit house.csv --method arima --out a", "--method should be one of"),
        ("fit house.csv --method ridge --target soil --out a", "got 'soil'"),
        ("fit house.csv --method ridge --step 1min --out a", "--step 1min is shorter than the 5 minutes"),
        ("fit house.csv --method ridge --horizon -1 --out a", "--horizon should be"),
        ("fit house.csv --method ridge --set alpha --out a", "NAME=VALUE"),
        ("fit house.csv --method ridge --set depth=3 --out a", "no hyperparameter 'depth'"),
        ("predict house.csv --model . --out a.csv", "holds no model.json"),
        ("predict house.csv --model . --out house.csv", "is an input"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(run, line, message):
    assert message in run(line, status=2)
