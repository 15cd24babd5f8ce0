import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from greencast.errors import InputError
from greencast.search import Categorical, Racing, minimize
from greencast.search.trial_log import TrialLog

IN_PROCESS = {"workers": 0, "progress": None}
RELEASED_LOGS = Path(__file__).with_name("logs_0_2")


def test_log_is_reused_across_optimisers_but_not_objectives(toy, tmp_path):
    def run_search(centre=1.0, log=tmp_path, **options):
        return minimize(toy.QuadraticObjective(centre), toy.SPACE, log=log, **options, **IN_PROCESS)

    first = run_search()
    second = run_search()
    assert first.steps_run > second.steps_run == 0
    assert toy.summarise_result(first) == toy.summarise_result(second)
    assert run_search(optimiser="PSO", iterations=2, racing=Racing(finalists=1)).steps_run == 0
    assert toy.summarise_result(run_search(-1)) == toy.summarise_result(run_search(-1, log=None))


def test_fingerprint_covers_code_and_data_but_not_file_name(tmp_path):
    def count_steps(source, data, file_name):
        namespace = {"data": np.array(data), "__name__": "__main__"}
        function = eval(compile(source, file_name, "eval"), namespace)
        return minimize(function, {"x": (0, 1)}, iterations=1, log=tmp_path, **IN_PROCESS).steps_run

    assert count_steps("lambda x: sum(x - d for d in data)", [1, 2], "cell-1") == 10
    assert count_steps("lambda x: sum(x - d for d in data)", [1, 2], "cell-2") == 0
    assert count_steps("lambda x: sum(x - d for d in data)", [1, 3], "cell-1") == 10
    assert count_steps("lambda x: sum(x + d for d in data)", [1, 2], "cell-1") == 10


RELEASED_MODULE = """
def compute_loss(x, n):
    return (x - 1) ** 2 + n
"""
RELEASED_SCRIPT = """
from greencast.search import Integer, minimize
from user_module import compute_loss
SPACE = {"x": (-5, 5), "n": Integer(1, 9)}
def compute_scaled_loss(x, n):
    return abs(x) + n / SPACE["n"].high
for function in [compute_loss, compute_scaled_loss]:
    print(minimize(function, SPACE, particles=3, iterations=2, log="log", workers=0, progress=None).steps_run)
"""


def test_logs_written_by_version_0_2_resume(tmp_path):
    """Version 0.2.0 wrote RELEASED_LOGS with `python3.14 -c`, because a script's path is part of its fingerprint."""
    shutil.copytree(RELEASED_LOGS, tmp_path / "log")
    (tmp_path / "user_module.py").write_text(RELEASED_MODULE)
    assert subprocess.check_output([sys.executable, "-c", RELEASED_SCRIPT], cwd=tmp_path, text=True) == "0\n0\n"


def test_categorical_objects_resume_after_reordering(tmp_path):
    def compute_loss(choice):
        return choice(2) if callable(choice) else len(repr(choice))

    def run_search(choices):
        return minimize(compute_loss, {"choice": Categorical(choices)}, optimiser="grid", log=tmp_path, **IN_PROCESS)

    def create_choices():
        return [None, "a", 1, True, (32,), [32], {"a": 1}, np.int64(7), abs, lambda x: x + 1, lambda x: x - 5]

    first = run_search(create_choices())
    choices = create_choices()[::-1]
    second = run_search(choices)
    assert (first.steps_run, second.steps_run) == (11, 0)
    assert second.trials["loss"].tolist() == first.trials["loss"].tolist()[::-1]
    assert second.best["choice"] is choices[0]
    assert run_search([(32,), lambda x: x - 6]).steps_run == 1


EDITED_MODULE = """
import functools, pathlib
def helper(x): return abs(x - {helper})
def body(x, scale): return scale * abs(x - {body})
def default(x, centre={default}): return abs(x - centre)
def nested(x): return helper(x)
def read_file(x): return abs(x - float(pathlib.Path(__file__).with_name("centre").read_text()))
def branch(x): return 1.0 if x < 2 else {unreachable}
class Callable:
    def __call__(self, x): return abs(x - {call})
partial_body = functools.partial(body, scale=2)
partial_branch = functools.partial(branch)
instance = Callable()
"""


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("partial_body", "body"),
        ("instance", "call"),
        ("default", "default"),
        ("nested", "helper"),
        ("read_file", "file"),
        ("partial_branch", "unreachable"),
    ],
)
def test_log_is_stale_after_edit_outside_fingerprint(tmp_path, monkeypatch, name, edit):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run_search(**edits):
        centres = dict.fromkeys(["helper", "body", "default", "call", "unreachable", "file"], 0.2) | edits
        (tmp_path / "edited.py").write_text(EDITED_MODULE.format(**centres))
        (tmp_path / "centre").write_text(str(centres["file"]))
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        importlib.invalidate_caches()
        function = getattr(importlib.import_module("edited"), name)
        return minimize(function, {"x": (0, 1)}, log=tmp_path / "log", **IN_PROCESS)

    assert run_search().steps_run > 0
    assert run_search().steps_run == 0
    with pytest.warns(UserWarning, match="has changed"):
        result = run_search(**{edit: 0.8})
    assert result.steps_run > 0
    assert edit == "unreachable" or result.best["x"] == pytest.approx(0.8, abs=0.05)
    assert len(list(tmp_path.glob("log/*.stale-1.jsonl"))) == 1


@pytest.mark.parametrize(
    "line",
    [
        b'{"format": 1, "param',
        b"123",
        b"[]",
        b"null",
        b"{}",
        b"\xff\xfe\xfd",
        b'{"format": "1", "parameters": {"x": 2}, "values": [1]}',
        b'{"format": 1, "parameters": [], "values": [1]}',
        b'{"format": 1, "parameters": {"x": 2}, "values": 1}',
        b'{"format": 1, "parameters": {"x": 2}, "values": ["1"]}',
        b'{"format": 1, "parameters": {"x": 2}, "values": []}',
    ],
)
def test_log_skips_invalid_line(tmp_path, line):
    path = tmp_path / "log.jsonl"
    path.write_bytes(b'\n{"format": 1, "parameters": {"x": 0.5}, "values": [2.0, null]}\n' + line)
    TrialLog(path).add_curve({"x": 1}, [3.0])
    assert TrialLog(path).curves == {'{"x": 0.5}': [2, np.inf], '{"x": 1}': [3]}


def test_log_rejects_newer_format(tmp_path):
    (tmp_path / "log.jsonl").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="newer"):
        TrialLog(tmp_path / "log.jsonl")
