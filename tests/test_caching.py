"""The cache key, and what a stored benchmark does with it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from greencast import ForecastTask, caching, create_model
from greencast.caching import compute_cache_key
from greencast.evaluation.verdicts import Claim, Verdict
from greencast.workspace.benchmark_results import load_benchmark
from greencast.workspace.run import Run

TABLE = pd.DataFrame({"a": [1.0, np.nan, 3.0]}, pd.date_range("2024-01-01", periods=3, freq="h"))


def test_key_follows_data_and_configuration():
    task, model = ForecastTask(), create_model("lstm")
    variants = [
        (TABLE, task, model),
        (TABLE + 0.001, task, model),
        (TABLE.fillna(0), task, model),
        (TABLE.shift(freq="h"), task, model),
        (TABLE.rename(columns={"a": "b"}), task, model),
        (TABLE, replace(task, horizon=2), model),
        (TABLE, task, create_model("lstm", units=3)),
        (TABLE, task, create_model("ipso-lstm")),
        (TABLE, task, create_model("pso-lstm")),
    ]
    assert len({compute_cache_key("lstm", *parts) for parts in variants}) == len(variants)


def test_key_ignores_what_cannot_change_a_result():
    expected = compute_cache_key("lstm", TABLE, create_model("ipso-lstm"))
    table = TABLE.set_axis(TABLE.index.as_unit("s")).copy() + 1e-12
    assert compute_cache_key("lstm", table, create_model("ipso-lstm", progress=False, workers=3)) == expected


def test_key_follows_arithmetic_and_the_relevant_versions(monkeypatch):
    keys = [compute_cache_key("lstm", 1)]
    for component in ["tabular", "lstm", "evaluation"]:
        monkeypatch.setitem(caching.RESULT_VERSIONS, component, 99)
        keys.append(compute_cache_key("lstm", 1))
    monkeypatch.setattr(caching, "ARITHMETIC", "float16")
    assert keys[0] == keys[1] and len({*keys, compute_cache_key("lstm", 1)}) == 4


def test_key_rejects_a_value_without_a_stable_representation():
    with pytest.raises(TypeError, match="function"):
        compute_cache_key("lstm", lambda: 1)


def test_benchmark_with_another_key_gives_no_verdict(tmp_path):
    run, claims = Run("quick", True, tmp_path, tmp_path), [Claim("X", "A beats B", "1", "2", Verdict.HOLDS)]
    run.prepare_path("benchmarks", "b.json").write_text(json.dumps({"fingerprint": "old", "rows": [{}]}))
    assert load_benchmark(run, "b", "old").mark_claims(claims) == claims
    assert load_benchmark(run, "b", "new").mark_claims(claims)[0].verdict == "no verdict: stale benchmark"
