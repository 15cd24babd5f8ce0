"""Figures of searches. `paths` maps a swarm's name to its positions, (iterations, particles, 2), within ±`bound`."""

from collections.abc import Callable, Mapping
from io import BytesIO
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from greencast.plots.theme import add_shared_legend, create_panels, format_error_label, get_colour

type Function = Callable[[np.ndarray], np.ndarray]
MAX_FRAMES = 36


def _draw_contours(axes: Axes, function: Function, bound: float) -> None:
    axis = np.linspace(-bound, bound, 160)
    values = function(np.stack(np.meshgrid(axis, axis), axis=-1))
    axes.contourf(axis, axis, values, np.unique(np.quantile(values, np.linspace(0, 1, 11))), cmap="Greys", alpha=0.5)
    axes.set(aspect="equal", xlabel="x₁", ylabel="x₂")
    axes.label_outer()
    axes.grid(False)


def plot_paths(function: Function, bound: float, paths: Mapping[str, np.ndarray]) -> Figure:
    """Plot a row per swarm at four iterations, with each particle's last move, over the contours of `function`."""
    figure, grid = create_panels(len(paths), 4, height=2.6, sharex=True, sharey=True)
    for axes, ((name, path), progress) in zip(grid, product(paths.items(), [0, 0.1, 0.4, 1]), strict=True):
        step = round(progress * (len(path) - 1))
        _draw_contours(axes, function, bound)
        axes.plot(*path[max(step - 1, 0) : step + 1].transpose(2, 0, 1), color=get_colour(name), lw=0.5, alpha=0.5)
        axes.scatter(path[step, :, 0], path[step, :, 1], color=get_colour(name), s=14, zorder=3)
        axes.set_title(f"{name}, iteration {step}\nbest so far {function(path[: step + 1]).min():.2g}")
    return figure


def animate_paths(function: Function, bound: float, paths: Mapping[str, np.ndarray]) -> bytes:
    """Return a GIF of the swarms at log-spaced iterations."""
    figure, grid = create_panels(1, len(paths), height=4.6, sharey=True)
    canvas = FigureCanvasAgg(figure)
    for axes in grid:
        _draw_contours(axes, function, bound)
    titles = [axes.set_title(name, alpha=0) for axes, name in zip(grid, paths, strict=True)]  # Reserves their space.
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    frames = []
    for step in np.unique(np.geomspace(1, min(map(len, paths.values())), MAX_FRAMES).round().astype(int) - 1):
        canvas.restore_region(background)
        for axes, title, (name, path) in zip(grid, titles, paths.items(), strict=True):
            title.set(text=f"{name}, iteration {step}: best so far {function(path[: step + 1]).min():.2g}", alpha=1)
            axes.draw_artist(title)
            axes.draw_artist(axes.scatter(path[step, :, 0], path[step, :, 1], color=get_colour(name), s=30))
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    palette = frames[0].quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(gif := BytesIO(), "gif", save_all=True, append_images=rest, duration=[250] * len(rest) + [1500], loop=0)
    return gif.getvalue()


def plot_convergence(curves: pd.DataFrame, floor: float) -> Figure:
    """Plot the median and interquartile range, over seeds, of the best value so far, clipped below at `floor`."""
    cases = curves.groupby(["r1 and r2", "dimensions"], sort=False)
    figure, grid = create_panels(2, len(cases) // 2, height=2.6, sharex=True)
    for axes, ((mode, dimensions), case) in zip(grid, cases, strict=True):
        for (name, rows), style in zip(case.groupby("optimiser", sort=False), ["-", "--"], strict=True):
            low, median, high = np.quantile(rows.to_numpy().clip(floor), [0.25, 0.5, 0.75], axis=0)
            axes.plot(rows.columns, median, color=get_colour(name), label=name, linestyle=style)
            axes.fill_between(rows.columns, low, high, color=get_colour(name), alpha=0.2, linewidth=0)
        axes.set(title=f"{dimensions}-D, {mode} r1 and r2", yscale="log")
    figure.supxlabel("iteration", size="medium")
    figure.supylabel("best value so far", size="medium")
    add_shared_legend(figure)
    return figure


def plot_trials(trials: Mapping[str, pd.DataFrame], target: str) -> Figure:
    """Plot a panel per search of each trial's last loss, clipped at three times the best, against its iteration."""
    figure, grid = create_panels(1, len(trials), height=3, sharey=True)
    max_loss = 3 * min(rows["last_loss"].min() for rows in trials.values())
    for axes, (name, rows) in zip(grid, trials.items(), strict=True):
        points = rows.assign(loss=rows["last_loss"].clip(upper=max_loss))
        axes.scatter("round", "loss", 12, color="#9a9a9a", label="pruned", data=points.query("not finished"))
        axes.scatter("round", "loss", 45, get_colour(name), label=f"completed ({name})", data=points.query("finished"))
        axes.set(title=name, xlabel="iteration", xticks=rows["round"].unique())
    grid[0].set(ylabel=format_error_label("validation RMSE", target))
    add_shared_legend(figure)
    return figure
