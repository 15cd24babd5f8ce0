"""The helpers of notebooks 06 and 07."""

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast import ForecastTask, create_model
from greencast.evaluation.metrics import build_forecast_table
from greencast.evaluation.splits import Fold
from greencast.plots.forecasts import plot_outlook
from greencast.workspace import forecast_study
from greencast.workspace.hourly_table import build_hourly_table

TIMES = pd.date_range("2024-01-01", periods=30 * 24, freq="h")


def test_mae_ratio_is_that_of_pooled_errors():
    observed = pd.Series(20.0, TIMES[1:145], name="temperature")
    errors = {"a": np.repeat([1.0, 1, 10], 48), "b": np.repeat([2.0, 2, 4], 48)}
    forecasts = pd.concat(build_forecast_table(observed, observed + error, name) for name, error in errors.items())
    assert forecast_study.estimate_mae_ratio(forecasts, "a", "b").estimate == pytest.approx(12 / 8)


@pytest.mark.parametrize(("validation_sign", "expected"), [(1, ["Driver"]), (-1, [])])
def test_covariates_are_selected_on_validation_days_only(validation_sign, expected):
    """The covariate's effect has one sign in the training days, and opposite ones in the validation and test days."""
    driver = pd.Series(np.random.default_rng(0).normal(size=len(TIMES)), TIMES)
    signs = np.repeat([1, validation_sign, -validation_sign], [20 * 24, 5 * 24, 5 * 24])
    table = pd.DataFrame({"temperature": 20 + signs * driver.shift(), "Driver": driver})
    task = ForecastTask(past_covariates=["Driver"], clean=False)
    model = create_model("ridge", interval=False)
    selected = forecast_study.select_covariates(model, table, task, Fold(TIMES[25 * 24 : -1]), workers=0, progress=None)
    assert list(selected.past_covariates) == expected


def test_table_and_figure_use_the_units_of_the_text():
    outlook = greencast.forecast(greencast.simulate(5, faults=False), fahrenheit=True)
    expected = 32 + 1.8 * outlook.hourly[["temperature", "temperature_min", "dew_point"]]
    table = build_hourly_table(outlook)
    assert all(name.endswith(("(°F)", "(%)", "(kPa)")) for name in table)
    np.testing.assert_allclose(table[[f"{name} (°F)" for name in expected]], expected, atol=0.051)
    np.testing.assert_allclose(table["humidity (%)"], outlook.hourly["humidity"], atol=0.051)
    axes = plot_outlook(outlook.history, outlook.forecast, "", outlook.units).axes[0]
    assert axes.get_ylabel() == "temperature (°F)"
    np.testing.assert_allclose(axes.lines[0].get_ydata(), 32 + 1.8 * outlook.history["temperature"])
    np.testing.assert_allclose(axes.lines[1].get_ydata(), expected["temperature"], atol=1e-3)
