"""The competition's readings as the LightGBM paper describes and cleans them."""

import pandas as pd

from greencast.evaluation.verdicts import Claim, Verdict
from greencast.papers.lightgbm.lightgbm_published import DESCRIPTION, PAPER

PRESSURE_BOUNDS = (960.0, 1010.0)  # hPa; the paper gives no range.


def correct_pressure(table: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Fill `table` forward, and replace pressures outside PRESSURE_BOUNDS with their mean in `training`."""
    filled = table.ffill()
    for column in ["pressure", "outside_pressure"]:
        filled[column] = filled[column].where(filled[column].between(*PRESSURE_BOUNDS), training[column].mean())
    return filled.fillna(training.mean())


def compute_boundary_jump(series: pd.Series) -> float:
    """Return the mean absolute change between consecutive readings at the boundaries of hours 0 and 12."""
    hours = series.resample("h")
    jumps = (hours.first() - hours.last().shift()).abs()
    return float(jumps[jumps.index.hour % 12 < 2].mean())


def describe_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return the statistics of the paper's Table 2, a row per column of `table`."""
    return table[DESCRIPTION.index].describe().T.rename_axis("column")


def find_matching_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns whose eight statistics all equal Table 2's, to its last published digit."""
    is_equal = (describe_table(table) - DESCRIPTION).abs() < 0.011
    return list(is_equal.index[is_equal.all(axis="columns")])


def build_data_claims(train: pd.DataFrame, test: pd.DataFrame) -> list[Claim]:
    """Return the claim that Table 2 describes `train`, or `train` and `test` together."""
    in_train, in_both = find_matching_columns(train), find_matching_columns(pd.concat([train, test]))
    matches = f"{len(in_train)} columns match train alone and {len(in_both)} match train plus test"
    measured = f"{len(train) + len(test):,} records; {matches}"
    verdict = Verdict.HOLDS if {*in_train, *in_both} == set(DESCRIPTION.index) else Verdict.FAILS
    return [Claim(PAPER, "Table 2 describes the competition's data", "25,904 records, six columns", measured, verdict)]
