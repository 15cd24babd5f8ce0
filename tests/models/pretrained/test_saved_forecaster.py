import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast import Forecaster, InputError
from greencast.models.pretrained import inference

RELEASED = Path(__file__).parent / "saved_models"
BOUNDS = ["predicted", "lower", "upper"]


@pytest.fixture
def model_directory(tmp_path):
    return Path(shutil.copytree(RELEASED / "format_1" / "model", tmp_path / "model"))


def test_format_1_reproduces_released_predictions_without_tensorflow(tmp_path):
    """The model has every member, and simulated readings. Never regenerate it: users hold models like it."""
    release = RELEASED / "format_1"
    arguments = [release / "simulated.csv", "--model", release / "model", "--weather", release / "weather.csv"]
    script = "import sys, greencast.cli as cli; cli.main(); assert not {'tensorflow', 'IPython'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, "forecast", *arguments, "--out", tmp_path], check=True)
    actual, expected = (pd.read_csv(directory / "forecast.csv") for directory in (tmp_path, release))
    pd.testing.assert_frame_equal(actual.iloc[:, :-2], expected.iloc[:, :-2], atol=2e-3)
    assert actual["predicted"].between(actual["lower"], actual["upper"]).all()
    assert all(len(weights) == 4 for weights in Forecaster.load(release / "model").description["weights"].values())


def test_format_1_round_trip_is_byte_identical(tmp_path):
    Forecaster.load(RELEASED / "format_1/model").save(tmp_path)
    for path in (RELEASED / "format_1/model").iterdir():
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_format_2_loads_with_any_weights(house, tmp_path, monkeypatch):
    """Never regenerate this model either."""
    directory = RELEASED / "format_2"
    manifest = json.loads((directory / "model.json").read_bytes())
    monkeypatch.setattr(inference, "get_weights_digest", lambda: manifest["network"])
    assert list(Forecaster.load(directory).saved.network.interval_scales) == list(manifest["widths"].values())
    monkeypatch.setattr(inference, "get_weights_digest", lambda: "later weights")
    model = Forecaster.load(directory)
    assert model.saved.network.interval_scales == (1, 1) and model.description["training"] == manifest["training"]
    assert "another version's network" in model.description["notes"][0] and len(model.predict(house)) == 48


def test_round_trip_preserves_predictions_and_description(fitted, house, tmp_path):
    fitted.save(tmp_path)
    pd.testing.assert_frame_equal(
        Forecaster.load(tmp_path).predict(house, 72), fitted.predict(house, 72), check_exact=True
    )
    manifest = json.loads((tmp_path / "model.json").read_bytes())
    assert manifest["format"] == 2 and manifest["network"] == inference.get_weights_digest()
    assert {"columns", "units", "clock", "training", "widths", "record", "libraries"} < set(manifest)


def test_shorter_training_requires_replace(fitted, house, tmp_path):
    fitted.save(tmp_path)
    rotated = Forecaster().fit(house[-288 * 3 :])
    with pytest.raises(InputError, match=r"model of 4\d days.*only 3.*replace=True"):
        rotated.save(tmp_path)
    assert Forecaster.load(tmp_path).description["training"] == fitted.description["training"]
    rotated.save(tmp_path, replace=True)
    assert Forecaster.load(tmp_path).description["training"]["days"] == 3


def test_concurrent_saves_leave_valid_model(fitted, model_directory):
    models = [fitted, Forecaster.load(model_directory)] * 15

    def save_and_load(model):
        model.save(model_directory)
        return Forecaster.load(model_directory).description["training"]

    with ThreadPoolExecutor(4) as threads:
        assert all(
            training in [model.description["training"] for model in models]
            for training in threads.map(save_and_load, models)
        )


def test_save_removes_only_previous_model_files(model_directory, house):
    (model_directory / "notes.txt").write_text("mine")
    Forecaster().fit(house[["temperature"]]).save(model_directory)
    assert sorted(path.name for path in model_directory.glob("[!.]*")) == ["model.json", "notes.txt"]
    (model_directory / "model.json").write_text('{"unrelated": true}')
    with pytest.raises(InputError, match="would be overwritten"):
        Forecaster().fit(house).save(model_directory)


def test_full_disk_preserves_previous_model(model_directory, house, monkeypatch):
    before = Forecaster.load(model_directory).description

    def raise_no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_no_space)
    with pytest.raises(OSError, match="No space"):
        Forecaster().fit(house).save(model_directory)
    assert Forecaster.load(model_directory).description == before and not list(model_directory.glob("*.draft"))


def test_kill_before_rename_preserves_previous_model(model_directory):
    before = Forecaster.load(model_directory).description
    script = """
import os, sys, pathlib, greencast
replace = pathlib.Path.replace
pathlib.Path.replace = lambda old, new: os.kill(os.getpid(), 9) if new.name == "model.json" else replace(old, new)
greencast.Forecaster().fit(greencast.simulate(3)).save(sys.argv[1], replace=True)
"""
    assert subprocess.run([sys.executable, "-c", script, model_directory]).returncode == -9
    assert Forecaster.load(model_directory).description == before


@pytest.mark.parametrize("pattern", ["model.json", "*.npz", "*.onnx", "*LightGBM*"])
@pytest.mark.parametrize("corrupt", [lambda content: content[:-40], lambda content: content.replace(b"2", b"3"), None])
def test_load_rejects_corrupt_model(model_directory, pattern, corrupt):
    path = next(model_directory.glob(pattern))
    path.write_bytes(corrupt(path.read_bytes())) if corrupt else path.unlink()
    with pytest.raises(InputError, match=r"damaged|holds no model\.json"):
        Forecaster.load(model_directory)


def test_load_rejects_newer_format(model_directory):
    (model_directory / "model.json").write_text('{"kind": "greencast model", "format": 4}')
    with pytest.raises(InputError, match="format 4, newer"):
        Forecaster.load(model_directory)


def test_load_rejects_format_3(house, tmp_path):
    greencast.create_model("persistence").fit(house, greencast.ForecastTask()).save(tmp_path)
    with pytest.raises(InputError, match=r"persistence.*load_model.*greencast predict"):
        Forecaster.load(tmp_path)


def test_format_1_follows_level_shift(model_directory):
    table = greencast.read(RELEASED / "format_1" / "simulated.csv")
    model = Forecaster.load(model_directory)
    warmer = model.predict(table.assign(temperature=table["temperature"] + 3))
    np.testing.assert_allclose((warmer[BOUNDS] - model.predict(table)[BOUNDS])[:24].mean(), 3, atol=0.5)
