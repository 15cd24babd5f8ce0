"""The diagram of the IPSO-LSTM study's workflow."""

from itertools import pairwise

from matplotlib.figure import Figure

from greencast.plots.theme import create_panels, get_colour

# By name: the column, the row from the bottom, and the text.
STEPS = {
    "read": (0, 2, "Read the logger file"),
    "clean": (1, 2, "Remove faults,\ntake hourly means"),
    "split": (2, 2, "Split by time: training,\nvalidation, test folds"),
    "scale": (3, 2, "Scale to [0, 1] by the\ntraining rows; cut windows"),
    "start": (3, 1, "Draw the particles:\nfive hyperparameters each"),
    "train": (2, 1, "Train an LSTM\nper particle"),
    "validate": (1, 1, "Fitness: RMSE on\nthe validation days"),
    "move": (1.5, 0, "Update the bests, lower the\ninertia, move the particles"),
    "refit": (0, 1, "Refit the best before\neach test fold"),
    "test": (0, 0, "Forecast the fold,\nunscale and score"),
}
SEARCH_STEPS = ("start", "train", "validate", "move")
PATHS = [
    ["read", "clean", "split", "scale", "start", "train", "validate", "refit", "test"],
    ["validate", "move", "train"],
]


def plot_workflow() -> Figure:
    figure, (axes,) = create_panels(height=3.4)
    boxes = {}
    for name, (column, row, text) in STEPS.items():
        colour = get_colour("IPSO" if name in SEARCH_STEPS else "LSTM")
        style = {"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": colour, "linewidth": 1.5}
        boxes[name] = axes.text(column, row, text, ha="center", va="center", size=9, bbox=style).get_bbox_patch()
    for path in PATHS:
        for source, target in pairwise(path):
            arrow = {"arrowstyle": "-|>", "color": "#555555", "patchA": boxes[source], "patchB": boxes[target]}
            axes.annotate("", STEPS[target][:2], STEPS[source][:2], arrowprops=arrow)
    axes.text(0.5, 1.08, "last\niteration", ha="center", va="bottom", size=8)
    axes.text(1.5, 0.5, "next iteration", ha="center", va="center", size=8)
    axes.set(xlim=(-0.45, 3.45), ylim=(-0.35, 2.35))
    axes.set_axis_off()
    return figure
