"""Leaderboards as text for a reader."""

import math

import pandas as pd

from greencast.evaluation.ranking import SIGNIFICANCE_LEVEL
from greencast.evaluation.uncertainty import format_change

LEGEND = """\
Errors are pooled over folds and horizons. The change is from the baseline's RMSE, with its interval over folds.
p is Diebold-Mariano's against the baseline, with Holm's correction over all pairs. Times are processor time."""
COST_HEADERS = {"fit_seconds": "fit s", "predict_milliseconds": "predict ms", "size_kilobytes": "kB"}


def format_row_change(row: pd.Series) -> str:
    """Return the change of RMSE in one row of a leaderboard."""
    return format_change(*row[["RMSE_ratio", "RMSE_ratio_low", "RMSE_ratio_high"]])


def format_conditions(table: pd.DataFrame) -> pd.DataFrame:
    """Return the RMSE, its change and the p-value of each row of `compare_conditions` or `compare_models`."""
    is_baseline = (table["RMSE_ratio"] == 1) & table["DM"].isna()
    columns = {
        "RMSE": table["RMSE"].map(_format_number),
        "change": table.apply(format_row_change, axis="columns").mask(is_baseline, "baseline"),
        "p": table["p_value"].map(_format_p_value).mask(is_baseline, ""),
    }
    return pd.DataFrame(columns)


def format_leaderboard(leaderboard: pd.DataFrame) -> pd.DataFrame:
    """Return the main columns of `compare_models` as strings."""
    table = format_conditions(leaderboard)
    table.insert(0, "MAE", leaderboard["MAE"].map(_format_number))
    table = table.join(leaderboard.filter(COST_HEADERS).map(_format_number).rename(columns=COST_HEADERS))
    if "trial_count" in leaderboard:
        table["trials"] = leaderboard["trial_count"].astype(str)
    return table.join(leaderboard.filter(["information"]))


def describe_ranking(ranking: pd.DataFrame) -> str:
    """Return a sentence on one target's rows of a leaderboard: the best model, and those that it does not beat."""
    best, *others = ranking.index.get_level_values("model")
    is_tied = ~(ranking["p_value"].to_numpy()[1:] < SIGNIFICANCE_LEVEL)
    tied = [str(model) for model, flag in zip(others, is_tied, strict=True) if flag]
    outcome = f"the corrected test cannot tell it from {', '.join(tied)}" if tied else "it beats every other model"
    return f"{best} has the lowest RMSE, {_format_number(ranking['RMSE'].iloc[0])}, and {outcome}"


def _format_number(value: float) -> str:
    """Three significant digits, without an exponent for large values."""
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if value >= 99.95 or not value else f"{value:#.3g}"


def _format_p_value(value: float) -> str:
    return "too few origins" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"
