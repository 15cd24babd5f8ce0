"""Optimisers compared on the LSTM with every trial trained in full, as `make bench-optimisers` stores them."""

from typing import Any

import pandas as pd

from greencast.caching import compute_cache_key
from greencast.evaluation.uncertainty import Interval, estimate_improvement, format_improvement
from greencast.papers.ipso_lstm.lstm_study import Cases
from greencast.papers.profiles import Profile

CONSTANT = "IPSO with constant r1 and r2"
HALVING = "IPSO with successive halving"
UNTUNED = "no search"


def compute_benchmark_key(cases: Cases, profile: Profile) -> str:
    return compute_cache_key("lstm", cases, profile.particles, profile.iterations, profile.space)


def tabulate_test_errors(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Return the test RMSE by house, target, seed and fold, with a column per optimiser."""
    table = pd.DataFrame(rows).explode("test_rmse").astype({"test_rmse": float})
    table["fold"] = table.groupby(level=0).cumcount()
    return table.pivot_table("test_rmse", ["house", "target", "seed", "fold"], "optimiser", sort=False)


def compare_optimisers(errors: pd.DataFrame, optimiser: str, baseline: str) -> Interval:
    """Return the relative improvement, with an interval over searches and folds. A house's targets share folds."""
    ratios = (errors[optimiser] / errors[baseline]).dropna()
    return estimate_improvement(ratios, ["house", "target", "seed"], ["house", "fold"])


def tabulate_optimisers(errors: pd.DataFrame) -> pd.DataFrame:
    """Return each other optimiser's test RMSE relative to IPSO's, on each series and on all."""
    series = {" ".join(key): rows for key, rows in errors.groupby(["house", "target"], sort=False)} | {"all": errors}
    rows = {
        f"{optimiser} against IPSO": {
            name: format_improvement(compare_optimisers(table, optimiser, "IPSO")) if table[optimiser].count() else ""
            for name, table in series.items()
        }
        for optimiser in errors.columns.drop("IPSO")
    }
    return pd.DataFrame(rows).T.rename_axis("test RMSE of")
