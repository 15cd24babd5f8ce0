"""The leaderboard: pooled scores with confidence intervals over folds, and a significance test of every pair."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from greencast.errors import InputError, suppress_traceback
from greencast.evaluation.metrics import FORECAST_COLUMNS, add_error_columns
from greencast.evaluation.significance import adjust_holm, compute_diebold_mariano, select_bandwidth
from greencast.evaluation.uncertainty import estimate_by_jackknife, reject_repeated_rows

SIGNIFICANCE_LEVEL = 0.05
SEASONS = ["Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"]  # Named by month, which holds in both hemispheres.
BLOCK_LENGTH = pd.Timedelta(days=6)  # Stands for a fold in a table without folds.
MIN_ERROR = 1e-12  # Keeps the logarithm of a perfect forecast's error finite.
PAIR_COLUMNS = ["model", "baseline", "DM", "p_unadjusted", "p_value"]


class Group(NamedTuple):
    """The rows that are ranked together. `errors` has a column per measure and model, and a row per forecast step."""

    key: dict[str, Any]
    errors: pd.DataFrame


@suppress_traceback
def compare_models(forecasts: pd.DataFrame, by: str | Sequence[str] = (), baseline: str | None = None) -> pd.DataFrame:
    """Return the leaderboard of a forecast table: a row per target and model, from the lowest RMSE.

    A target's models are scored on the rows that all of them forecast. docs/compare.md describes the columns.

    Args:
        forecasts: As `run_backtest` returns it. With a `house` column, each house is ranked separately.
        by: Further columns to rank within, such as "horizon", or "season".
        baseline: The model that `RMSE_ratio`, `DM` and `p_value` refer to; by default each ranking's first.
    """
    groups = list(_split_groups(forecasts, by))
    rankings = [_rank_models(group.errors, baseline).assign(**group.key) for group in groups]
    leaderboard = pd.concat(rankings, ignore_index=True)
    leaderboard = leaderboard.drop(columns=[] if leaderboard["coverage"].notna().any() else ["coverage"])
    if (records := forecasts.attrs.get("models")) and not len(by):
        records = pd.DataFrame(records).drop_duplicates(["target", "model"], keep=False)
        leaderboard = leaderboard.merge(records, "left", ["target", "model"])
    return leaderboard.set_index([*groups[0].key, "model"])


@suppress_traceback
def compare_pairs(forecasts: pd.DataFrame, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """Return the Diebold-Mariano test of every pair of models. `DM` is negative where `model` has the lower MSE.

    `p_value` has Holm's correction over the pairs of one ranking. The arguments are those of `compare_models`.
    """
    groups = list(_split_groups(forecasts, by))
    pairs = pd.concat([_test_pairs(group.errors).assign(**group.key) for group in groups])
    return pairs.set_index([*groups[0].key, "model", "baseline"])


def compare_conditions(forecasts: pd.DataFrame, column: str, baseline: str | None = None) -> pd.DataFrame:
    """Compare the values of `column`, such as input sets, within each model and in their order of appearance.

    The columns are those of `compare_models`. `baseline` is by default the first value.
    """
    if column not in getattr(forecasts, "columns", ()):
        raise InputError(f"forecasts should be a forecast table with a column {column!r}.")
    relabelled = forecasts.assign(method=forecasts["model"], model=forecasts[column])
    relabelled.attrs = {}
    table = compare_models(relabelled, "method", forecasts[column].iloc[0] if baseline is None else baseline)
    table = table.rename_axis(index={"method": "model", "model": column})
    return table.reindex(pd.MultiIndex.from_frame(_list_in_order(forecasts, table.index.names))).dropna(how="all")


def join_backtests(backtests: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate forecast tables of different targets or models, with their `attrs["models"]`."""
    forecasts = pd.concat(backtests, ignore_index=True)
    forecasts.attrs = {"models": [record for table in backtests for record in table.attrs.get("models", [])]}
    return forecasts


