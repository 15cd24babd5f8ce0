"""Colours that share a figure are far apart in Oklab (Ottosson, 2020), where 0.02 is just noticeable."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from greencast.models.registry import DEFAULT_METHODS
from greencast.papers.lightgbm.comparison import create_paper_models
from greencast.plots import forecasts, readings, theme
from greencast.search import OPTIMISERS
from greencast.workspace.forecast_study import FORECAST_LABELS

RGB_TO_CONES = [[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]]
CONES_TO_OKLAB = [[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]]
NAIVE = ["persistence", "same hour yesterday"]
PEERS = ["greencast", "greencast with weather", "Chronos-2", "Chronos-2 with weather", "mlforecast", "NHITS"]
FIGURE_LABELS = {
    "optimisers": list(OPTIMISERS),
    "LSTMs": ["observed", *NAIVE, "LSTM", "PSO-LSTM", "IPSO-LSTM", "Table 3 IPSO-LSTM"],
    "LightGBM's rivals": ["observed", "persistence", *create_paper_models()],
    "day ahead": ["observed", *FORECAST_LABELS],
    "peers": [*PEERS, "same hour yesterday"],
    "leaderboard": [*DEFAULT_METHODS, "tcn", "transformer"],
}


def to_oklab(colour):
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return CONES_TO_OKLAB @ np.cbrt(RGB_TO_CONES @ linear)


def compute_min_distance(colours):
    return min(np.linalg.norm(to_oklab(first) - to_oklab(second)) for first, second in combinations(colours, 2))


def test_oklab_of_red_equals_css_reference_value():
    assert to_oklab("#ff0000") == pytest.approx([0.628, 0.225, 0.126], abs=1e-3)


def test_any_two_models_differ_and_show_on_white():
    assert compute_min_distance([*theme.COLOURS.values(), *theme.SPARE_COLOURS, "white"]) > 0.1


@pytest.mark.parametrize("labels", FIGURE_LABELS.values(), ids=FIGURE_LABELS)
def test_models_in_one_figure_differ_clearly(labels):
    colours = list(map(theme.get_colour, labels))
    assert set(colours) <= set(theme.COLOURS.values())
    assert compute_min_distance(colours) > 0.15


def test_other_series_in_one_figure_differ_clearly():
    assert compute_min_distance([*forecasts.RISK_COLOURS.values(), *forecasts.TARGET_COLOURS.values()]) > 0.15
    assert compute_min_distance([readings.LINE_COLOUR, *readings.REASON_COLOURS.values()]) > 0.15


def test_user_models_get_distinct_and_stable_colours(monkeypatch):
    monkeypatch.setattr(theme, "_spare_indices", {})
    labels = ["forest", "LSTM (yours)", "lasso", "kNN"]
    colours = list(map(theme.get_colour, labels))
    assert compute_min_distance(colours) > 0.15
    assert list(map(theme.get_colour, labels[::-1])) == colours[::-1]
