"""Readings as steps. The grid of steps depends on the time zone alone, so every slice of a table shares it."""

import numpy as np
import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.preprocessing.cleaning import infer_sampling_interval

MAX_GRID_SIZE = 20_000_000
MAX_INTERPOLATION_GAP = pd.Timedelta(hours=6)


def floor_to_step(times: pd.Index, step: pd.Timedelta) -> pd.DatetimeIndex:
    """Return the start of each time's step. Steps are counted from midnight in the zone's standard time."""
    epoch = pd.Timestamp(0, unit="s")
    if times.tz is not None:
        epoch = epoch.tz_localize("UTC") - times[0].utcoffset() + (times[0].dst() or pd.Timedelta(0))
    return pd.DatetimeIndex(times - (times - epoch) % step)


def resample_steps(table: pd.DataFrame, step: pd.Timedelta, statistic: str = "mean") -> pd.DataFrame:
    """Return the `statistic` of the readings in [t, t + step), labelled t, with NaN for steps without any."""
    if (step_count := (table.index[-1] - table.index[0]) // step) > MAX_GRID_SIZE:
        raise InputError(t"The table spans {step_count:,} steps, over {MAX_GRID_SIZE:,}. Raise {Parameter('step')}.")
    return table.resample(step, origin=floor_to_step(table.index[:1], step)[0]).agg(statistic)


def find_last_complete_step(table: pd.DataFrame, step: pd.Timedelta) -> pd.Timestamp:
    """Return the start of the last step whose end the readings reach, to within their latest sampling interval."""
    times = table.index[np.flatnonzero(table.notna().to_numpy().any(axis=1))[-25:]]
    if times.empty:
        raise InputError(f"The table has no valid reading of {', '.join(map(str, table))}.")
    start = floor_to_step(times[-1:], step)[0]
    # The allowance is for a logger whose clock jitters.
    return start if times[-1] + 1.1 * infer_sampling_interval(times) >= start + step else start - step


def resample_observed(table: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    """Return the values that forecasts are trained and scored on: the step means, with NaN for an incomplete step."""
    means = resample_steps(table, step)
    if means.count().any():
        means[means.index > find_last_complete_step(table, step)] = np.nan
    return means


def extend_table(
    table: pd.DataFrame, covariates: pd.DataFrame, step: pd.Timedelta, horizon: int, is_held: bool
) -> pd.DataFrame:
    """Return `table` with `covariates` after each column's last reading, up to `horizon` steps past its end.

    Coarser covariates are interpolated or, if `is_held` like a setpoint, keep their value until their next row.
    """
    if (table.index.tz is None) != (covariates.index.tz is None):
        raise InputError(t"Only one of the logger and covariate files has a UTC offset. Pass {Parameter('timezone')}.")
    grid = pd.date_range(floor_to_step(table.index[:1], step)[0], table.index[-1] + (horizon + 1) * step, freq=step)
    values = covariates.reindex(covariates.index.union(grid))
    if is_held:
        values = values.ffill()
    else:
        values = values.interpolate("time", limit=MAX_INTERPOLATION_GAP // step, limit_area="inside")
    for name in values.columns.intersection(table.columns):
        values.loc[: table[name].last_valid_index(), name] = np.nan
    return table.combine_first(values[grid[0] : grid[-1]].dropna(how="all"))
