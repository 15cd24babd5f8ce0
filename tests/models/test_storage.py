"""Saved models of format 3. `saved_models/format_3` holds models of simulated data as this format first wrote them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast import InputError

SAVED_MODELS = Path(__file__).with_name("saved_models") / "format_3"
SIMULATED = Path(__file__).parent / "pretrained/saved_models/format_1/simulated.csv"
COLUMNS = ["predicted", "lower", "upper"]


@pytest.mark.parametrize("name", ["ipso-lstm", "ipso-lstm-paper", "lightgbm", "lightgbm-paper"])
def test_stored_model_gives_its_stored_forecast(name):
    expected = pd.read_csv(SAVED_MODELS / "forecasts.csv").query("directory == @name")
    actual = greencast.load_model(SAVED_MODELS / name).predict(greencast.read(SIMULATED), expected["origin"].unique())
    np.testing.assert_allclose(actual[COLUMNS], expected[COLUMNS], atol=1e-3)


@pytest.fixture
def directory(tmp_path):
    return Path(shutil.copytree(SAVED_MODELS / "ipso-lstm", tmp_path / "model"))


def test_manifest_holds_task_scalers_and_hyperparameters(directory):
    manifest = json.loads((directory / "model.json").read_text())
    assert (manifest["format"], manifest["method"], manifest["task"]["horizon"]) == (3, "ipso-lstm", 2)
    assert {"scalers", "hyperparameters", "interval"} <= manifest["targets"][0].keys()


def test_damaged_arrays_and_newer_format_are_refused(directory):
    (arrays,) = directory.glob("*.npz")
    arrays.write_bytes(arrays.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        greencast.load_model(directory)
    (directory / "model.json").write_text('{"format": 4}')
    with pytest.raises(InputError, match="newer"):
        greencast.load_model(directory)


def test_saving_replaces_only_the_model_and_not_with_far_fewer_days(directory, house):
    (directory / "notes.txt").write_text("mine")
    short_model = greencast.create_model("ridge").fit(house[: 288 * 3], greencast.ForecastTask())
    with pytest.raises(InputError, match="replace=True"):
        short_model.save(directory)
    assert greencast.load_model(directory).name == "ipso-lstm"
    short_model.save(directory, replace=True)
    assert greencast.load_model(directory).name == "ridge" and len(list(directory.glob("*.npz"))) == 1
    assert (directory / "notes.txt").read_text() == "mine"
