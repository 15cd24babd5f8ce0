"""Experiments for two claims that the IPSO-LSTM paper makes without one: on long histories, and on Transformers.

Both use the paper's inputs and the IPSO-LSTM hyperparameters of its Table 3, so no search adds its variance.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.metrics import compute_scores
from greencast.evaluation.ranking import join_backtests
from greencast.evaluation.task import ForecastModel
from greencast.models.lstm.lstm_model import LstmModel
from greencast.models.network_shapes import EXPANSION_FACTOR
from greencast.models.sequence_networks import TransformerModel
from greencast.papers.ipso_lstm import lstm_published
from greencast.papers.ipso_lstm.one_step import DAYS, Task
from greencast.papers.profiles import Profile

LSTM, LONG_LSTM, TRANSFORMER = "IPSO-LSTM", "IPSO-LSTM, longer history", "Transformer"
MIN_LONG_DAYS, MAX_LONG_DAYS = 120, 360
# Selected among four set-ups, on validation days of four training sites.
TRANSFORMER_HYPERPARAMETERS: dict[str, Any] = {"units": 16, "epochs": 40, "learning_rate": 0.005}


def create_networks(target: str, profile: Profile) -> dict[str, Any]:
    """Return the two networks. A target that the paper lacks gets its hyperparameters for temperature."""
    row = lstm_published.HYPERPARAMETERS.loc["humidity" if target == "humidity" else "temperature", LSTM]
    published: dict[str, Any] = {name: value if name == "learning_rate" else int(value) for name, value in row.items()}
    networks: dict[str, Any] = {
        LSTM: LstmModel(preprocessing="paper", interval=False, **published),
        TRANSFORMER: TransformerModel(preprocessing="paper", interval=False, **TRANSFORMER_HYPERPARAMETERS),
    }
    max_epochs = int(profile.space["epochs"].high)
    return {label: model.set_params(epochs=min(model.epochs, max_epochs)) for label, model in networks.items()}


def run_closing_study(task: Task, fold_count: int, profile: Profile, cache_directory: Path | None) -> pd.DataFrame:
    """Return the forecast table of both networks on up to 90 days, with `days` and `fit_seconds` columns.

    If every fold has MIN_LONG_DAYS, LONG_LSTM is the same LSTM on as many days as the first fold has, up to
    MAX_LONG_DAYS. The folds end with the series.
    """
    task = task.split_folds(fold_count, None)
    task = replace(task, folds=[fold._replace(seed=seed) for seed, fold in enumerate(task.folds)])
    networks = create_networks(task.target, profile)

    def backtest_models(models: dict[str, ForecastModel], days: int) -> pd.DataFrame:
        limited = task.limit_days(days)
        options: dict[str, Any] = {"cache_directory": cache_directory, "progress": f"networks on {limited.days} days"}
        forecasts = run_backtest(
            models, limited.table, task.forecast_task, folds=limited.folds, record_times=True, **options
        )
        return forecasts.assign(days=limited.days)

    backtests = [backtest_models(networks, DAYS)]
    if task.days >= MIN_LONG_DAYS:
        backtests.append(backtest_models({LONG_LSTM: networks[LSTM]}, min(task.days, MAX_LONG_DAYS)))
    return join_backtests(backtests)


def summarise_folds(forecasts: pd.DataFrame, task: Task, profile: Profile) -> pd.DataFrame:
    """Return a row per model and fold of `run_closing_study`: `days`, `RMSE`, `fit_seconds` and the network's cost."""
    table = forecasts.groupby(["model", "fold"], sort=False)[["days", "fit_seconds"]].first()
    table["RMSE"] = compute_scores(forecasts, ["model", "fold"])["RMSE"]
    networks = create_networks(task.target, profile)
    step_count = networks[LSTM].get_default_lookback(task.forecast_task)
    feature_count = len(task.forecast_task.columns)
    costs = pd.DataFrame(forecasts.attrs["models"]).set_index("model")[["parameter_count"]]
    costs["multiplication_count"] = pd.Series(
        {
            LSTM: count_lstm_multiplications(networks[LSTM], step_count, feature_count),
            TRANSFORMER: count_transformer_multiplications(networks[TRANSFORMER], step_count, feature_count),
        }
    )
    return table.join(costs).reset_index()


def count_lstm_multiplications(model: LstmModel, step_count: int, feature_count: int) -> int:
    """Return the multiply-adds in the matrix products of one one-step forecast."""
    return step_count * 4 * model.units * (feature_count + model.units) + (model.units + 1) * model.dense_units


def count_transformer_multiplications(model: TransformerModel, step_count: int, feature_count: int) -> int:
    """Return the multiply-adds in the matrix products of one one-step forecast."""
    shape = model.build_shape(np.empty((1, step_count, feature_count)), 1)
    width = model.units // model.head_count * model.head_count
    keys_and_values = 2 * step_count * model.units * width
    per_query = 2 * model.units * width + 2 * step_count * width + 2 * EXPANSION_FACTOR * model.units**2
    blocks = sum(keys_and_values + query_count * per_query for query_count in shape.list_query_counts())
    return step_count * feature_count * model.units + blocks + (model.units + 1) * model.dense_units
