"""Metrics, confidence intervals and cleaning."""

import numpy as np
import pandas as pd

from greencast.evaluation.metrics import build_forecast_table, compute_scores
from greencast.evaluation.uncertainty import compute_improvement
from greencast.preprocessing.cleaning import clean_table


def test_scores(golden_table, assert_golden):
    observed, tables = golden_table["temperature"], []
    for lag in [1, 2]:
        predicted = observed.shift(lag).bfill().to_numpy()
        table = build_forecast_table(observed, predicted, f"lag {lag}")
        tables.append(table.assign(lower=predicted - 0.3, upper=predicted + 0.2, fold=observed.index.month))
    forecasts = pd.concat(tables)
    intervals = [compute_improvement(forecasts, "lag 1", "lag 2", metric) for metric in ["MAE", "MSE", "RMSE", "SD"]]
    assert_golden("evaluation", "scores", np.r_[compute_scores(forecasts).to_numpy().ravel(), *intervals], 1e-7)


def test_cleaning(golden_table, assert_golden):
    table = golden_table[["temperature", "humidity"]].copy()
    table.iloc[[100, 200, 300], 0] += [7, 9, 90]
    table.iloc[[400, 500], 1] -= [30, 40]
    table.iloc[1000:1005] = 0
    table.iloc[2000:2070, 0] = 20.5
    assert_golden("evaluation", "cleaning", np.flatnonzero(clean_table(table).isna()), 0)
