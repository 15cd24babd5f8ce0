"""What is specific to the pretrained ForecastModel. tests/models/test_contract.py covers the common interface."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from greencast import Forecaster, InputError
from greencast.evaluation.task import ForecastTask
from greencast.models.pretrained.pretrained_model import PretrainedModel
from greencast.models.registry import load_model

RELEASED = Path(__file__).parent / "saved_models"
BOUNDS = ["predicted", "lower", "upper"]
ORIGIN = pd.Timestamp("2024-03-28 17:00")
HISTORY_END = "2024-03-28 17:59"


def test_forecast_equals_forecasters(house):
    history = house[:HISTORY_END]
    task = ForecastTask(["temperature", "humidity"], 48, future_covariates=["radiation", "outside_temperature"])
    actual = PretrainedModel().fit(history, task).predict(house, ORIGIN)
    expected = Forecaster().fit(history).predict(history, 48, weather=house[list(task.future_covariates)])
    np.testing.assert_allclose(actual[BOUNDS], expected[BOUNDS], atol=1e-3)


def test_only_future_covariates_are_read_after_origin(house):
    model = PretrainedModel().fit(house[:HISTORY_END], ForecastTask("humidity", 24, future_covariates="radiation"))
    expected = model.predict(house, ORIGIN)
    assert expected["target"].tolist() == ["humidity"] * 24
    for column in house:
        changed = house.assign(**{column: house[column].where(house.index <= HISTORY_END, 0.7 * house[column])})
        assert model.predict(changed, ORIGIN)[BOUNDS].equals(expected[BOUNDS]) == (column != "radiation")


def test_default_origin_ignores_partial_hour(house):
    model = PretrainedModel().fit(house[:HISTORY_END], ForecastTask(horizon=3))
    pd.testing.assert_frame_equal(model.predict(house[:"2024-03-28 18:30"]), model.predict(house[:HISTORY_END]))


def test_predict_requires_future_covariates_over_horizon(house):
    model = PretrainedModel().fit(house, ForecastTask(horizon=3, future_covariates="radiation"))
    with pytest.raises(InputError, match="'radiation' is needed up to"):
        model.predict(house)


def test_past_origin_without_future_covariate_values_uses_history(house):
    table = house.assign(radiation=house["radiation"][:HISTORY_END])
    with_covariate, without = (
        PretrainedModel().fit(house, ForecastTask(horizon=3, future_covariates=names)).predict(table, ORIGIN)
        for names in ("radiation", ())
    )
    pd.testing.assert_frame_equal(with_covariate, without)


def test_predict_rejects_origin_without_target_history(house):
    model = PretrainedModel().fit(house, ForecastTask("humidity"))
    with pytest.raises(InputError, match="No origin has enough valid readings of humidity"):
        model.predict(house.assign(humidity=house["humidity"][:"2024-03-20"]), ORIGIN)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (ForecastTask(step="10min"), "step='1h'"),
        (ForecastTask(horizon=73), "horizon from 1 to 72"),
        (ForecastTask(horizon=0, past_covariates="radiation"), "horizon from 1 to 72"),
        (ForecastTask("radiation"), "'radiation' in targets"),
        (ForecastTask(past_covariates="co2"), "'co2' in past_covariates"),
        (ForecastTask(future_covariates="humidity"), "'humidity' in future_covariates"),
    ],
)
def test_fit_rejects_unsupported_task(house, task, message):
    with pytest.raises(InputError, match=message):
        PretrainedModel().fit(house.assign(co2=400.0), task)


def test_saved_model_opens_in_every_interface(house, tmp_path, command):
    model = PretrainedModel(seed=4).fit(house, ForecastTask("humidity", 5))
    model.save(tmp_path / "model")
    Forecaster.load(tmp_path / "model").save(tmp_path / "copy")
    loaded = load_model(tmp_path / "copy")
    assert loaded.task == model.task and loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.predict(house), model.predict(house))
    house.to_csv(tmp_path / "house.csv")
    command("forecast house.csv --model model --out outlook")


@pytest.mark.parametrize("directory", ["format_1/model", "format_2"])
def test_model_without_task_forecasts_both_targets_for_a_day(house, directory):
    actual = load_model(RELEASED / directory).predict(house)
    expected = Forecaster.load(RELEASED / directory).predict(house)
    assert len(actual) == 48
    np.testing.assert_allclose(actual[BOUNDS], expected[BOUNDS], atol=1e-3)
