"""The LightGBM study, and the tabular models with the default preprocessing."""

import pytest

from greencast.evaluation.metrics import compute_scores
from greencast.evaluation.task import ForecastTask
from greencast.models.registry import create_model
from greencast.papers.lightgbm import comparison, lightgbm_study, problems
from greencast.papers.profiles import PROFILES


def test_paper_study(golden_table, assert_golden):
    problem = problems.build_table_problem(
        golden_table, "temperature", ["outside_temperature", "radiation", "humidity"]
    )
    problem = problem._replace(stages=[problem.primary], primary_index=0)
    results = lightgbm_study.run_comparison(problem, comparison.create_paper_models(), PROFILES["quick"])
    scores = compute_scores(lightgbm_study.collect_forecasts(results), ["model", "features"])
    assert_golden("tabular", "paper study", scores[["MAE", "MSE"]], 1e-3)


@pytest.mark.parametrize("name", ["lightgbm", "ridge"])
def test_default_preprocessing(name, golden_table, assert_golden):
    task = ForecastTask(horizon=3, past_covariates=["humidity"], future_covariates=["radiation"])
    model = create_model(name).fit(golden_table[:"2024-04-05"], task)
    forecasts = model.predict(golden_table, ["2024-04-06 07:00", "2024-04-08 15:00"])
    assert_golden("tabular", name, forecasts[["predicted", "lower", "upper"]], 1e-3)
