"""The leaderboard and its statistics, against known answers and statsmodels."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import diebold_mariano_test

from greencast import InputError, compare_conditions, compare_models, compare_pairs, compute_scores
from greencast.evaluation.ranking_text import describe_ranking, format_change, format_leaderboard
from greencast.evaluation.significance import adjust_holm, compute_diebold_mariano, select_bandwidth
from greencast.evaluation.uncertainty import compute_improvement, estimate_by_jackknife
from greencast.files import format_csv

HOUR = pd.Timedelta(hours=1)


def make_forecasts(scales, horizon=1, days=24, seed=0):
    """Return a forecast table in which each model's errors are independent noise of its scale."""
    rng = np.random.default_rng(seed)
    origins = pd.date_range("2024-02-20", periods=24 * days, freq="h")
    rows = pd.MultiIndex.from_product([origins, range(1, horizon + 1)], names=["origin", "horizon"]).to_frame(
        index=False
    )
    rows["time"] = rows["origin"] + rows["horizon"] * HOUR
    rows = rows.assign(
        target="temperature", observed=rows["time"].dt.hour * 1.0, fold=rows.index // (144 * horizon) + 1
    )
    tables = [
        rows.assign(model=model, predicted=rows["observed"] + rng.normal(0, scale, len(rows)))
        for model, scale in scales.items()
    ]
    return pd.concat(tables, ignore_index=True).assign(lower=np.nan, upper=np.nan)


@pytest.mark.parametrize(("lag_count", "overlap"), [(0, 1), (7, 1), (30, 10)])
def test_diebold_mariano_equals_statsmodels(lag_count, overlap):
    first, second = np.cumsum(np.random.default_rng(0).normal(size=(2, 310)), axis=1)
    first, second = first[10:] - first[:-10], second[10:] - second[:-10]
    expected = diebold_mariano_test(np.zeros(300), first, second, lags=lag_count, harvey_adj=True, horizon=overlap)
    assert compute_diebold_mariano(first**2 - second**2, lag_count, overlap) == pytest.approx(
        (expected.statistic, expected.pvalue)
    )


def test_false_rejections_stay_near_five_percent_for_overlapping_forecasts():
    origins = pd.date_range("2024-01-01", periods=1152, freq="h")
    bandwidth = select_bandwidth(origins, 24 * HOUR)
    noise = np.random.default_rng(0).normal(size=(1000, len(origins) + 23))
    differences = [np.convolve(row, np.ones(24), "valid") for row in noise]
    assert bandwidth == (72, 24) and select_bandwidth(origins[::6], HOUR) == (6, 1)
    assert 0.03 < np.mean([compute_diebold_mariano(row, *bandwidth)[1] < 0.05 for row in differences]) < 0.1
    assert np.mean([compute_diebold_mariano(row, 0)[1] < 0.05 for row in differences]) > 0.5


def test_degenerate_differences():
    assert compute_diebold_mariano(np.zeros(100), 5) == (0, 1)
    assert compute_diebold_mariano(-np.ones(100), 5) == (-np.inf, 0)
    assert np.isnan(compute_diebold_mariano(np.arange(10.0), 5)).all()


def test_holm_equals_statsmodels_and_skips_nan():
    p_values = np.random.default_rng(1).random(15) ** 4
    np.testing.assert_allclose(adjust_holm(p_values), multipletests(p_values, method="holm")[1])
    np.testing.assert_array_equal(adjust_holm(np.array([0.04, np.nan, 0.01])), [0.04, np.nan, 0.02])


def test_jackknife_interval_is_students_for_similar_folds_and_covers_skewed_ones():
    rng = np.random.default_rng(0)
    sums = rng.normal(1000, 1, 8)
    expected = stats.ttest_1samp(sums, 0).confidence_interval()
    assert estimate_by_jackknife(sums, np.ones(8)) == pytest.approx((sums.mean(), *expected), abs=2e-3)
    intervals = [estimate_by_jackknife(rng.gamma(3, 1, 8), np.ones(8)) for _ in range(1000)]
    assert np.mean([interval.low < 3 < interval.high for interval in intervals]) == pytest.approx(0.95, abs=0.03)


def test_leaderboard_is_pooled_ranked_and_tested_against_the_best():
    forecasts = make_forecasts({"poor": 2, "good": 1, "twin": 1}, horizon=3)
    leaderboard = compare_models(forecasts)
    expected = compute_scores(forecasts).sort_values("RMSE")[["MAE", "RMSE", "R2"]]
    pd.testing.assert_frame_equal(leaderboard[list(expected)], expected)
    best, second, poor = (row for _, row in leaderboard.iterrows())
    assert leaderboard["rank"].tolist() == [1, 2, 3] and poor.name[1] == "poor" and np.isnan(best["p_value"])
    assert poor["RMSE_ratio_low"] < 2 < poor["RMSE_ratio_high"] and poor["RMSE_low"] < 2 < poor["RMSE_high"]
    assert poor["DM"] > 0 and poor["p_value"] < 1e-6 and second["p_value"] > 0.05
    assert (poor["fold_count"], poor["row_count"]) == (4, 24 * 24 * 3)
    assert describe_ranking(leaderboard).endswith(f"cannot tell it from {second.name[1]}")
    assert format_leaderboard(leaderboard)["change"].iloc[0] == "baseline"
    assert compare_models(forecasts, baseline="poor").loc["temperature", "good"]["DM"] < 0


