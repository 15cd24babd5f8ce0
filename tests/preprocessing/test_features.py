"""The LightGBM paper's features, against plain loops and pandas."""

import numpy as np
import pandas as pd
import pytest

from greencast.preprocessing import features


@pytest.mark.parametrize("minutes", [1, 5, 30])
def test_features_equal_loop_at_any_sampling_interval(minutes):
    values = np.random.default_rng(0).normal(size=300)
    table = pd.DataFrame({"a": values}, pd.date_range("2024-01-01", periods=300, freq=f"{minutes}min"))
    actual = features.compute_lag_statistics(table, table.index, [4])
    actual = actual.join(features.compute_differences(table, table.index))
    for row in range(90 // minutes, 300):
        window = values[row :: -30 // minutes][:4]
        expected = [window.mean(), window.min(), window.max(), np.median(window), window[0] - window[1]]
        np.testing.assert_allclose(actual.iloc[row], expected, atol=1e-12)


def test_features_skip_lags_within_gap():
    times = pd.to_datetime(["2024-01-01 00:00", "2024-01-01 00:30", "2024-01-01 09:00"])
    actual = features.build_features(pd.DataFrame({"a": [1.0, 3, 10]}, times), times, features.HALF_HOUR)
    assert actual["a_diff"].tolist() == [0, 2, 0]
    assert actual["a_mean_2h"].tolist() == actual["a_median_6h"].tolist() == [1, 2, 10]


def test_lagged_values_equal_nearest_reindex_on_irregular_times():
    minutes = np.random.default_rng(0).choice([1, 2, 10, 30, 70], 400).cumsum()
    times = pd.Timestamp("2024-03-29", tz="Europe/Amsterdam") + pd.to_timedelta(minutes, unit="min")
    table = pd.DataFrame({"a": np.arange(400.0)}, times)
    for lag in range(3):
        expected = table.reindex(times - lag * features.HALF_HOUR, method="nearest", tolerance="15min")
        np.testing.assert_array_equal(features.get_lagged_values(table, times, features.HALF_HOUR, lag), expected)


def test_literal_window_uses_every_reading_and_quotients_clip_divisor():
    table = pd.DataFrame({"a": np.arange(60.0), "b": 0.5}, pd.date_range("2024-01-01", periods=60, freq="min"))
    row = features.build_features(table, table.index[-1:], features.HALF_HOUR, "literal").iloc[0]
    assert row[["a_min_29min", "a_mean_29min", "a_diff", "a_over_b"]].tolist() == [31, 45, 30, 59]
