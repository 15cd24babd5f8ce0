"""Figures of leaderboards."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from greencast.plots.theme import GUIDE, add_shared_legend, create_panels, format_error_label, get_colour

MARKERS = "osD^vP<X>*"
MAX_COLUMNS = 3
MAX_MARKER_COUNT = 8
MORE_INFORMATION = " †"


def plot_leaderboard(leaderboard: pd.DataFrame) -> Figure:
    """Plot a row per target: each model's RMSE, and its ratio to the baseline's, with 95% confidence intervals."""
    targets = leaderboard.reset_index().groupby("target", sort=False)
    figure, grid = create_panels(len(targets), 2, height=0.9 + 0.24 * targets.size().max())
    for (target, rows), error_axes, ratio_axes in zip(targets, grid[::2], grid[1::2], strict=True):
        has_more = rows.get("information", pd.Series("", rows.index)).fillna("").str.startswith("more")
        labels = [
            _escape_label(model) + MORE_INFORMATION * flag for model, flag in zip(rows["model"], has_more, strict=True)
        ]
        _plot_intervals(error_axes, rows, "RMSE", labels)
        _plot_intervals(ratio_axes, rows, "RMSE_ratio", [""] * len(rows))
        baseline = rows["model"][(rows["RMSE_ratio"] - 1).abs().idxmin()]
        error_axes.set(title=_escape_label(target), xlabel=format_error_label("RMSE", target))
        ratio_axes.set(xlabel=f"RMSE over that of {_escape_label(baseline)}, paired by fold")
        ratio_axes.axvline(1, **GUIDE)
        if rows["RMSE_ratio"].max() > 2 * rows["RMSE_ratio"].min():
            ratio_axes.set_xscale("log")
            ratio_axes.xaxis.set(major_locator=LogLocator(subs=[1, 1.5, 2, 3, 5]), major_formatter="{x:g}")
            ratio_axes.minorticks_off()
        if has_more.any():
            ratio_axes.set_title(f"{MORE_INFORMATION} has more information", loc="right", size="small")
    return figure


def plot_by_horizon(by_horizon: pd.DataFrame, step: pd.Timedelta) -> Figure:
    """Plot a panel per target of each model's RMSE against the lead time, from `compare_models(by="horizon")`."""
    targets = by_horizon.reset_index().sort_values("horizon", kind="stable").groupby("target", sort=False)
    column_count = min(len(targets), MAX_COLUMNS)
    figure, grid = create_panels(-(-len(targets) // column_count), column_count, height=3.8, count=len(targets))
    markers = dict(zip(by_horizon.index.unique("model"), cycle(MARKERS)))
    is_short = step * by_horizon.index.unique("horizon").max() <= pd.Timedelta(hours=2)
    unit = "minutes" if is_short else "hours"
    for axes, target in zip(grid, by_horizon.index.unique("target"), strict=True):
        for model, rows in targets.get_group(target).groupby("model", sort=False):
            style: dict[str, Any] = {"marker": markers[model], "markevery": -(-len(rows) // MAX_MARKER_COUNT)}
            lead_times = rows["horizon"] * (step / pd.Timedelta(1, unit))
            axes.plot(
                lead_times, rows["RMSE"], color=get_colour(model), label=_escape_label(model), markersize=4, **style
            )
        axes.set(title=_escape_label(target), xlabel=f"{unit} ahead", ylabel=format_error_label("RMSE", target))
        # Persistence's error half a day ahead would flatten the other curves, so it may leave the panel.
        errors = targets.get_group(target).groupby("horizon")["RMSE"]
        if errors.ngroups > 1:
            axes.set_ylim(0.8 * errors.min().min(), min(axes.get_ylim()[1], 1.5 * errors.median().max()))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 6, 10], integer=True))
    add_shared_legend(figure)
    return figure


def plot_conditions(conditions: pd.DataFrame) -> Figure:
    """Plot a panel per target and model of the RMSE ratios that `compare_conditions` returns."""
    column = conditions.index.names[-1]
    panels = conditions.reset_index().groupby(["target", "model"], sort=False)
    order = list(conditions.index.unique(column))
    column_count = min(conditions.index.unique("model").size, MAX_COLUMNS)
    row_count = -(-len(panels) // column_count)
    figure, grid = create_panels(row_count, column_count, 0.9 + 0.26 * len(order), sharex=True, count=len(panels))
    for index, (axes, ((target, model), rows)) in enumerate(zip(grid, panels, strict=True)):
        rows = rows.set_index(column).reindex(order)
        labels = [_escape_label(label) * (index % column_count == 0) for label in order]
        _plot_intervals(axes, rows.assign(model=model), "RMSE_ratio", labels)
        axes.set(title=_escape_label(f"{target}, {model}"))
        axes.axvline(1, **GUIDE)
    figure.supxlabel(f"RMSE over that of “{_escape_label(order[0])}”, with its 95% confidence interval", size="medium")
    return figure


def plot_costs(leaderboard: pd.DataFrame) -> Figure:
    """Plot one target's RMSE against the fit time, prediction time and size of each model that has a size."""
    rows = leaderboard.reset_index().query("size_kilobytes > 0")
    costs = {
        "fit_seconds": "processor seconds per fit",
        "predict_milliseconds": "processor ms per forecast",
        "size_kilobytes": "size (kB)",
    }
    figure, grid = create_panels(1, len(costs), height=3.2, sharey=True)
    for axes, (name, label) in zip(grid, costs.items(), strict=True):
        for (_, row), marker in zip(rows.iterrows(), cycle(MARKERS)):
            axes.plot(row[name], row["RMSE"], marker, color=get_colour(row["model"]), label=_escape_label(row["model"]))
        axes.set(xscale="log", xlabel=label)
        axes.xaxis.set(major_locator=LogLocator(subs=[1, 3]), major_formatter="{x:g}")
        axes.minorticks_off()
    grid[0].set(ylabel=format_error_label("RMSE", rows["target"].iloc[0]))
    add_shared_legend(figure)
    return figure


def _plot_intervals(axes: Axes, rows: pd.DataFrame, name: str, labels: list[str]) -> None:
    positions, colours = range(len(rows)), [get_colour(model) for model in rows["model"]]
    axes.hlines(positions, rows[f"{name}_low"], rows[f"{name}_high"], colors=colours, linewidth=2)
    axes.scatter(rows[name], positions, c=colours, zorder=3)
    axes.set_yticks(positions, labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)


def _escape_label(label: object) -> str:
    """Matplotlib reads text between dollar signs as a formula."""
    return str(label).replace("$", r"\$")
