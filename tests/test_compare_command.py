"""`greencast compare`, and text in exported tables."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import greencast
from greencast import files
from greencast.workspace import table_export

FORMULA = '=HYPERLINK("http://example.invalid","x")'
QUICK = "--folds 2 --test-days 2 --workers 0 --out out"


@pytest.fixture
def logger_file(command, house):
    table = house[-288 * 12 :: 6]
    table.assign(**{"=2+$a_{$": 3 * table["humidity"]}).to_csv("house.csv")


def test_leaderboard_pools_the_saved_predictions(command, logger_file):
    output = command(
        f"compare house.csv --methods Ridge,seasonal_naive --target temperature,humidity --horizon 3 {QUICK}"
    )
    leaderboard = pd.read_csv("out/leaderboard.csv", index_col=["target", "model"])
    expected = greencast.compute_scores(pd.read_csv("out/backtest.csv"))[["MAE", "RMSE"]]
    assert len(leaderboard) == 4 and "seasonal-naive" in output and "95% CI" in output
    pd.testing.assert_frame_equal(leaderboard.loc[expected.index, list(expected)], expected, rtol=1e-4)
    assert len(pd.read_csv("out/by_horizon.csv")) == 12 and len(pd.read_csv("out/significance.csv")) == 2
    assert Image.open("out/leaderboard.png").width > 800 and Image.open("out/by_horizon.png").width > 800


def test_default_methods_that_cannot_run_are_left_out_with_the_reason(command, logger_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    output = command(f"compare house.csv --target '=2+$a_{{$' --set particles=2 --set ipso-lstm.iterations=1 {QUICK}")
    assert "gru is left out" in output and "'keras' extra" in output and "pretrained is left out" in output
    leaderboard = pd.read_csv("out/leaderboard.csv", index_col="model")
    assert set(leaderboard.index) == {"persistence", "seasonal-naive", "ridge", "ipso-lstm", "lightgbm"}
    assert leaderboard["trial_count"]["ipso-lstm"] == 2
    assert not leaderboard["target"].str.startswith("=").any()


def test_covariate_gains_transfer_and_json(command, logger_file, house, capsys):
    house[: 288 * 12 : 6].to_csv("other.csv")
    options = "--future-covariates radiation --covariate-gains --transfer-from other.csv --baseline persistence --json"
    output = command(f"compare house.csv --methods ridge,persistence {options} {QUICK}")
    records, _ = json.JSONDecoder().raw_decode(output)
    assert [(record["model"], record["information"]) for record in records] == [
        ("ridge", "same"),
        ("persistence", "less: radiation"),
    ]
    assert pd.read_csv("out/covariate_gains.csv")["inputs"].tolist() == [
        "target alone",
        "past covariates",
        "future covariates",
    ]
    assert pd.read_csv("out/transfer.csv")["trained_on"].tolist() == ["same house", "other.csv"]
    assert Path("out/transfer_backtest.csv").exists() and Path("out/covariate_backtest.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--methods ridge,arima", "--methods should be one of persistence"),
        ("--methods ,", "at least one"),
        ("--methods ridge,pretrained --step 30min", "needs --step 1h"),
        ("--methods ridge --baseline gru", "--baseline should be"),
        ("--methods ridge --set depth=3", "hyperparameter 'depth'"),
        ("--methods ridge --set alpha=abc", "alpha should be"),
        ("--methods ridge --folds 0", "--folds should be"),
        ("--methods ridge --origin-stride 0", "--origin-stride should be"),
        ("--methods ridge --particles 3", "needs --optimiser"),
        ("--methods ridge --optimiser annealing", "annealing"),
        ("--methods ridge --covariate-gains", "--covariates"),
        ("--methods ridge --transfer-from absent.csv", "absent.csv"),
        ("--methods ridge --target soil", "soil"),
    ],
)
def test_invalid_option_is_rejected_and_writes_nothing(command, logger_file, options, message):
    assert message in command(f"compare house.csv {QUICK} {options}", status=2)
    assert not list(Path().glob("out/*"))


def test_input_is_not_overwritten(command, logger_file):
    Path("house.csv").rename("backtest.csv")
    assert "would be overwritten" in command("compare backtest.csv --out .", status=2)


@pytest.mark.parametrize(
    "write", [files.write_table, lambda path, table: table_export.write_table(table, path.with_suffix(""))]
)
def test_text_in_csv_is_never_a_formula(write, tmp_path):
    texts = [FORMULA, "+cmd|x", "-2+3", "@SUM(A1)", " =1", "\t=1", "a=b", "-3.5", "-", None]
    table = pd.DataFrame(
        {"=header": texts, "category": pd.Categorical(texts), "number": -1.5, "mixed": [FORMULA, *range(-9, 0)]}
    )
    write(tmp_path / "table.csv", table)
    header, *rows = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    expected = [*(f"'{text}" for text in texts[:6]), "a=b", "-3.5", "-", ""]
    assert header[0] == "'=header" and [row[0] for row in rows] == [row[1] for row in rows] == expected
    assert rows[0][2:] == ["-1.5", f"'{FORMULA}"] and rows[1][3] == "-9"


def test_text_in_latex_and_markdown_stays_text():
    table = pd.DataFrame({"[unit]": ["[a] & b", r"*\input{x}", "<b>|\n\n[c](d)"], "R2": [0.5, np.nan, 1e-3]})
    assert table_export.to_latex(table).splitlines()[2:-2] == [
        r"{[}unit] & R2 \\",
        r"\midrule",
        r"{[}a] \& b & 0.5 \\",
        r"{*}\textbackslash{}input\{x\} &  \\",
        r"\textless{}b\textgreater{}\textbar{}  {[}c](d) & 0.001 \\",
    ]
    assert r"| &lt;b>\|  [c]\(d) " in table_export.to_markdown(table).splitlines()[-1]
