import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greencast.papers.ipso_lstm import iqr_cleaning
from greencast.papers.lightgbm import preparation
from greencast.preprocessing import cleaning
from greencast.simulation.sample import inject_faults, simulate

FAULTY = simulate(21, seed=5)[["temperature", "humidity"]]


def make_table(temperature, humidity=None, step="10min"):
    columns = {"temperature": temperature} | ({} if humidity is None else {"humidity": humidity})
    return pd.DataFrame(columns, pd.date_range("2024-01-01", periods=len(temperature), freq=step), dtype=float)


def list_fault_reasons(readings):
    return [cleaning.FAULT_REASONS[code].split(" ")[0] for code in cleaning.detect_faults(readings)["temperature"]]


def test_outage_and_its_averaged_edges_are_flagged():
    readings = make_table([20, 21, 20, 10.2, 0, 0, 12, 20, 21], [60, 61, 60, 30.5, 0, np.nan, 35, 60, 61])
    assert list_fault_reasons(readings) == ["", "", "", "edge", "outage", "outage", "edge", "", ""]


def test_valid_readings_adjacent_to_outage_are_not_flagged():
    assert list_fault_reasons(make_table([20, 21, 0, 0, 20.5, 20], [60, 61, 0, 0, 59, 60])) == [
        "",
        "",
        "outage",
        "outage",
        "",
        "",
    ]


@pytest.mark.parametrize("humidity", [None, [90] * 6])
def test_gradual_frost_is_not_flagged(humidity):
    assert not any(list_fault_reasons(make_table([1.2, 0.5, 0, 0, -0.4, 0], humidity)))


def test_spike_and_first_reading_of_level_shift_are_flagged():
    assert list_fault_reasons(make_table([20, 20, 45, 20, 20, 31, 31, 31])) == [
        "",
        "",
        "spike",
        "",
        "",
        "spike",
        "",
        "",
    ]


def make_noisy_table(row_count=600, step="10min", has_humidity=True):
    rng = np.random.default_rng(0)
    wave = 3 * np.sin(np.arange(row_count) / 40)
    humidity = (70 - wave + rng.normal(0, 0.5, row_count)).round(1) if has_humidity else None
    return make_table((20 + wave + rng.normal(0, 0.15, row_count)).round(1), humidity, step)


def list_removed_rows(table, column="temperature"):
    return np.flatnonzero(cleaning.detect_faults(table)[column]).tolist()


@pytest.mark.parametrize("step", ["1min", "5min", "10min", "30min", "1h"])
@pytest.mark.parametrize("has_humidity", [False, True])
@pytest.mark.parametrize(
    "values", [[-6.9] * 2, [-6.9] * 3, [48.0] * 12, [-7.1, -6.8, -7.0], [-9.0, 61.0, -20.0], [-40] * 9]
)
def test_glitch_is_removed_whole(step, has_humidity, values):
    table = make_noisy_table(step=step, has_humidity=has_humidity)
    table.iloc[400 : 400 + len(values), 0] = values
    assert list_removed_rows(table) == list(range(400, 400 + len(values)))


@pytest.mark.parametrize(("column", "value"), [("temperature", 8.3), ("temperature", 0), ("humidity", 1.0)])
def test_exact_repeats_after_moderate_jump_are_removed(column, value):
    table = make_noisy_table()
    table.loc[table.index[400:405], column] = value
    assert list_removed_rows(table, column) == list(range(400, 405))


@pytest.mark.parametrize("step_minutes", [1, 5, 10, 15, 30, 60])
@pytest.mark.parametrize("drop_minutes", [1, 10, 30])
@pytest.mark.parametrize("humidity_rise", [None, 0, 20])
@pytest.mark.parametrize("decimals", [0, 1])
def test_real_drop_loses_at_most_its_first_reading(step_minutes, drop_minutes, humidity_rise, decimals):
    table = make_noisy_table(step=f"{step_minutes}min", has_humidity=humidity_rise is not None)
    progress = np.clip((np.arange(len(table)) - 399) * step_minutes / drop_minutes, 0, 1)
    table["temperature"] = (table["temperature"] - 12 * progress).round(decimals)
    if humidity_rise:
        table["humidity"] += humidity_rise * progress
    assert list_removed_rows(table) in ([[]] if humidity_rise else [[], [400]])


def test_glitch_of_whole_degree_sensor_is_removed_whole():
    table = make_noisy_table(step="1h").round()
    table.iloc[400:406, 0] = -7
    assert list_removed_rows(table) == list(range(400, 406))


def test_sustained_extreme_shift_is_accepted_after_an_hour():
    table = make_noisy_table()
    table.iloc[400:, 0] -= 22
    assert list_removed_rows(table) == list(range(400, 406))
    table.iloc[400:, 1] += 20
    assert list_removed_rows(table) == [400]


