"""The bookkeeping of the search benchmarks. Nothing here is timed."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.search import arms, measurements, optimisers, timing
from greencast.caching import RESULT_VERSIONS
from greencast.errors import InputError
from greencast.papers.ipso_lstm.lstm_study import Case
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.ipso_lstm.optimiser_study import CONSTANT, HALVING, UNTUNED
from greencast.papers.profiles import PROFILES, Profile
from greencast.search import Integer

MACHINE = {"cpu": "znver3", "python": "3.14.8"}


@pytest.fixture
def task():
    times = pd.date_range("2024-01-01", periods=24 * 14, freq="h")
    return Task.of(pd.DataFrame({"temperature": 20 + np.sin(np.arange(len(times)) / 3)}, times), "temperature")


@pytest.fixture
def timed_calls(monkeypatch, task):
    """The arguments of each call of `time_arm`, which is replaced by one that returns at once."""
    calls = []

    def record_call(arm, profile_name, seed, restart_limits):
        calls.append((arm, seed, restart_limits))
        loss, best_epoch_loss, seconds = (0.8, 0.7, 900) if arm == "optuna" else (0.9, 0.6, 200)
        return {"seconds": seconds, "events": [{"loss": loss, "best_epoch_loss": best_epoch_loss}], "later": []}

    monkeypatch.setattr(measurements, "time_arm", record_call)
    monkeypatch.setattr(arms, "load_task", lambda: task)
    return calls


def test_store_resumes_by_arm_and_seed(tmp_path, timed_calls):
    for arm, seed in [("optuna", 0), ("optuna", 1), ("raced", 0), ("raced", 0)]:
        measurement = measurements.MeasurementStore(tmp_path, "quick", MACHINE).load_or_measure(arm, seed)
        assert (measurement["arm"], measurement["seed"], measurement["machine"]) == (arm, seed, MACHINE)
    expected = [("optuna", 0, []), ("optuna", 1, []), ("optuna-numba", 0, []), ("raced", 0, [0.8, 0.6, 900])]
    assert timed_calls == expected


def test_new_lstm_version_keeps_keras_measurements(tmp_path, timed_calls, monkeypatch):
    store = measurements.MeasurementStore(tmp_path, "quick", MACHINE)
    for version in [101, 102]:
        monkeypatch.setitem(RESULT_VERSIONS, "lstm", version)
        store.load_or_measure("pyswarms", 0)
        store.load_or_measure("unraced", 0)
    assert [arm for arm, _, _ in timed_calls] == ["pyswarms", "unraced", "unraced"]


@pytest.mark.parametrize("change", [{"python": "3.15.0"}, {"cpu": "skylake"}])
def test_store_rejects_measurements_of_another_machine(tmp_path, timed_calls, change):
    measurements.MeasurementStore(tmp_path, "quick", MACHINE).load_or_measure("pyswarms", 0)
    ((name, value),) = change.items()
    with pytest.raises(InputError, match=f"{name} {MACHINE[name]}, now {value}"):
        measurements.MeasurementStore(tmp_path, "quick", MACHINE | change)
    assert len(list(tmp_path.glob("*.json"))) == 1


def test_speedup_counts_restarts_and_is_zero_if_goal_is_missed():
    peer = {"events": [{"at": 100, "loss": 0.9}, {"at": 300, "loss": 0.8}, {"at": 500, "loss": 0.85}]}
    arm = {"events": [{"at": 10, "loss": 0.81}], "later": [{"at": 60, "loss": 0.8}, {"at": 90, "loss": 0.7}]}
    assert timing.compute_speedup_to_error(peer, arm, "loss") == 5
    assert timing.compute_speedup_to_error(peer, arm | {"later": []}, "loss") == 0


def test_optuna_on_numba_prunes_and_matches_objective(task, tmp_path):
    profile = Profile(4, 3, PROFILES["quick"].space | {"epochs": Integer(12, 14), "units": Integer(4, 6)})
    objective = arms.create_objective(task, 0)
    journal = str(tmp_path / "journal")
    arms.run_optuna_worker(objective, profile, arms.train_with_numba, journal, 0)
    trials = arms.open_optuna_study(journal, 0).trials
    assert len(trials) == 12
    assert {trial.last_step for trial in trials if trial.state.name == "PRUNED"} == {10}
    losses, _ = objective.advance(trials[0].params, None, trials[0].params["epochs"])
    assert (trials[0].value, trials[0].user_attrs["last_loss"]) == (min(losses[11:]), losses[-1])


def test_optimiser_jobs_cover_every_comparison():
    cases = dict.fromkeys([Case("tomato", "temperature"), Case("tomato", "humidity"), Case("cucumber", "humidity")])
    jobs = optimisers.list_jobs(cases, 2, ["TPE"])
    assert [(job.case, job.seed) for job in jobs] == [(case, seed) for case in cases for seed in range(2)]
    assert [job.arms for job in jobs[::2]] == [
        ["IPSO", "PSO", "SSA", CONSTANT, "TPE", HALVING, UNTUNED],
        ["IPSO", "PSO", "SSA", HALVING, UNTUNED],
        ["IPSO", "PSO", HALVING, UNTUNED],
    ]


def test_unit_limit_never_widens_space():
    assert optimisers.limit_units(PROFILES["default"], 65).space["units"] == Integer(10, 65)
    assert optimisers.limit_units(PROFILES["default"], 200) == PROFILES["default"]
    assert optimisers.limit_units(PROFILES["quick"], 65) == PROFILES["quick"]
    with pytest.raises(InputError, match="at least 10"):
        optimisers.limit_units(PROFILES["default"], 5)
