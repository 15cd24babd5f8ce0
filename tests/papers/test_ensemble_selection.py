"""The selection between single models and ensembles, on errors whose best combination is known."""

import numpy as np
import pandas as pd
import pytest

from greencast.datasets import public
from greencast.evaluation.metrics import build_forecast_table
from greencast.papers.lightgbm import ensemble_selection

OBSERVED = pd.Series(20.0, pd.date_range("2024-01-01", periods=4000, freq="h"), name="temperature")
NOISE = np.random.default_rng(0).normal(size=(2, len(OBSERVED)))


def make_forecasts(errors):
    folds = np.arange(len(OBSERVED)) // 1000
    tables = (build_forecast_table(OBSERVED, OBSERVED + error, name, "0h") for name, error in errors.items())
    return pd.concat(table.assign(fold=folds) for table in tables)


def test_independent_errors_get_inverse_variance_weights():
    forecasts = make_forecasts({"b": NOISE[0], "a": 2 * NOISE[1]})
    selection = ensemble_selection.select_candidate(forecasts)
    assert selection.label == "weighted mean"
    assert selection.weights.to_dict() == pytest.approx({"b": 0.8, "a": 0.2}, abs=0.02)
    combined = ensemble_selection.combine_forecasts(forecasts, selection)
    expected = 20 + selection.weights["b"] * NOISE[0] + selection.weights["a"] * 2 * NOISE[1]
    np.testing.assert_allclose(combined["predicted"], expected)


def test_single_model_wins_if_weights_do_not_generalise_between_folds():
    """Model b cancels a's error in the first fold, and triples it in the others."""
    is_first_fold = np.arange(len(OBSERVED)) < 1000
    error = NOISE[0] * np.where(is_first_fold, 3, 1)
    forecasts = make_forecasts({"a": error, "b": error * np.where(is_first_fold, -1, 3)})
    selection = ensemble_selection.select_candidate(forecasts)
    assert selection.validation_mse["weighted mean"] > selection.validation_mse["a"]
    selection = ensemble_selection.select_candidate(make_forecasts({"a": NOISE[0], "b": 2 * NOISE[0]}))
    assert selection.weights.to_dict() == pytest.approx({"a": 1, "b": 0})


def test_competition_predictions_use_its_clock(tmp_path):
    times = pd.to_datetime(["2019-04-03 00:30", "2019-04-03 01:00", "2019-04-03 12:10"])
    forecasts = pd.DataFrame({"time": times, "predicted": [1.0, 2, 3]})
    ensemble_selection.write_competition_predictions(forecasts, tmp_path / "p.csv")
    written = pd.read_csv(tmp_path / "p.csv")
    labels = (pd.to_datetime(written["time"], unit="s") + public.IFLYTEK_UTC_OFFSET).dt.strftime("%d %H:%M")
    assert list(zip(labels, written["predicted"], strict=True)) == [("03 01:00", 2), ("03 12:30", 1), ("04 00:10", 3)]
