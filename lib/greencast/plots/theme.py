"""The theme that all figures share."""

from datetime import tzinfo
from io import BytesIO
from typing import Any

import matplotlib.dates as mdates
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from greencast.preprocessing.cleaning import infer_sampling_interval
from greencast.schema import VARIABLES

WIDTH_INCHES = 10.0
GUIDE: dict[str, Any] = {"color": "#555555", "linestyle": "--", "linewidth": 0.8}
# By lower-case label. Any two are at least 0.10 apart in Oklab, and two in one of the notebooks' figures at least 0.15.
COLOURS = {
    "observed": "#222222",
    "persistence": "#a5a5a5",
    "seasonal-naive": "#9f7727",
    "ridge": "#00aeff",
    "linear": "#2addb9",
    "lstm": "#0074b1",
    "pso-lstm": "#f78901",
    "ipso-lstm": "#ba2713",
    "table 3 ipso-lstm": "#783d6d",
    "ssa": "#6f5aa9",
    "tpe": "#2c7e6d",
    "random": "#9eb3f4",
    "lightgbm": "#00a370",
    "svm": "#e56243",
    "bp": "#fbb702",
    "rbf": "#8f6776",
    "mlp": "#425ce5",
    "gru": "#e686e1",
    "tcn": "#654734",
    "transformer": "#0c2d88",
    "pretrained": "#7020a0",
    "greencast with weather": "#37d5ff",
    "chronos": "#ff5d8f",
    "chronos-2 with weather": "#eda991",
    "mlforecast": "#2a7600",
    "nhits": "#a90059",
    "patchtst": "#b5c90b",
}
COLOUR_ALIASES = {
    "same hour yesterday": "seasonal-naive",
    "pso": "pso-lstm",
    "ipso": "ipso-lstm",
    "ssa-lstm": "ssa",
    "greencast": "pretrained",
    "greencast with degraded measured weather": "greencast with weather",
    "chronos-2": "chronos",
}
SPARE_COLOURS = ["#c73cae", "#00505a", "#51c154", "#8080ff"]
_spare_indices: dict[str, int] = {}


def apply_theme() -> None:
    rc_params = {
        "figure.dpi": 80,
        "savefig.dpi": 110,
        "figure.constrained_layout.use": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "pdf.fonttype": 42,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
        "lines.linewidth": 1.3,
    }
    sns.set_theme("notebook", "whitegrid", "colorblind", font="DejaVu Sans", font_scale=0.85, rc=rc_params)


def get_colour(model: str) -> str:
    """Return the colour of `model`. An unknown label takes the next of SPARE_COLOURS, and keeps it in this process."""
    if colour := COLOURS.get(COLOUR_ALIASES.get(model.lower(), model.lower())):
        return colour
    return SPARE_COLOURS[_spare_indices.setdefault(model, len(_spare_indices)) % len(SPARE_COLOURS)]


def format_axis_label(target: str) -> str:
    return f"{target} ({VARIABLES[target].unit})" if target in VARIABLES else target


def format_error_label(metric: str, target: str) -> str:
    """Return `metric` with the unit of `target`; an error in a percentage is in points."""
    if metric in ("MAPE", "R2") or target not in VARIABLES:
        return metric.replace("R2", "R²")
    return f"{metric} ({VARIABLES[target].unit.replace('%', 'points')})"


def insert_nan_at_gaps(series: pd.Series) -> pd.Series:
    """Insert NaN in each gap of over 2.5 sampling intervals, so that no line is drawn across it."""
    step = infer_sampling_interval(series.index)
    gap_starts = series.index[:-1][series.index[1:] - series.index[:-1] > 2.5 * step]
    return series.reindex(series.index.union(gap_starts + step))


def create_panels(
    rows: int = 1,
    columns: int = 1,
    height: float = 2.8,
    *,
    sharex: bool = False,
    sharey: bool = False,
    count: int | None = None,
) -> tuple[Figure, list[Axes]]:
    """Return a page-wide figure and a flat list of its first `count` axes. `height` is in inches per row."""
    figure = Figure(figsize=(WIDTH_INCHES, height * rows))
    grid = list(figure.add_gridspec(rows, columns).subplots(squeeze=False, sharex=sharex, sharey=sharey).flat)
    for axes in grid[count or len(grid) :]:
        axes.remove()
    return figure, grid[:count]


def format_date_axis(axes: Axes, timezone: tzinfo | None = None) -> None:
    locator = mdates.AutoDateLocator(timezone, minticks=3, maxticks=7)
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]
    zero_formats = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    formatter = mdates.ConciseDateFormatter(locator, timezone, formats, zero_formats=zero_formats, show_offset=False)
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)


def add_shared_legend(figure: Figure) -> None:
    """Replace the panels' legends with one above the figure, without duplicate labels."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    loc: Any = "outside upper center"  # Matplotlib's type hints lack the "outside" locations.
    figure.legend(entries.values(), entries, loc=loc, ncols=min(len(entries), 6 if len("".join(entries)) < 90 else 3))


def render_png(figure: Figure) -> bytes:
    """Return a 256-colour PNG, a third of the size of a true-colour one. Later renders reuse its layout."""
    bitmap, png = BytesIO(), BytesIO()
    figure.savefig(bitmap, format="tiff")  # Uncompressed.
    figure.set_layout_engine("none")
    image = Image.open(bitmap).convert("RGB")
    quantized = image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    # Each palette entry becomes the mean of its pixels; otherwise the grey grid can take the tint of a pale line.
    indices, pixels = np.asarray(quantized).ravel(), np.asarray(image).reshape(-1, 3)
    sums = np.column_stack([np.bincount(indices, channel) for channel in pixels.T])
    quantized.putpalette((sums / np.bincount(indices).clip(1)[:, None]).round().astype(np.uint8).tobytes())
    quantized.save(png, "png")
    return png.getvalue()
