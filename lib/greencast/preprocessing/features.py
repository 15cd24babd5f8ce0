"""The LightGBM paper's three families of features. A row's features use that row and earlier ones only.

Earlier rows are found by their time, so a feature means the same at any sampling interval, or at a mixture of them.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

HALF_HOUR = pd.Timedelta("30min")
STATISTICS = ("mean", "min", "max", "median")
FAMILY_PATTERNS = {"difference": "_diff$", "rolling": f"_(?:{'|'.join(STATISTICS)})_[0-9]", "cross": "_over_"}


def get_lagged_values(table: pd.DataFrame, times: pd.Index, step: pd.Timedelta, lag: int = 1) -> np.ndarray:
    """Return (times, columns): the rows nearest to `lag` steps before `times`; NaN if none is within half a step."""
    index = table.index.to_numpy("datetime64[us]")
    lagged = times.to_numpy("datetime64[us]") - lag * step.to_numpy()
    after = index.searchsorted(lagged).clip(max=len(index) - 1)
    before = (after - 1).clip(0)
    rows = np.where(lagged - index[before] < index[after] - lagged, before, after)
    return np.where(2 * np.abs(index[rows] - lagged)[:, None] <= step.to_numpy(), table.to_numpy(float)[rows], np.nan)


def compute_differences(table: pd.DataFrame, times: pd.Index, step: pd.Timedelta = HALF_HOUR) -> pd.DataFrame:
    """Return the change over one `step` at each of `times`; zero across a gap."""
    return (table.loc[times] - get_lagged_values(table, times, step)).fillna(0.0).add_suffix("_diff")


def compute_rolling_statistics(table: pd.DataFrame, window: str) -> pd.DataFrame:
    """Return STATISTICS of all readings in the `window` of time that ends at each row."""
    parts = [table.rolling(window).agg(statistic).add_suffix(f"_{statistic}_{window}") for statistic in STATISTICS]
    return pd.concat(parts, axis="columns", sort=False)


def compute_lag_statistics(
    table: pd.DataFrame, times: pd.Index, counts: Sequence[int], step: pd.Timedelta = HALF_HOUR
) -> pd.DataFrame:
    """Return STATISTICS of `count` readings one `step` apart that end at each of `times`, for each of `counts`."""
    lagged = np.stack([get_lagged_values(table, times, step, lag) for lag in range(max(counts))], axis=-1)
    names, parts = [], []
    for count in counts:
        ordered = np.sort(lagged[..., :count])  # NaN sorts last.
        sizes = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True), 1)
        ranks = np.concatenate([0 * sizes, sizes - 1, (sizes - 1) // 2, sizes // 2], axis=-1)
        minimum, maximum, *middle = np.moveaxis(np.take_along_axis(ordered, ranks, -1), -1, 0)
        mean = np.where(np.isnan(minimum), np.nan, np.nansum(lagged[..., :count], axis=-1) / sizes[..., 0])
        parts += [mean, minimum, maximum, np.mean(middle, axis=0)]
        hours = count * step / pd.Timedelta(hours=1)
        names += [f"{name}_{statistic}_{hours:g}h" for statistic in STATISTICS for name in table]
    return pd.DataFrame(np.hstack(parts), times, names)


def compute_quotients(table: pd.DataFrame) -> pd.DataFrame:
    """Return the cross features: the quotient of each pair of columns, with divisors clipped at 1."""
    values = {name: column.to_numpy() for name, column in table.items()}
    pairs = combinations(values, 2)
    return pd.DataFrame({f"{a}_over_{b}": values[a] / values[b].clip(1) for a, b in pairs}, table.index)


def build_features(table: pd.DataFrame, times: pd.Index, step: pd.Timedelta, window: str = "matched") -> pd.DataFrame:
    """Return the sensors in `table` and all three families, at `times`.

    The "matched" `window`s hold 4 and 12 readings a `step` apart. The "literal" one is the paper's 30 minutes, which
    holds 30 readings in its training rows and one in its test rows.
    """
    if window == "literal":
        rolling = compute_rolling_statistics(table, "29min").loc[times]
    else:
        rolling = compute_lag_statistics(table, times, (4, 12), step)
    sensors = table.loc[times]
    parts = [sensors, compute_differences(table, times, step), rolling, compute_quotients(sensors)]
    return pd.concat(parts, axis="columns", sort=False)
