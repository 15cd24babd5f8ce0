from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greencast.errors import InputError
from greencast.search import Categorical, Integer, Real, minimize
from greencast.search.space import decode_position

IN_PROCESS = {"workers": 0, "progress": None}


def decode_evenly(dimension, count):
    return [decode_position({"x": dimension}, np.array([(index + 0.5) / count]))["x"] for index in range(count)]


@given(st.floats(0, 1), st.integers(-9, 9), st.integers(0, 9), st.booleans())
def test_positions_decode_within_bounds(fraction, low, width, log):
    low = abs(low) + 1 if log else low
    space = {"n": Integer(low, low + width, log), "x": Real(low, low + width, log), "y": (low, low + width)}
    parameters = decode_position(space, np.full(3, fraction))
    assert [type(value) for value in parameters.values()] == [int, float, float]
    assert all(low <= value <= low + width for value in parameters.values())


def test_integers_and_choices_are_equally_likely():
    assert np.bincount(decode_evenly(Integer(1, 4), 400)).tolist() == [0, 100, 100, 100, 100]
    assert decode_evenly(Categorical(["a", None, (32,)]), 6) == ["a", "a", None, None, (32,), (32,)]


def test_log_scale_gives_equal_weight_to_equal_ratios():
    assert decode_evenly(Real(1e-6, 1, log=True), 3) == pytest.approx([1e-5, 1e-3, 1e-1])
    assert np.histogram(decode_evenly(Integer(1, 999, log=True), 300), [1, 10, 100, 1000])[0].tolist() == [100] * 3


def test_grid_runs_each_combination_once_and_first_wins_ties():
    calls = []
    layer_choices = [[8], [16, 16], [32, 32]]
    space = {"layers": Categorical(layer_choices), "depth": Categorical([None, 3])}

    def compute_loss(layers, depth):
        calls.append((layers, depth))
        return -len(layers)

    result = minimize(compute_loss, space, optimiser="grid", particles=0, **IN_PROCESS)
    assert calls == list(product(layer_choices, [None, 3]))
    assert result.best["layers"] is layer_choices[1]
    assert result.best["depth"] is None
    assert result.trials["depth"].tolist() == [None, 3] * 3


def test_categorical_budget_returns_one_of_its_choices(toy):
    class OverfittingObjective(toy.QuadraticObjective):
        def advance(self, parameters, state, steps):
            return [abs(step - 12) for step in range(1, steps + 1)], None

    result = minimize(OverfittingObjective(), {"epochs": Categorical([5, 15, 40])}, optimiser="grid", **IN_PROCESS)
    assert (result.best, result.loss) == ({"epochs": 15}, 3)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({}, {}, "at least one"),
        ({"x": (1, 0)}, {}, "'x' should have finite bounds"),
        ({"x": (0, np.inf)}, {}, "finite bounds"),
        ({"x": ["a", "b"]}, {}, "Categorical"),
        ({"x": (1, 2, 3)}, {}, "Categorical"),
        ({"x": 1}, {}, "finite bounds"),
        ({"x": Real(0, 1, log=True)}, {}, "low > 0"),
        ({"x": Integer(0.5, 2)}, {}, "integer bounds"),
        ({"x": (0, 1)}, {"optimiser": "GA"}, "one of PSO"),
        ({"x": (0, 1)}, {"optimiser": "grid"}, "Categorical dimensions only"),
        ({"x": (0, 1)}, {"particles": 0}, "particles and iterations"),
    ],
)
def test_minimize_rejects_invalid_arguments(space, options, message):
    with pytest.raises(InputError, match=message):
        minimize(abs, space, **options)


@pytest.mark.parametrize("choices", [[], "abc", {1, 2}, 3])
def test_categorical_rejects_invalid_choices(choices):
    with pytest.raises(InputError, match="non-empty list"):
        Categorical(choices)
