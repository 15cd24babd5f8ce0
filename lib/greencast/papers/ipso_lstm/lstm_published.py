"""The IPSO-LSTM paper's published numbers."""

import pandas as pd

from greencast.models.lstm.architecture import LstmHyperparameters
from greencast.papers.published import build_published_table

PAPER = "IPSO-LSTM"
TARGETS = ["temperature", "humidity"]
SIZE_TARGET = "temperature"  # The only one in the experiment on training sizes.

# Table 1.
APPROXIMATE_R2 = build_published_table(
    ["model"],
    ["temperature", "humidity"],
    [("LSTM", 0.95, 0.89), ("PSO-LSTM", 0.97, 0.93), ("SSA-LSTM", 0.98, 0.95), ("IPSO-LSTM", 0.9969, 0.9967)],
)
# Table 3. It does not say for which crop.
HYPERPARAMETERS = build_published_table(
    ["target", "model"],
    ["epochs", "batch_size", "units", "dense_units", "learning_rate"],
    [
        ("temperature", "LSTM", 100, 128, 50, 20, 0.001),
        ("humidity", "LSTM", 100, 128, 50, 20, 0.001),
        ("temperature", "PSO-LSTM", 94, 152, 63, 35, 0.004),
        ("humidity", "PSO-LSTM", 67, 114, 31, 23, 0.006),
        ("temperature", "IPSO-LSTM", 98, 139, 65, 6, 0.008),
        ("humidity", "IPSO-LSTM", 96, 152, 43, 41, 0.003),
    ],
)
# Tables 4 and 5, with humidity errors in points, where the paper has fractions. Its RMSE and MAE for the untuned LSTM
# on tomato humidity, 0.2681 and 0.2096, are ten times what its MAPE and R² allow, and are taken as misprints.
LSTM_SCORES = build_published_table(
    ["house", "target", "model"],
    ["MAPE", "RMSE", "MAE", "R2"],
    [
        ("tomato", "temperature", "LSTM", 0.0302, 0.6659, 0.5317, 0.9795),
        ("tomato", "humidity", "LSTM", 0.0356, 2.681, 2.096, 0.9758),
        ("tomato", "temperature", "PSO-LSTM", 0.0147, 0.3117, 0.2481, 0.9955),
        ("tomato", "humidity", "PSO-LSTM", 0.0266, 2.47, 1.94, 0.9866),
        ("tomato", "temperature", "IPSO-LSTM", 0.0118, 0.2607, 0.1973, 0.9969),
        ("tomato", "humidity", "IPSO-LSTM", 0.0127, 1.83, 1.44, 0.9967),
        ("cucumber", "temperature", "LSTM", 0.0094, 0.3527, 0.2708, 0.9913),
        ("cucumber", "humidity", "LSTM", 0.0317, 2.76, 1.99, 0.9640),
        ("cucumber", "temperature", "PSO-LSTM", 0.0075, 0.3171, 0.2217, 0.9929),
        ("cucumber", "humidity", "PSO-LSTM", 0.0250, 2.18, 1.59, 0.9776),
        ("cucumber", "temperature", "IPSO-LSTM", 0.0063, 0.2649, 0.1867, 0.9951),
        ("cucumber", "humidity", "IPSO-LSTM", 0.0233, 2.17, 1.50, 0.9778),
    ],
)
# Section 3.3: the change in percent from 15 to 90 days, and R² at both ends.
CHANGE_WITH_SIZE = pd.Series({"MAPE": -63.91, "RMSE": -63.17, "MAE": -60.21, "R2": 2.94})
R2_BY_SIZE = pd.Series({15: 0.9684, 90: 0.9969})


def get_hyperparameters(target: str, model: str) -> LstmHyperparameters | None:
    """Return Table 3's hyperparameters, if it has `target`."""
    rows = HYPERPARAMETERS.itertuples()
    return next((LstmHyperparameters(*row[1:]) for row in rows if row[0] == (target, model)), None)


def get_scores(house: str, target: str) -> pd.DataFrame:
    """Return the published scores of this series or, failing that, of this target. Another target has no rows."""
    same_house, same_target = (LSTM_SCORES.index.isin([name], level) for level, name in enumerate([house, target]))
    return LSTM_SCORES[same_house & same_target if same_house.any() else same_target]


def get_improvement(model: str, baseline: str, house: str, target: str) -> float | None:
    """Return the published relative improvement in RMSE: in another house the smallest, for another target None."""
    if target not in TARGETS:
        return None
    if baseline not in LSTM_SCORES.index.get_level_values("model"):  # Then only R² is given, and RMSE ∝ √(1 − R²).
        unexplained = 1 - APPROXIMATE_R2[target]
        return float(1 - (unexplained[model] / unexplained[baseline]) ** 0.5)
    errors = get_scores(house, target)["RMSE"].unstack("model")
    return float(1 - (errors[model] / errors[baseline]).max())
