"""The code behind the figures over many sites, from a corpus directory to the claim."""

import numpy as np
import pandas as pd
import pytest

import greencast
from benchmarks import papers as benchmark
from greencast.evaluation.metrics import build_forecast_table
from greencast.papers import across_sites
from greencast.papers.ipso_lstm.lstm_study import DEFAULT_LIGHTGBM, DEFAULT_LSTM, PAPER_RIDGE
from greencast.papers.profiles import PROFILES


def make_rows(ratios):
    """`ratios` maps (site, target) to the literal IPSO-LSTM's RMSE; the untuned LSTM's is 1."""
    rows = []
    for (site, target), ratio in ratios.items():
        errors = {"LSTM": 1, "IPSO-LSTM": ratio, PAPER_RIDGE: 2, DEFAULT_LSTM: 0.5, DEFAULT_LIGHTGBM: 0.4}
        rows += [
            {"site": site, "target": target, "model": name, "rmse": rmse, "coverage": 0.9}
            for name, rmse in errors.items()
        ]
    return rows


def test_site_rmse_is_the_geometric_mean_over_folds():
    observed = pd.Series([0.0, 10, 0, 10], pd.date_range("2024-01-01", periods=4, freq="h"), name="temperature")
    forecasts = build_forecast_table(observed, observed + np.array([1, -1, 4, -4]), "m").assign(
        house="a", fold=[1, 1, 2, 2]
    )
    (row,) = across_sites.summarise_forecasts(forecasts)
    assert row["rmse"] == pytest.approx(2) and row["r2"] == pytest.approx([1 - 1 / 25, 1 - 16 / 25])


def test_each_site_counts_once_in_the_claim_and_the_ratios():
    rows = make_rows({("a", "t"): 0.5, ("a", "h"): 1.28, ("b", "t"): 0.9, ("c", "t"): 0.85})
    (claim,) = across_sites.build_lstm_site_claims(rows)
    # The sites' ratios are 0.8, 0.9 and 0.85: geometric mean 0.849, and Student's interval 0.733 to 0.983.
    assert "across 3 other sites" in claim.claim and claim.measured == "RMSE −15% (95% CI −27 to −2)"
    overall = across_sites.tabulate_default_ratios(rows).loc["all sites"]
    assert overall.tolist() == pytest.approx([0.5 / 0.849, 0.25, 0.9, 0.4 / 0.849, 0.2, 0.9], abs=1e-3)


def test_benchmark_scores_each_facilitys_longest_series_and_resumes(tmp_path, monkeypatch):
    day_counts = {"alpha2020__a": 31, "alpha2021__b": 34, "beta2020__a": 20, "agc2018__a": 40}
    (tmp_path / "greenhouses").mkdir()
    for seed, (name, days) in enumerate(day_counts.items()):
        table = greencast.simulate(days, seed, cadence="15min", faults=False)[["temperature", "outside_temperature"]]
        table.to_csv(tmp_path / "greenhouses" / f"{name}.csv.gz")
    sources = pd.DataFrame(
        {"file": [f"greenhouses/{name}.csv.gz" for name in day_counts], "kind of house": "glass (x)"}
    )
    sources.to_csv(tmp_path / "sources.tsv", sep="\t")
    monkeypatch.setenv("GREENCAST_CORPUS", str(tmp_path))
    results = {
        paper: benchmark.run_benchmark(paper, PROFILES["quick"], tmp_path / "cache") for paper in benchmark.PAPERS
    }
    rows = pd.DataFrame(results["IPSO-LSTM"]["rows"]).set_index("model")
    assert set(rows["site"]) == {"alpha2021"} and set(rows["kind"]) == {"glass"} and len(rows) == 7
    hourly = (
        pd.read_csv(tmp_path / "greenhouses/alpha2021__b.csv.gz", index_col=0, parse_dates=True).resample("h").mean()
    )
    changes = hourly["temperature"].diff().to_numpy()[-3 * 5 * 24 :].reshape(3, -1)
    assert rows["rmse"]["persistence"] == pytest.approx(np.sqrt((changes**2).mean(axis=1)).prod() ** (1 / 3), rel=1e-3)
    assert rows["rmse"][[DEFAULT_LSTM, DEFAULT_LIGHTGBM]].max() < rows["rmse"][["persistence", "IPSO-LSTM"]].min()
    assert len(across_sites.build_lightgbm_site_claims(results["LightGBM"]["rows"])) == 2
    monkeypatch.setattr(benchmark, "score_site", lambda *_: pytest.fail("A finished site was scored again."))
    assert benchmark.run_benchmark("IPSO-LSTM", PROFILES["quick"], tmp_path / "cache") == results["IPSO-LSTM"]
