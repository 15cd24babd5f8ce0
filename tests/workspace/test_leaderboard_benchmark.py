"""`make bench-leaderboard` on a corpus of simulated sites, and the README's table."""

import json

import pandas as pd
import pytest

import greencast
from benchmarks import leaderboard
from greencast.models.linear import RidgeModel
from greencast.workspace import leaderboard_study as study


def test_readme_table_is_that_of_the_stored_benchmark(root):
    text = (root / "README.md").read_text(encoding="utf-8")
    table = text.partition(study.README_START)[2].partition(study.README_END)[0]
    if (path := root / "outputs/benchmarks/leaderboard.json").exists():
        assert table == study.render_readme_table(json.loads(path.read_text(encoding="utf-8")))
    else:
        assert table and "|" not in table


def test_sites_weigh_equally_and_co2_has_its_own_column():
    costs = {"task": "1-24 h", "fit_seconds": 1.234, "predict_milliseconds": 0.1, "size_kilobytes": 1250}
    rows = [
        {"site": site, "target": target, "model": model, "RMSE": rmse, "information": information} | costs
        for site, target, ratio in [
            ("a", "temperature", 0.25),
            ("a", "humidity", 0.25),
            ("b", "temperature", 1),
            ("b", "co2", 3),
        ]
        for model, rmse, information in [("ridge", 2, "same"), ("chronos", 2 * ratio, "more: pretraining")]
    ]
    table = study.tabulate_benchmark(rows)
    assert table.loc["chronos †", "1-24 h"].startswith("0.50 (") and table.loc["ridge", "1-24 h"] == "1.00"
    assert table.loc["chronos †"].tolist()[1:] == ["3.00", "1.2", "0.1", "1,200"]


def test_input_ladder_adds_each_kind_of_future_covariate_once():
    names = ["temperature", "humidity", "radiation", "lamps", "minimum_pipe_setpoint", "vent_lee", "fog"]
    table = pd.DataFrame({name: [0, 1] for name in names}).assign(energy_screen=0)
    ladder = study.build_input_ladder(table, "temperature", table.columns.drop("fog"), ["fog"])
    assert [list(future) for _, future in ladder.values()] == [
        [],
        [],
        ["radiation"],
        ["radiation", "lamps", "minimum_pipe_setpoint", "fog"],
        ["radiation", "lamps", "minimum_pipe_setpoint", "fog", "vent_lee"],
    ]


def test_benchmark_runs_resumes_and_fills_the_readme(tmp_path, monkeypatch):
    for directory in ["greenhouses", "controls"]:
        (tmp_path / directory).mkdir()
    (tmp_path / "sources.tsv").touch()
    for seed, name in enumerate(["agc2018__a", "knudjepsen2015__a"]):
        table = greencast.simulate(33, seed, start="2024-03-01", cadence="30min", faults=False)
        table[["temperature", "radiation"]].to_csv(tmp_path / f"greenhouses/{name}.csv.gz")
        table[["vent_lee"]].to_csv(tmp_path / f"controls/{name}.csv.gz")
    monkeypatch.setenv("GREENCAST_CORPUS", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    arguments = ["--methods", "ridge,persistence", "--folds", "2", "--cache", "run"]
    leaderboard.main(arguments)
    results = json.loads((tmp_path / "run/leaderboard.json").read_text())
    assert {(row["site"], row["task"]) for row in results["models"]["rows"]} == {
        ("agc2018", "1 h"),
        ("agc2018", "1-24 h"),
    }
    assert results["models"]["fingerprint"] != study.compute_leaderboard_key() and not (tmp_path / "outputs").exists()
    transfer = study.tabulate_benchmark_conditions(results["transfer"]["rows"], "trained_on")
    assert transfer.index.tolist() == ["same house", "knudjepsen2015"] and results["covariates"]["rows"]
    assert len(list(tmp_path.glob("run/predictions/*.csv"))) == 4
    monkeypatch.setattr(RidgeModel, "fit_learner", lambda *_: pytest.fail("A cached fold was fitted again."))
    leaderboard.main(arguments)
    readme = tmp_path / "README.md"
    readme.write_text(f"before\n{study.README_START}old{study.README_END}\nafter")
    leaderboard.update_readme(readme, results)
    assert "| persistence" in readme.read_text() and readme.read_text().endswith(f"{study.README_END}\nafter")
