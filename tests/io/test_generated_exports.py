"""The reader on a few seeded cases of each generated family, and the benchmark's scorer on known errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.reader import quantities
from benchmarks.reader.families import FAMILIES
from benchmarks.reader.rendering import ExportLayout, render_export
from benchmarks.reader.run import load_batch, render_family_case
from benchmarks.reader.scoring import ACCEPTED_OUTCOMES, Outcome, score_export

CASES_PER_FAMILY = 2
TIME = "<%Y-%m-%d %H:%M>"


@pytest.fixture(autouse=True, scope="module")
def use_simulated_readings():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delenv("GREENCAST_CORPUS", raising=False)
        quantities.load_windows.cache_clear()
        yield
    quantities.load_windows.cache_clear()


def render_table(directory, header, row, **fields):
    layout = ExportLayout(head=[f"time,{header}"], rows=[f"{TIME},{row}"], **fields)
    return render_export(layout, directory, np.random.default_rng(0))


@pytest.mark.parametrize("index", range(CASES_PER_FAMILY))
@pytest.mark.parametrize("family", FAMILIES)
def test_generated_export_is_read_or_rightly_questioned(tmp_path, family, index):
    outcome, detail = score_export(render_family_case(family, index, tmp_path))
    assert outcome in ACCEPTED_OUTCOMES, detail


def test_same_seed_renders_same_file(tmp_path):
    first, second = (render_family_case("plain", 0, tmp_path / name).path.read_bytes() for name in "ab")
    assert first == second


def test_each_real_layout_is_in_one_batch():
    names = [name for batch in "12345" for name in load_batch(batch)]
    assert len(names) == len(set(names)) >= 158


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("temperature,humidity", "<temperature 1>,<humidity 1>", Outcome.RIGHT),
        ("temperature,leaf temperature", "<leaf 1>,<temperature 1>", Outcome.SILENT_MISREAD),
        ("temperature,radiation", "<temperature 1>,<par 0>", Outcome.SILENT_MISREAD),
        ("temperature,wind speed (m/s)", "<temperature 1>,<wind_speed km/h 1>", Outcome.SILENT_MISREAD),
        ("temperature", "<temperature F 1>", Outcome.NEEDLESSLY_QUESTIONED),
    ],
)
def test_scorer_classifies_by_values(tmp_path, header, row, expected):
    assert score_export(render_table(tmp_path, header, row)).outcome == expected


def test_scorer_accepts_question_about_undetermined_option(tmp_path):
    export = render_table(tmp_path, "temperature", "<temperature F 1>", questions=["unit"])
    assert score_export(export).outcome == Outcome.RIGHTLY_QUESTIONED


@pytest.mark.parametrize("shift", ["-1h", "-30min", "30min", "1D"])
def test_scorer_detects_shifted_times(tmp_path, shift):
    export = render_table(tmp_path, "temperature", "<temperature 1>", interval="1h")
    columns = [replace(column, values=column.values.shift(freq=pd.Timedelta(shift))) for column in export.columns]
    assert score_export(replace(export, columns=columns)).outcome == Outcome.SILENT_MISREAD


def test_scorer_detects_dropped_humidity(tmp_path):
    export = render_table(tmp_path, "temperature,humidity", "<temperature 1>,<humidity 1>")
    pd.read_csv(export.path).drop(columns="humidity").to_csv(export.path, index=False)
    assert score_export(export) == (Outcome.SILENT_MISREAD, "humidity was dropped without a note")
