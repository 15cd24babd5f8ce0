"""Figures of the LightGBM paper's study."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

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

WITHOUT_COLOUR = get_colour("persistence")


def plot_autocorrelation(coefficients: dict[str, pd.Series]) -> Figure:
    """Plot a panel per target, from its `coefficients` by the lag in hours."""
    figure, grid = create_panels(len(coefficients), height=2.6)
    for axes, (target, values) in zip(grid, coefficients.items(), strict=True):
        axes.bar(values.index, values, width=0.8 * values.index[0], color=get_colour("LSTM"))
        axes.axhline(0.6, **GUIDE)
        axes.set(title=target, xlabel="lag (hours)", ylabel="autocorrelation")
    return figure


def plot_estimates(forecasts: pd.DataFrame, *, errors: bool = False) -> Figure:
    """Plot a panel per model of one target: its estimates, or absolute `errors`, without and with the features."""
    models = forecasts.set_index("time").groupby("model", sort=False)
    target = forecasts["target"].iloc[0]
    figure, grid = create_panels(-(-len(models) // 2), 2, height=2.3, sharex=True, sharey=True, count=len(models))
    for axes, (model, rows) in zip(grid, models, strict=True):
        if not errors:
            observed = insert_nan_at_gaps(rows.groupby("time")["observed"].first())
            axes.plot(observed, color=get_colour("observed"), linewidth=2.2, alpha=0.8, label="observed")
        for features, part in rows.groupby("features", sort=False):
            values = (part["predicted"] - part["observed"]).abs() if errors else part["predicted"]
            label = "without features" if features == "without" else "with features (the model's colour)"
            colour = WITHOUT_COLOUR if features == "without" else get_colour(model)
            axes.plot(insert_nan_at_gaps(values), color=colour, linewidth=0.9, label=label)
        axes.set_title(model)
        axes.set_ylabel(format_error_label("absolute error", target) if errors else format_axis_label(target))
        format_date_axis(axes, rows.index.tz)
        axes.label_outer()
    add_shared_legend(figure)
    return figure


def plot_training_times(by_folds: pd.DataFrame, by_features: pd.DataFrame) -> Figure:
    """Plot each `model`'s `seconds` against the columns `folds` and `features` of the two tables."""
    figure, (left, right) = create_panels(1, 2, height=3.2)
    palette = {model: get_colour(model) for model in by_folds["model"]}
    sns.lineplot(by_folds, x="folds", y="seconds", hue="model", palette=palette, marker="o", ax=left)
    left.set(title="Cross-validation, by number of folds", xticks=by_folds["folds"].unique())
    colours = {"without": WITHOUT_COLOUR, "with": get_colour("observed")}
    sns.barplot(by_features, x="model", y="seconds", hue="features", palette=colours, errorbar=None, ax=right)
    right.set(title="One fit, without and with the features", xlabel="")
    for axes in (left, right):
        axes.set(yscale="log", ylabel="processor seconds")
    add_shared_legend(figure)
    return figure
