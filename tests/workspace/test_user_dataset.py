"""A run on a user's file."""

import numpy as np
import pandas as pd
import pytest

import greencast
from greencast.errors import InputError
from greencast.workspace.publish import publish_run
from greencast.workspace.reproduce import run_notebooks
from greencast.workspace.run import Run
from greencast.workspace.user_dataset import select_default_covariates

LEAF = "=leaf $temp$ | <b> [°F]"


@pytest.fixture
def logger_file(tmp_path, monkeypatch):
    """43 days of ten-minute rows in °F, with two columns that the reader ignores by default."""
    monkeypatch.setenv("GREENCAST_RUNS", str(tmp_path / "runs"))
    house = greencast.simulate(43, cadence="10min", faults=False)
    columns = {
        "Air temp": house["temperature"] * 1.8 + 32,
        "RH %": house["humidity"],
        "CO₂ (ppm)": 700 - house["radiation"] / 3,
        LEAF: house["temperature"] * 1.8 + 31 + house["radiation"] / 200,
        "water potential": -300 - house["radiation"],
    }
    pd.DataFrame(columns).round(1).to_csv(path := tmp_path / "pepper.csv", sep=";", decimal=",")
    return path


def test_requested_columns_match_by_words_and_are_not_converted(logger_file):
    run = Run.from_options("quick", None, logger_file, {"unit": "F"}, "co2, LEAF", ["water potential", "air temp"])
    assert (run.targets, run.inputs) == (["co2", "Leaf temp b °F"], ["Water potential", "temperature"])
    table = run.houses()["pepper"]
    expected = pd.read_csv(logger_file, sep=";", decimal=",")
    np.testing.assert_array_equal(table[["Leaf temp b °F", "Water potential"]], expected[[LEAF, "water potential"]])
    assert run.directory.name == "pepper-quick" and not run.simulated


def test_invalid_input_is_rejected_before_previous_run_is_deleted(logger_file):
    with pytest.raises(InputError, match=r"one of .*'water potential'; got 'soil'"):
        Run.from_options("quick", None, logger_file, {"unit": "F"}, "soil")
    with pytest.raises(InputError, match="name it too"):
        Run.from_options("quick", "simulated", targets="co2")
    logger_file.write_text("\n".join(logger_file.read_text().splitlines()[:1000]))
    run = Run.from_options("quick", None, logger_file, {"unit": "F"})
    run.prepare_path("README.md").write_text("earlier")
    with pytest.raises(InputError, match="need 12"):
        run_notebooks(run)
    assert run.prepare_path("README.md").read_text() == "earlier"


def test_read_options_round_trip_through_environment(logger_file, monkeypatch):
    monkeypatch.setenv("GREENCAST_FILE", str(logger_file))
    monkeypatch.setenv("GREENCAST_READ", "--unit F --date-order=ymd --temperature 'Air temp' --timezone -05:00")
    dataset = Run.from_options().user_dataset
    assert dataset.options == {"unit": "F", "date_order": "ymd", "temperature": "Air temp", "timezone": "-05:00"}
    for name, value in dataset.to_environment().items():
        monkeypatch.setenv(name, value)
    assert Run.from_options().user_dataset == dataset
    monkeypatch.setenv("GREENCAST_READ", "unit F")
    with pytest.raises(InputError, match="READ should"):
        Run.from_options()


def test_several_files_are_joined_from_list_words_or_pattern(logger_file, monkeypatch):
    expected = greencast.read(logger_file, unit="F")
    header, *lines = logger_file.read_text().splitlines(keepends=True)
    monkeypatch.chdir(logger_file.parent)
    paths = [logger_file.with_name(name) for name in ["part 1.csv", "part2.csv"]]
    paths[0].write_text("".join([header, *lines[:3000]]))
    paths[1].write_text("".join([header, *lines[3000:]]))
    for files in [paths, "'part 1.csv' part2.csv", "part*.csv"]:
        run = Run.from_options("quick", None, files, {"unit": "F"})
        pd.testing.assert_frame_equal(run.houses()["part 1-and-1-more"], expected)
    assert Run.from_options("quick", None, "part 1.csv", {"unit": "F"}).directory.name == "part 1-quick"
    with pytest.raises(InputError, match=r"part 3\.csv is not a file"):
        Run.from_options("quick", None, "part 3.csv")
    for name, value in run.user_dataset.to_environment().items():
        monkeypatch.setenv(name, value)
    assert Run.from_options().user_dataset == run.user_dataset


def test_user_run_cannot_replace_published_run(logger_file):
    run = Run.from_options("default", None, logger_file.rename(logger_file.with_name("real.csv")), {"unit": "F"})
    run.prepare_path("README.md").touch()
    assert run.directory.name == "real-file-default"
    with pytest.raises(InputError, match="papers' real data"):
        publish_run(run)


def test_default_covariates_exclude_constant_and_sparse_columns():
    table = greencast.simulate(40, faults=False)[["temperature", "humidity", "radiation"]].assign(rain=0.0)
    table.loc[table.index[3000] :, "humidity"] = np.nan
    assert select_default_covariates(table, "temperature") == ["radiation"]


def test_all_notebooks_run_on_user_file_and_claims_name_its_target(logger_file):
    run = Run.from_options("quick", None, logger_file, {"unit": "F"}, "leaf")
    page = run_notebooks(run).read_text(encoding="utf-8")
    claims = pd.read_csv(run.directory / "tables/claims.csv")
    assert list(claims) == ["paper", "claim", "published", "ours", "verdict"]
    expected = {"30 days of Leaf temp b °F beat 15", "IPSO-LSTM beats the untuned LSTM on pepper Leaf temp b °F"}
    assert expected <= set(claims["claim"])
    assert not claims["claim"].str.contains("(?<!Beyond )90 days|tomato|Table 2").any() and "<b>" not in page
    assert {path.name[:2] for path in run.directory.glob("figures/*.png")} == {f"0{k}" for k in range(1, 9)}
    for pattern, suffix in [("figures/*.png", ".pdf"), ("tables/*.csv", ".tex")]:
        assert all(path.with_suffix(suffix).exists() for path in run.directory.glob(pattern))
    assert set(claims.loc[claims["claim"].str.contains("Leaf temp"), "published"]) <= {
        "none for this target",
        "no experiment",
    }
    predictions = {path.name: pd.read_csv(path) for path in run.directory.glob("predictions/*.csv")}
    assert {name[:2] for name in predictions} >= {"03", "04", "05", "06"}
    assert all(table[["time", "model", "predicted"]].notna().all(axis=None) for table in predictions.values())
    assert r"\% (95\% CI " in (run.directory / "tables/claims.tex").read_text(encoding="utf-8")
