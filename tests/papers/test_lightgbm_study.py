"""The LightGBM study: its problems, models and ablations."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neural_network import MLPRegressor

from greencast.datasets import synthetic
from greencast.errors import InputError
from greencast.evaluation.metrics import compute_scores
from greencast.models.registry import create_model
from greencast.papers.lightgbm import ablations, comparison, ensemble_selection, lightgbm_study, problems, timing
from greencast.papers.profiles import PROFILES

QUICK = PROFILES["quick"]
SENSORS = ["outside_temperature", "radiation"]


@pytest.fixture(scope="module")
def warming_table():
    """Inside is 2 °C plus a hundredth of the radiation above a steadily rising outside temperature."""
    times = pd.date_range("2024-03-01", periods=30 * 96, freq="15min")
    rng = np.random.default_rng(0)
    outside = np.linspace(0, 30, len(times)) + rng.normal(0, 0.5, len(times))
    table = pd.DataFrame({"outside_temperature": outside, "radiation": rng.uniform(0, 300, len(times))}, times)
    return table.assign(temperature=outside + 2 + table["radiation"] / 100, Noise=rng.random(len(times)))


@pytest.fixture(scope="module")
def warming_problem(warming_table):
    return problems.build_table_problem(warming_table, "temperature", [*SENSORS, "Noise"])


@pytest.fixture(scope="module")
def warming_results(warming_problem):
    models = {
        "LightGBM": comparison.create_lightgbm(),
        "bare": LinearRegression(),
        "tuned": comparison.Candidate(Ridge(), {"alpha": [1e6, 0.01]}, uses_all_rows=False),
    }
    return lightgbm_study.run_comparison(warming_problem, models, QUICK)


def test_competition_estimates_ignore_test_labels_and_later_readings():
    competition = synthetic.simulate_iflytek()
    changed = competition.test.assign(temperature=0.0)
    changed.iloc[100:] += 3
    predictions = []
    for test in (competition.test, changed):
        problem = problems.build_competition_problem(competition._replace(test=test))
        problem = problem._replace(stages=[problem.primary], primary_index=0)
        models = {"LightGBM": comparison.create_lightgbm(), "linear": comparison.create_paper_models()["linear"]}
        results = lightgbm_study.run_comparison(problem, models, QUICK)
        validation = ensemble_selection.backtest_validation_folds(results, problem.primary, QUICK)
        forecasts = lightgbm_study.collect_forecasts(results).query("features == 'with'")
        selected = ensemble_selection.combine_forecasts(forecasts, ensemble_selection.select_candidate(validation))
        assert selected["time"].tolist() == test.index.tolist()
        predictions.append(np.c_[selected["predicted"], forecasts.query("model == 'LightGBM'")["predicted"]])
    before, after = predictions
    np.testing.assert_allclose(before[:100], after[:100], atol=1e-9)
    assert (np.abs(before - after)[100:].mean(axis=0) > 1).all()


def test_user_model_cannot_replace_one_of_the_papers():
    models = comparison.create_paper_models({"lightgbm": Ridge(), "MLP": Ridge(), "forest": Ridge()})
    assert list(models)[6:] == ["lightgbm (yours)", "MLP (yours)", "forest"] and models["MLP"].estimator.name == "mlp"
    with pytest.raises(InputError, match="flat rows"):
        comparison.to_paper_candidate(create_model("lstm"))


def test_comparison_tunes_and_tests_user_models_by_day(warming_results):
    forecasts = lightgbm_study.collect_forecasts(warming_results)
    assert forecasts["fold"].nunique() == 15
    assert compute_scores(forecasts, "model")["MSE"].max() < 0.01
    summary = lightgbm_study.summarise_results(warming_results)
    assert set(summary.xs("tuned", level="model")["settings"]) == {"alpha=0.01"}
    for model, max_rows in {"LightGBM": 600, "bare": 600, "tuned": 300}.items():
        assert summary.xs(model, level="model")["rows"].between(max_rows / 2, max_rows, "right").all()


def test_trees_extrapolate_only_with_reference(warming_problem, warming_results):
    forecasts = ablations.backtest_interpretations(warming_problem, warming_results, 20, 600)
    mse = compute_scores(forecasts, ["model", "reading", "features"])["MSE"]["LightGBM"]
    assert mse["the level", "with"] > 1 > 100 * mse["less outside_temperature", "with"]


def test_shap_values_sum_to_estimate(warming_problem, warming_results):
    stage = warming_problem.primary
    result = warming_results[stage.name, "LightGBM", "without"]
    shap = ablations.compute_shap_values(result.model, stage)
    differences = result.forecasts.set_index("origin")["predicted"] - stage.table.loc[shap.index, "outside_temperature"]
    assert np.ptp((differences - shap.sum(axis="columns")).to_numpy()) < 1e-9
    assert shap.abs().mean()["radiation"] == pytest.approx(0.75, abs=0.08)


def test_timing_uses_equal_rows_and_repeats_all_but_slow_fits(warming_problem, warming_results):
    stage = warming_problem.primary
    results = {
        key: result._replace(fit_seconds=1e3 if "bare" in key else 99) for key, result in warming_results.items()
    }
    first_seconds = timing.time_full_fits(results, stage, QUICK)
    assert first_seconds["LightGBM"].tolist() == [99, 99] and first_seconds["tuned"].between(1e-4, 50).all()
    seconds = timing.repeat_full_fits(results, stage, QUICK, first_seconds)
    assert seconds["bare"].tolist() == [1e3] * 3
    assert seconds["LightGBM"].between(1e-3, 50).all()


def test_select_reference_drops_it_only_for_heated_house(warming_table, warming_problem):
    assert lightgbm_study.select_reference(warming_problem, QUICK).reference == "outside_temperature"
    heated = warming_table.assign(temperature=20 + warming_table["radiation"] / 100)
    problem = problems.build_table_problem(heated, "temperature", SENSORS)
    assert lightgbm_study.select_reference(problem, QUICK).reference is None


def test_problem_ends_soon_after_covariate_stops(warming_table):
    table = warming_table.assign(radiation=warming_table["radiation"][:"2024-03-20"])
    stage = problems.build_table_problem(table, "temperature", ["radiation"]).primary
    assert stage.test_times[-1] < pd.Timestamp("2024-03-22")


def test_problem_without_covariates_uses_lagged_target(warming_table):
    stage = problems.build_table_problem(warming_table, "temperature", []).primary
    rows = stage.table.loc[stage.test_origins]
    np.testing.assert_array_equal(rows["earlier_temperature"][1:], rows["temperature"][:-1])


@pytest.mark.parametrize(("rows", "message"), [(slice(960), "10 days"), (slice(None, None, 48), "every 6 hours")])
def test_problem_rejects_short_or_sparse_table(warming_table, rows, message):
    with pytest.raises(InputError, match=message):
        problems.build_table_problem(warming_table.iloc[rows], "temperature", ["radiation"])


def test_next_step_forecast_has_no_look_ahead(warming_table):
    forecasts = ablations.forecast_next_step(
        problems.build_table_problem(warming_table, "temperature", SENSORS).primary
    )
    mse = compute_scores(forecasts, "model")["MSE"]  # Each step's innovation has a variance of 1.
    assert mse["persistence"] == pytest.approx(2, abs=0.4)
    assert mse["persistence"] > mse["linear"] > 0.8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [("mlp", {}), ("bp", {"activation": "logistic", "solver": "sgd", "max_iter": 300, "tol": 1e-5})],
)
def test_networks_equal_scikit_learn(name, options):
    x = np.random.default_rng(0).normal(size=(450, 4))
    y = np.sin(x[:, 0]) + x[:, 1]
    hyperparameters = {"hidden_layer_sizes": (6, 3), "learning_rate_init": 0.05, "alpha": 0.1}
    model = create_model(name, seed=3, **hyperparameters)
    expected = MLPRegressor(random_state=3, **hyperparameters, **options).fit(x, y).predict(x)
    np.testing.assert_allclose(model.predict_rows(x, model.fit_rows(x, y)), expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_max_updates_is_rounded_up_to_whole_epochs():
    x = np.random.default_rng(0).normal(size=(450, 4))  # Three batches.
    model = create_model("mlp", max_updates=10)
    reference = MLPRegressor(hidden_layer_sizes=(32,), learning_rate_init=0.003, alpha=0.3, max_iter=4, random_state=0)
    np.testing.assert_allclose(model.predict_rows(x, model.fit_rows(x, x[:, 0])), reference.fit(x, x[:, 0]).predict(x))