def _list_in_order(forecasts: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the combinations of the columns `names`, sorted by each column's order of appearance."""
    return forecasts[names].drop_duplicates().sort_values(names, key=lambda column: pd.factorize(column)[0])


def _split_groups(forecasts: pd.DataFrame, by: str | Sequence[str]) -> Iterator[Group]:
    by = [by] if isinstance(by, str) else list(by)
    rows = _prepare_rows(forecasts)
    if unknown := [name for name in by if name not in rows or name == "model"]:
        raise InputError(f"by should be horizon, season, fold or a column of your own; got {unknown[0]!r}.")
    keys = list(dict.fromkeys([*rows.filter(["house"]), "target", *by]))
    reject_repeated_rows(rows, [*keys, "origin", "time"], "model")
    for values, group in rows.groupby(keys, sort=False, dropna=False):
        errors = group.set_index(["origin", "time", "fold", "model"])[["absolute", "squared", "covered", "observed"]]
        errors = errors.unstack("model").sort_index()
        key = dict(zip(keys, values, strict=True))
        if (errors := errors[errors["absolute"].notna().all(axis="columns")]).empty:
            raise InputError(f"The models have no forecast in common for {key}. Run them on the same folds.")
        if (spread := np.ptp(errors["observed"], axis=1).max()) > 1e-3 * (1 + errors["observed"].abs().max(axis=None)):
            raise InputError(f"The models' observed values for {key} differ by {spread:g}. Use one table and step.")
        yield Group(key, errors)


def _prepare_rows(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the observed rows with their errors, `fold` and `season`."""
    if missing := [name for name in FORECAST_COLUMNS[:-2] if name not in getattr(forecasts, "columns", ())]:
        raise InputError(f"forecasts should be a forecast table, as run_backtest returns; it lacks {missing[0]!r}.")
    rows = forecasts.reset_index(drop=True).assign(
        **{name: np.nan for name in FORECAST_COLUMNS if name not in forecasts}
    )
    rows.attrs = {}
    for name in ["origin", "time"]:
        if not pd.api.types.is_datetime64_any_dtype(rows[name]):  # As read from backtest.csv.
            rows[name] = pd.to_datetime(rows[name], utc=True, format="ISO8601")
    if (rows := add_error_columns(rows)).empty:
        raise InputError("forecasts has no row with an observed value.")
    if "fold" not in rows or rows["fold"].isna().any():
        rows["fold"] = (rows["origin"] - rows["origin"].min()) // BLOCK_LENGTH
    return rows if "season" in rows else rows.assign(season=np.take(SEASONS, rows["time"].dt.month % 12 // 3))


def _rank_models(errors: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    mse = errors["squared"].mean().sort_values(kind="stable")
    baseline = mse.index[0] if baseline is None else baseline
    if baseline not in mse:
        raise InputError(f"baseline should be one of {', '.join(map(str, mse.index))}; got {baseline!r}.")
    folds = errors.groupby(level="fold")
    sums, counts = folds.sum(), folds.size().to_numpy()
    squared_sums = sums["squared"].clip(lower=MIN_ERROR**2)
    table = pd.DataFrame({"rank": mse.rank(method="min").astype(int)})
    for name, numerators, denominators, power in [
        ("MAE", sums["absolute"].clip(lower=MIN_ERROR), counts, 1),
        ("RMSE", squared_sums, counts, 0.5),
        ("RMSE_ratio", squared_sums, squared_sums[baseline].to_numpy(), 0.5),
    ]:
        intervals = [estimate_by_jackknife(numerators[model].to_numpy(), denominators) for model in table.index]
        table[[name, f"{name}_low", f"{name}_high"]] = np.array(intervals) ** power
    pairs = _test_pairs(errors)
    mirrored = pairs.assign(model=pairs["baseline"], baseline=pairs["model"], DM=-pairs["DM"])
    pairs = pd.concat([pairs, mirrored])
    table[["DM", "p_value"]] = pairs[pairs["baseline"] == baseline].set_index("model")[["DM", "p_value"]].astype(float)
    table["R2"] = 1 - mse / errors["observed"].var(ddof=0).where(lambda variance: variance > 0)
    table["coverage"] = errors["covered"].mean()
    return table.assign(fold_count=len(counts), row_count=len(errors)).reset_index()


def _test_pairs(errors: pd.DataFrame) -> pd.DataFrame:
    """An origin's loss is its squared error summed over the horizons, so the test is of the pooled MSE."""
    losses = errors["squared"].groupby(level="origin").sum()
    lead_time = (errors.index.get_level_values("time") - errors.index.get_level_values("origin")).max()
    bandwidth = select_bandwidth(losses.index, lead_time)
    rows = [
        (model, baseline, *compute_diebold_mariano((losses[model] - losses[baseline]).to_numpy(), *bandwidth))
        for model, baseline in combinations(losses.mean().sort_values(kind="stable").index, 2)
    ]
    pairs = pd.DataFrame(rows, columns=PAIR_COLUMNS[:-1])
    return pairs.assign(p_value=adjust_holm(pairs["p_unadjusted"].to_numpy(float)))
