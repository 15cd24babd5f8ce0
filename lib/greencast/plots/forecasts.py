"""Figures of the day-ahead forecast."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from greencast.evaluation.metrics import COVERAGE
from greencast.outlook.formatting import Units
from greencast.plots.theme import (
    GUIDE,
    add_shared_legend,
    create_panels,
    format_date_axis,
    format_error_label,
    get_colour,
)

HORIZON_LABEL = "horizon (hours)"
CELSIUS = Units(fahrenheit=False)
RISK_COLOURS = {"heat": "#ba2713", "cold": "#00aeff", "humid": "#7020a0"}
TARGET_COLOURS = {"temperature": "#f78901", "humidity": "#00a370"}


def plot_mae_by_horizon(mae: pd.Series) -> Figure:
    """Plot `mae`, indexed by target, model and horizon. The y-axis limit ignores persistence."""
    targets = mae.groupby("target", sort=False)
    figure, grid = create_panels(1, len(targets), height=3.2)
    for axes, (target, values) in zip(grid, targets, strict=True):
        curves = values[target].unstack("model")
        for model, curve in curves.items():
            axes.plot(curve, color=get_colour(model), label=model, linestyle="-" if "greencast" in model else "--")
        y_max = 1.08 * curves.drop(columns="persistence").max(axis=None)
        axes.set(title=target, xlabel=HORIZON_LABEL, ylabel=format_error_label("MAE", target), ylim=(0, y_max))
    add_shared_legend(figure)
    return figure


def plot_peer_ratios(ratios: Mapping[str, Sequence[float]]) -> Figure:
    figure, (axes,) = create_panels(height=3.4)
    for model, values in ratios.items():
        axes.plot(range(1, len(values) + 1), values, color=get_colour(model), label=model)
    axes.set(xlabel=HORIZON_LABEL, ylabel="MAE over Chronos-2's", xticks=[1, 6, 12, 18, 24])
    add_shared_legend(figure)
    return figure


def plot_outlook(observed: pd.DataFrame, forecasts: pd.DataFrame, title: str, units: Units = CELSIUS) -> Figure:
    """Plot hourly `observed` values, a column per target, and the `forecasts` from one origin, converted to `units`."""
    targets = forecasts.groupby("target", sort=False)
    figure, grid = create_panels(len(targets), height=2.3, sharex=True)
    for axes, (target, models) in zip(grid, targets, strict=True):
        axes.plot(units.convert_value(observed[target], target), color=get_colour("observed"), label="observed")
        for model, rows in models.groupby("model", sort=False):
            values = units.convert_value(rows.set_index("time")[["predicted", "lower", "upper"]], target)
            _draw_forecast(axes, values, get_colour(model), model, "90% interval")
        axes.axvline(models["origin"].iloc[0], **GUIDE)
        axes.set(ylabel=f"{target} ({units.get_symbol(target)})")
        format_date_axis(axes, models["time"].dt.tz)
    grid[0].set(title=title)
    add_shared_legend(figure)
    return figure


def plot_failure(
    intact: pd.Series, failing: pd.Series, start: pd.Timestamp, before: pd.DataFrame, after: pd.DataFrame
) -> Figure:
    """Plot temperature readings without and with a failure from `start`, and the forecasts from `before` and `after`.

    An hourly forecast is drawn at the middle of its hour, so that it lines up with the readings.
    """
    period = slice(start - pd.Timedelta(hours=6), start + pd.Timedelta(hours=12))
    figure, (axes,) = create_panels(height=3.6)
    for forecasts, colour, label in [(before, "LSTM", "before"), (after, "IPSO", "during")]:
        rows = forecasts.query("target == 'temperature'").set_index("time").shift(freq="30min")
        _draw_forecast(axes, rows[period], get_colour(colour), f"forecast {label} the failure", "")
    axes.plot(intact[period].dropna(), "--", color=get_colour("persistence"), label="readings without the failure")
    axes.plot(failing[period].dropna(), color=get_colour("observed"), linewidth=2, label="readings with it")
    axes.axvline(start, **GUIDE)
    axes.annotate(" the heating fails", (start, 0.95), xycoords=axes.get_xaxis_transform(), va="top")
    axes.set(ylabel="temperature (°C)")
    format_date_axis(axes, failing.index.tz)
    add_shared_legend(figure)
    return figure


def _draw_forecast(axes: Axes, rows: pd.DataFrame, colour: str, label: str, interval_label: str) -> None:
    axes.plot(rows["predicted"], color=colour, label=label)
    if rows["lower"].notna().any():
        bounds = rows["lower"], rows["upper"]
        axes.fill_between(rows.index, *bounds, color=colour, alpha=0.2, linewidth=0, label=interval_label)


def plot_origin(forecasts: pd.DataFrame, origin: pd.Timestamp) -> Figure:
    nearby = forecasts[(forecasts["time"] - origin).abs() <= pd.Timedelta(days=1)]
    selected = nearby[(nearby["origin"] == origin) & nearby["model"].isin(["greencast", "same hour yesterday"])]
    observed = nearby.pivot_table("observed", "time", "target", dropna=False)
    return plot_outlook(observed, selected, f"Origin: {origin:%d %B, %H:%M}")


def plot_input_ablation(steps: pd.DataFrame) -> Figure:
    figure, grid = create_panels(1, len(steps.columns), height=2.8, sharey=True)
    for axes, (name, values) in zip(grid, steps.items(), strict=True):
        axes.barh(steps.index, values, color=get_colour("greencast"))
        axes.set(xlabel=format_error_label("MAE", name.split(",")[0]), title=name)
    grid[0].invert_yaxis()
    return figure


def plot_calibration(coverage: pd.Series, reliability: pd.DataFrame) -> Figure:
    figure, (left, right) = create_panels(1, 2, height=3.4)
    for target, values in coverage.groupby("target", sort=False):
        left.plot(100 * values[target].sort_index(), color=TARGET_COLOURS[target], label=target)
    left.axhline(100 * COVERAGE, **GUIDE)
    left.set(title="Coverage of the 90% prediction interval", xlabel=HORIZON_LABEL, ylabel="%", ylim=(60, 100))
    for risk, rows in reliability.groupby("risk", sort=False):
        right.plot(100 * rows["chance"], 100 * rows["happened"], marker="o", color=RISK_COLOURS[risk], label=risk)
    right.plot([0, 100], [0, 100], **GUIDE)
    right.set(title="Reliability", xlabel="predicted probability (%)", ylabel="observed frequency (%)")
    add_shared_legend(figure)
    return figure
