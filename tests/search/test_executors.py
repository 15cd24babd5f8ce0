import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from greencast.errors import InputError
from greencast.search import minimize
from greencast.search.executors import map_concurrently, open_executor


@pytest.fixture(autouse=True)
def unset_scheduler(monkeypatch):
    monkeypatch.delenv("GREENCAST_SCHEDULER", raising=False)


def run_job(function, *arguments, workers=None):
    with open_executor(workers) as executor:
        return executor.submit(function, *arguments).result()


def test_shared_workers_persist_and_private_workers_exit():
    assert run_job(os.getpid, workers=0) == os.getpid()
    assert run_job(os.getpid) == run_job(os.getpid) != os.getpid()
    assert not psutil.pid_exists(run_job(os.getpid, workers=1))


def test_worker_runs_closure_on_one_thread_and_nested_jobs_in_process():
    variable = "OMP_NUM_THREADS"

    def describe_worker():
        with open_executor() as executor:
            return os.environ[variable], executor.submit(os.getpid).result() == os.getpid()

    assert run_job(describe_worker) == ("1", True)


def test_supplied_executor_is_used_and_left_open():
    calls = []
    with ThreadPoolExecutor(1) as executor:
        minimize(lambda x: calls.append(x) or x, {"x": (0, 1)}, iterations=1, workers=executor, progress=None)
        assert executor.submit(len, calls).result() == 10


def test_job_fails_after_three_dead_workers(tmp_path):
    def stop_process():
        (tmp_path / str(os.getpid())).touch()
        os._exit(1)

    with pytest.raises(RuntimeError, match="died 3 times"):
        run_job(stop_process, workers=1)
    assert len(list(tmp_path.iterdir())) == 3


def test_map_concurrently_keeps_order():
    assert map_concurrently(lambda exponent: run_job(pow, 2, exponent), range(10)) == [2**k for k in range(10)]


def test_failed_caller_aborts_other_callers_jobs(toy, tmp_path):
    def run_blocking_job():
        (tmp_path / "pids").write_text(str(os.getpid()))
        time.sleep(600)

    def run_caller(index):
        if index == 0:
            return run_job(run_blocking_job)
        toy.wait_until(lambda: toy.read_job_pids(tmp_path))
        raise KeyError(index)

    with pytest.raises(KeyError):
        map_concurrently(run_caller, range(2))
    toy.wait_until(lambda: not psutil.pid_exists(toy.read_job_pids(tmp_path)[0]))
    assert run_job(pow, 2, 3) == 8


@pytest.mark.parametrize("workers", [-1, 1.5, "2"])
def test_open_executor_rejects_invalid_workers(workers):
    with pytest.raises(InputError, match="workers should be"):
        open_executor(workers)


def test_in_process_search_needs_no_extra():
    source = """
import sys
sys.modules.update(dict.fromkeys(["loky", "psutil", "cloudpickle", "distributed", "tqdm"]))
from greencast.search import Categorical, minimize
space = {"function": Categorical([abs, float])}
print(minimize(lambda function: function(-1), space, optimiser="grid", workers=0, progress=None).loss)
"""
    process = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert process.stdout == "-1.0\n"
