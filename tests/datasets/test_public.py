import pandas as pd
import pytest

from greencast.datasets import public, synthetic
from greencast.papers.lightgbm.preparation import compute_boundary_jump, find_matching_columns


@pytest.mark.parametrize("name", public.GREENHOUSES)
def test_compartment_has_five_minute_index_and_radiation_peak_at_noon(raw, name):
    table = public.load_greenhouse(name, raw)
    expected_span = ("2019-12-16", "2020-05-29") if name == "tomato" else ("2018-08-14", "2018-12-07")
    assert tuple(table.index[[0, -1]].strftime("%F")) == expected_span
    assert (table.index.diff()[1:] == pd.Timedelta("5min")).all()
    assert table["radiation"].groupby(table.index.hour).mean().idxmax() in (12, 13)
    assert 20 < table["temperature"].mean() < 24 and 70 < table["humidity"].mean() < 90


def test_iflytek_matches_published_counts_and_corrects_test_headers(raw):
    train, test, round_two = public.load_iflytek(raw)
    assert (len(train), len(test), len(round_two)) == (25_497, 406, 12_748)
    assert public.to_competition_timestamps(train.index).min() == pd.Timestamp("2019-03-14 01:00:43")
    assert train.index[-1] < test.index[0] and all(
        compute_boundary_jump(table["temperature"]) < 0.1 for table in (train, round_two)
    )
    assert len(find_matching_columns(train)) == 5
    assert test["pressure"].median() > 900 and test["temperature"].max() == 34.1
    assert test["temperature"].isna().sum() == 1


def test_synthetic_iflytek_has_competition_columns_and_intervals():
    train, test, _ = synthetic.simulate_iflytek()
    assert list(train) == list(test) == [*public.IFLYTEK_SENSORS, "temperature"]
    assert test.index[1] - test.index[0] == 30 * (train.index[1] - train.index[0]) == pd.Timedelta("30min")
