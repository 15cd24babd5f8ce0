"""Figures of readings and their cleaning."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

from greencast.plots.theme import (
    add_shared_legend,
    create_panels,
    format_axis_label,
    format_date_axis,
    get_colour,
    insert_nan_at_gaps,
)
from greencast.preprocessing.cleaning import FAULT_REASONS

LINE_COLOUR = "#0072b2"
FAULT_COLOUR = "#d1402a"
REASON_COLOURS = dict(zip(FAULT_REASONS[1:], cycle(["#222222", "#fbb702", "#e686e1", FAULT_COLOUR, "#00a370"])))


def plot_splits(series: Mapping[str, tuple[pd.Series, pd.Series]], columns: int = 2) -> Figure:
    """Plot a titled panel per (train, test) pair, with a tick under each missing value."""
    figure, grid = create_panels(-(-len(series) // columns), columns, height=2.5, count=len(series))
    for axes, (title, parts) in zip(grid, series.items(), strict=True):
        train, test = map(insert_nan_at_gaps, parts)
        axes.plot(train, color=LINE_COLOUR, linewidth=0.6, label="train")
        axes.plot(test, color="#fbb702", linewidth=0.6, label="test")
        axes.axvline(test.index[0], color=get_colour("observed"), linestyle="--", linewidth=0.8)
        combined = pd.concat([train, test])
        if len(gaps := combined.index[combined.isna()]):
            axes.plot(gaps, [combined.min()] * len(gaps), "|", color=FAULT_COLOUR, label="no reading")
        axes.set(title=title, ylabel=format_axis_label(str(train.name)))
        format_date_axis(axes, train.index.tz)
    add_shared_legend(figure)
    return figure


def plot_cleaning_comparison(before: pd.Series, after: Mapping[str, pd.Series], unit: str) -> Figure:
    """Plot a panel per cleaned version of `before`, marking the readings that it changed. `unit` labels the y-axis."""
    figure, grid = create_panels(len(after), height=2.0, sharex=True)
    for axes, (title, cleaned) in zip(grid, after.items(), strict=True):
        axes.plot(insert_nan_at_gaps(cleaned), color=LINE_COLOUR, linewidth=0.6, label="result")
        changed = before[before.notna() & (before != cleaned)]
        low, high = cleaned.min(), cleaned.max()
        clipped = changed.clip(low - (high - low) / 2, high + (high - low) / 2)
        axes.plot(clipped, ".", color=FAULT_COLOUR, markersize=3, label="removed reading (clipped to the axis)")
        axes.set(title=title, ylabel=unit)
        format_date_axis(axes, before.index.tz)
    add_shared_legend(figure)
    return figure


def plot_faults(raw: pd.DataFrame, faults: pd.DataFrame, title: str) -> Figure:
    """Plot hourly means of the valid readings in `raw`, and a tick for each nonzero code in `faults`."""
    targets = raw.columns.intersection(["temperature", "humidity"])
    figure, grid = create_panels(len(targets), height=2.2, sharex=True)
    for axes, target in zip(grid, targets, strict=True):
        valid = raw[target].mask(faults[target] > 0)
        axes.plot(valid.resample("h").mean(), color=LINE_COLOUR, linewidth=0.6, label="hourly mean")
        for code, times in raw.index.groupby(faults[target]).items():
            if reason := FAULT_REASONS[code]:
                axes.plot(times, [valid.min()] * len(times), "|", color=REASON_COLOURS[reason], mew=2, label=reason)
        axes.set(ylabel=format_axis_label(target))
        format_date_axis(axes, raw.index.tz)
    grid[0].set(title=title)
    add_shared_legend(figure)
    return figure