def test_pairs_equal_statsmodels_with_holm():
    forecasts = make_forecasts({"a": 1, "b": 1.1, "c": 1.2})
    predicted = forecasts.pivot(index="origin", columns="model", values="predicted")
    observed = forecasts.query("model == 'a'")["observed"].to_numpy()
    pairs = compare_pairs(forecasts).loc["temperature"]
    p_values = [
        diebold_mariano_test(observed, *predicted[list(pair)].to_numpy().T, lags=24, harvey_adj=True).pvalue
        for pair in pairs.index
    ]
    np.testing.assert_allclose(pairs["p_value"], multipletests(p_values, method="holm")[1])


def test_only_common_rows_are_scored():
    forecasts = make_forecasts({"a": 1, "b": 1})
    is_early = forecasts["fold"] == 1
    forecasts.loc[is_early, "predicted"] += 50
    leaderboard = compare_models(forecasts[~is_early | (forecasts["model"] == "a")])
    assert leaderboard["RMSE"].max() < 1.2 and leaderboard["row_count"].tolist() == [432, 432]


def test_groups_by_season_horizon_and_house():
    forecasts = make_forecasts({"a": 1, "b": 2}, horizon=2)
    forecasts.loc[(forecasts["model"] == "a") & (forecasts["time"] >= "2024-03-01"), "predicted"] += 9
    winners = compare_models(forecasts, "season").query("rank == 1").index.droplevel("target")
    assert winners.tolist() == [("Dec-Feb", "a"), ("Mar-May", "b")]
    houses = pd.concat([forecasts.assign(house="east"), forecasts.assign(house="west")])
    assert compare_models(houses, "horizon").index.names == ["house", "target", "horizon", "model"]


def test_conditions_keep_their_order_and_refer_to_the_first():
    forecasts = make_forecasts({"none": 2, "some": 1, "all": 1.5})
    table = compare_conditions(forecasts.assign(inputs=forecasts["model"], model="ridge"), "inputs")
    assert table.index.unique("inputs").tolist() == ["none", "some", "all"]
    assert table["RMSE_ratio"].tolist() == pytest.approx([1, 0.5, 0.75], abs=0.06)


def test_table_read_from_csv_without_folds_gives_the_same_leaderboard():
    forecasts = make_forecasts({"a": 1, "b": 2})
    stored = pd.read_csv(io.StringIO(format_csv(forecasts.drop(columns=["fold", "lower", "upper"]))))
    pd.testing.assert_frame_equal(compare_models(stored), compare_models(forecasts))


def test_single_perfect_model_on_one_fold_has_a_row_without_intervals():
    (row,) = compare_models(make_forecasts({"exact": 0}, days=3)).to_dict("records")
    assert row["RMSE"] == pytest.approx(0, abs=1e-9) and np.isnan([row["RMSE_low"], row["p_value"]]).all()


def test_two_models_with_one_label_are_never_pooled():
    forecasts = make_forecasts({"LSTM": 1, "ridge": 1, "mine": 3}).replace({"model": {"mine": "LSTM"}})
    for score in [compare_models, lambda rows: compute_improvement(rows, "LSTM", "ridge")]:
        with pytest.raises(InputError, match="model 'LSTM' has two forecasts"):
            score(forecasts)


def test_invalid_arguments_are_rejected():
    forecasts = make_forecasts({"a": 1, "b": 2})
    is_first = forecasts["model"] == "a"
    calls = {
        "lacks 'origin'": lambda: compare_models({"a": 1}),
        "by should be": lambda: compare_models(forecasts, "month"),
        "baseline should be one of a, b": lambda: compare_models(forecasts, baseline="c"),
        "no row with an observed value": lambda: compare_models(forecasts.assign(observed=np.nan)),
        "no forecast in common": lambda: compare_models(forecasts[is_first == (forecasts["fold"] == 1)]),
        "observed values": lambda: compare_models(forecasts.assign(observed=forecasts["observed"] + is_first)),
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()


def test_change_is_written_with_its_confidence_interval():
    assert format_change(0.85, 0.8, 1.01) == "−15% (95% CI −20 to +1)"
    assert format_change(1.02) == "+2.0%"