def test_recurring_setpoint_steps_are_accepted():
    assert list_removed_rows(make_table(np.tile(np.repeat([26, 16], 72), 5))) == [72]


def test_range_limit_is_removed_after_gap_and_kept_when_reached_gradually():
    assert list_fault_reasons(make_table([5.1, 5.3, -40, -40, 5.2], step="12h")).count("impossible") == 2
    assert not list_removed_rows(make_table([-38.7, -39.5, -40, -40, -40.6]))


@pytest.mark.parametrize("step", ["10min", "1h"])
@pytest.mark.parametrize("humidity", [None, [np.nan] * 8, [80] * 8])
def test_whole_degree_zeros_in_frost_are_kept(step, humidity):
    assert not list_removed_rows(make_table([8, 7, 7, 6, 5, 0, 0, 0], humidity, step))


@pytest.mark.parametrize(
    ("before", "humidity"), [([18, 17, 17], None), ([5.3, 5.2, 5.4], None), ([6, 5, 5], [80, 81, 80, 0, 0, 0])]
)
def test_zeros_that_no_frost_explains_are_an_outage(before, humidity):
    assert list_fault_reasons(make_table([*before, 0, 0, 0], humidity))[3:] == ["outage"] * 3


def test_frozen_logger_is_flagged_after_an_hour():
    table = make_noisy_table()
    table.iloc[400:420] = table.iloc[400].to_numpy()
    assert list_removed_rows(table) == list_removed_rows(table, "humidity") == list(range(406, 420))
    table.iloc[400:420, 1] = 100
    assert not list_removed_rows(table)


@given(
    st.lists(st.tuples(st.integers(60, 190), st.integers(1, 12), st.sampled_from([-40, -8.4, 0, 9.1, 33, 85, None]))),
    st.integers(50, 200),
    st.booleans(),
)
def test_glitch_and_freeze_detection_is_causal(glitches, row_count, has_humidity):
    table = make_noisy_table(200, has_humidity=has_humidity)
    for start, length, value in glitches:
        if value is None:
            table.iloc[start : start + length] = table.iloc[start].to_numpy()
        else:
            table.iloc[start : start + length, 0] = value
    expected = cleaning.detect_faults(table).iloc[:row_count]
    pd.testing.assert_frame_equal(cleaning.detect_faults(table.iloc[:row_count]), expected)


def test_constant_run_is_flagged_only_at_fine_resolution():
    wave = 20 + 3 * np.sin(np.arange(600) / 20) + np.random.default_rng(0).normal(0, 0.1, 600)
    wave[400:490] = wave[399]
    assert not any(list_fault_reasons(make_table(wave.round())))
    assert set(np.flatnonzero(list_fault_reasons(make_table(wave.round(2))))) >= set(range(460, 490))


def test_injected_faults_are_removed_without_false_positives():
    valid = simulate(40, seed=1, faults=False)
    assert not cleaning.detect_faults(valid).any(axis=None)
    faulty, kinds = inject_faults(valid["temperature"], 15, np.random.default_rng(0))
    assert cleaning.clean_table(faulty.to_frame())["temperature"][kinds.isin(["spike", "error code"])].isna().all()


@given(st.integers(10, len(FAULTY)))
def test_cleaning_is_causal(count):
    pd.testing.assert_frame_equal(cleaning.clean_table(FAULTY.iloc[:count]), cleaning.clean_table(FAULTY).iloc[:count])


def test_resample_hourly_labels_by_start_and_drops_incomplete_hour():
    assert cleaning.resample_hourly(make_table(range(12)))["temperature"].to_dict() == {
        pd.Timestamp("2024-01-01 00:00"): 2.5,
        pd.Timestamp("2024-01-01 01:00"): 8.5,
    }
    assert len(cleaning.resample_hourly(make_table(range(11)))) == 1
    assert len(cleaning.resample_hourly(make_table(range(3), step="1h"))) == 3


def test_paper_cleaning_methods_replace_outliers_and_missing_values():
    assert iqr_cleaning.fill_with_mean(pd.Series([1, 2, np.nan, 3, 4, 100])).tolist() == [
        1,
        2,
        2.5,
        3,
        4,
        2.5,
    ]
    logged = pd.DataFrame({"pressure": [980, np.nan, 400], "outside_pressure": 990.0})
    assert preparation.correct_pressure(logged, logged[:1] + 5)["pressure"].tolist() == [980, 980, 985]


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("temperature", [-50.1, -50, 70, 70.1], [True, False, False, True]),
        ("pipe_low", [-21, 130, 131], [True, False, True]),
        ("light", [-91, 1e6, 2e6], [True, False, True]),
        ("Water potential", [-300, 2e6], [False, False]),
    ],
)
def test_bounds_depend_on_column_name(column, values, expected):
    assert cleaning.is_out_of_bounds(np.array(values)[:, None], [column])[:, 0].tolist() == expected
