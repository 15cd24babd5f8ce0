"""Figures of forecast tables and their scores."""

from collections.abc import Mapping
from itertools import cycle, product

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from greencast.evaluation.uncertainty import Interval
from greencast.plots.theme import (
    GUIDE,
    add_shared_legend,
    create_panels,
    format_axis_label,
    format_date_axis,
    format_error_label,
    get_colour,
    insert_nan_at_gaps,
)

# (width, dash pattern, alpha). Later lines are thinner and dashed, so that overlapping ones stay visible.
STROKES = [(2.6, "-", 0.45), (1.5, (0, (4, 1.5)), 1.0), (1.2, (0, (1.5, 1.2)), 1.0), (0.9, "-.", 1.0), (0.6, "-", 1.0)]
METRICS = ("MAPE", "RMSE", "MAE", "R2")


def plot_forecasts(tables: Mapping[str, pd.DataFrame], columns: int = 1) -> Figure:
    """Plot a titled panel per forecast table: the observations, and each model's forecasts at their target times."""
    figure, grid = create_panels(-(-len(tables) // columns), columns, count=len(tables))
    for axes, (title, forecasts) in zip(grid, tables.items(), strict=True):
        observed = forecasts.groupby("time")["observed"].first()
        models = forecasts.groupby("model", sort=False)
        axes.plot(insert_nan_at_gaps(observed), color=get_colour("observed"), label="observed", linewidth=1)
        for (model, rows), (width, style, alpha) in zip(models, cycle(STROKES[len(models) == 1 :])):
            predicted = insert_nan_at_gaps(rows.set_index("time")["predicted"])
            axes.plot(predicted, color=get_colour(model), label=model, linewidth=width, linestyle=style, alpha=alpha)
        axes.set(title=title, ylabel=format_axis_label(forecasts["target"].iloc[0]))
        format_date_axis(axes, observed.index.tz)
    add_shared_legend(figure)
    return figure


def plot_fold_scores(scores: pd.DataFrame) -> Figure:
    """Plot a row of panels per house and target, from `estimate_fold_scores` by house, target and model."""
    groups = scores.groupby(["house", "target"], sort=False)
    figure, grid = create_panels(len(groups), len(METRICS), height=0.9 + 0.25 * scores.index.unique("model").size)
    for axes, (((house, target), rows), metric) in zip(grid, product(groups, METRICS), strict=True):
        is_first = metric == METRICS[0]
        models = rows.index.get_level_values("model")
        colours = list(map(get_colour, models))
        axes.hlines(models, rows["low", metric], rows["high", metric], colors=colours, linewidth=2)
        axes.scatter(rows["estimate", metric], models, c=colours, zorder=3)
        axes.set(xlabel=format_error_label(metric, target), title=f"{house} {target}" * is_first)
        axes.set_ylim(len(models) - 0.5, -0.5)
        axes.tick_params(labelleft=is_first)
        axes.locator_params("x", nbins=4)
    return figure


def plot_improvements(measured: Mapping[str, Interval], published: Mapping[str, float], metric: str) -> Figure:
    """Plot each relative improvement as a change of `metric`, with its interval and any `published` value."""
    figure, (axes,) = create_panels(height=0.28 * len(measured) + 1.1)
    estimates, highs, lows = -100 * pd.DataFrame(measured.values()).clip(-1.5, 1).to_numpy().T
    axes.hlines(list(measured), lows, highs, color=get_colour("LSTM"), linewidth=2, label="95% CI")
    axes.plot(estimates, list(measured), "o", color=get_colour("LSTM"), label="measured")
    if published:
        axes.plot([-100 * value for value in published.values()], list(published), "x", color="k", label="published")
    axes.axvline(0, **GUIDE)
    axes.set(xlabel=f"change in {metric} (%); below 0, the first named is better", ylim=(len(measured) - 0.5, -0.5))
    add_shared_legend(figure)
    return figure


def plot_importance(values: Mapping[str, pd.Series], measure: str, model: str, start: float = 0.0) -> Figure:
    """Plot a titled panel per series of importances by feature, largest first, with bars from `start`."""
    columns = min(len(values), 2)
    height = 0.22 * max(map(len, values.values())) + 0.9
    figure, grid = create_panels(-(-len(values) // columns), columns, height, count=len(values))
    for axes, (title, importances) in zip(grid, values.items(), strict=True):
        ranked = importances.sort_values()
        axes.barh(ranked.index, ranked - start, left=start, color=get_colour(model))
        axes.set(title=title, xlabel=measure)
        axes.margins(y=0.01)
    return figure


def plot_published_comparison(measured: pd.Series, published: pd.Series, measure: str) -> Figure:
    """Plot the `measured` and `published` values, both indexed by model."""
    figure, (axes,) = create_panels(height=0.35 * len(measured) + 1)
    axes.scatter(measured, measured.index, c=list(map(get_colour, measured.index)), s=60, label="measured", zorder=3)
    if len(published):
        axes.scatter(published, published.index, marker="x", color=get_colour("observed"), label="published", zorder=3)
    axes.set(xlabel=measure)
    axes.margins(y=0.15)
    axes.invert_yaxis()
    add_shared_legend(figure)
    return figure


def plot_scores_by_training_size(scores: pd.DataFrame) -> Figure:
    """Plot a row per target of each metric against the days, from `estimate_fold_scores` by target, model and days."""
    targets = scores.groupby("target", sort=False)
    figure, grid = create_panels(len(targets), len(METRICS), height=2.8)
    for axes, ((target, table), metric) in zip(grid, product(targets, METRICS), strict=True):
        for model, rows in table.groupby("model", sort=False):
            days = rows.index.get_level_values("days")
            axes.plot(days, rows["estimate", metric], marker="o", color=get_colour(model), label=model)
            bounds = rows["low", metric], rows["high", metric]
            axes.fill_between(days, *bounds, color=get_colour(model), alpha=0.15, linewidth=0)
        axes.set(title=format_error_label(metric, target), ylabel=target if metric == METRICS[0] else "")
        axes.set(xlabel="days of data", xticks=table.index.unique("days"))
    add_shared_legend(figure)
    return figure


def plot_optimiser_spread(results: pd.DataFrame, value: str, by: str, unit: str) -> Figure:
    """Plot a panel per value of column `by`: each optimiser's `value` under every seed, on an axis labelled `unit`."""
    groups = results.groupby(by, sort=False)
    figure, grid = create_panels(1, len(groups), height=2.9, sharey=True)
    palette = {name: get_colour(name) for name in results["optimiser"]}
    for axes, (title, rows) in zip(grid, groups, strict=True):
        sns.boxplot(rows, x=value, y="optimiser", color="#888888", fill=False, showfliers=False, linewidth=1, ax=axes)
        sns.stripplot(rows, x=value, y="optimiser", hue="optimiser", palette=palette, jitter=False, alpha=0.6, ax=axes)
        axes.set(title=title, xlabel=unit, ylabel="")
    return figure
