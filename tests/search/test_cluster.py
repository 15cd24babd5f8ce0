"""A real Dask scheduler and its workers on loopback."""

import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from dask.system import CPU_COUNT
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from greencast.evaluation.task import ForecastTask
from greencast.evaluation.tuning import tune_model
from greencast.models.registry import create_model
from greencast.search import Integer
from greencast.search.executors import open_executor


def test_search_survives_lost_worker_and_sends_data_once(toy, client, tmp_path):
    (tmp_path / "block").touch()
    with ThreadPoolExecutor() as threads:
        future = threads.submit(toy.run_search, tmp_path, client=client)
        worker_pid = toy.wait_for_blocked_job(tmp_path)
        assert [len(names) for names in client.run(toy.list_plugins).values()] == [1, 1]
        assert set(toy.read_job_pids(tmp_path)) == set(client.run(os.getpid).values())
        os.kill(worker_pid, signal.SIGKILL)
        (tmp_path / "block").unlink()
        result = future.result(120)
    assert toy.summarise_result(result) == toy.summarise_result(toy.run_search(tmp_path, workers=0, log=None))
    assert not any(client.run(toy.list_plugins).values())


def test_scheduler_variable_selects_dask_and_nested_jobs_stay_in_worker(toy, client, tmp_path, monkeypatch):
    def get_nested_pids():
        with open_executor() as executor:
            return os.getpid(), executor.submit(os.getpid).result()

    monkeypatch.setenv("GREENCAST_SCHEDULER", client.scheduler.address)
    result = toy.run_search(tmp_path, workers=None)
    assert set(toy.read_job_pids(tmp_path)) <= set(client.run(os.getpid).values())
    assert toy.summarise_result(result) == toy.summarise_result(toy.run_search(tmp_path, workers=0, log=None))
    with open_executor() as executor:
        outer_pid, inner_pid = executor.submit(get_nested_pids).result()
    assert outer_pid == inner_pid != os.getpid()


def test_lstm_search_on_dask_equals_local_search(toy, client, house):
    def tune_lstm(**options):
        space = {"epochs": Integer(2, 10), "units": Integer(4, 8)}
        options |= {"particles": 4, "iterations": 2, "refit": False, "progress": None}
        return toy.summarise_result(tune_model(create_model("lstm"), space, house[:4000], ForecastTask(), **options))

    assert tune_lstm(client=client) == tune_lstm(workers=1)


@pytest.mark.parametrize("client", [{"n_workers": 1, "threads_per_worker": 2}], indirect=True)
def test_jobs_use_one_thread_and_restore_worker_settings(client):
    def set_two_threads():
        import numpy  # noqa: F401

        os.environ["OMP_NUM_THREADS"] = "2"
        os.environ.pop("TF_NUM_INTRAOP_THREADS", None)
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        threadpool_limits(2, "blas")
        OpenBLASController.clear_controlling_thread()

    def read_settings():
        return dict(os.environ), {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}

    client.run(set_two_threads)
    expected = client.run(read_settings)
    with open_executor(client=client) as executor:
        futures = [executor.submit(read_settings) for _ in range(20)]
    for environment, thread_counts in (future.result() for future in futures):
        assert environment["OMP_NUM_THREADS"] == environment["TF_NUM_INTRAOP_THREADS"] == "1"
        assert "CUDA_VISIBLE_DEVICES" not in environment
        assert thread_counts == {1}
    assert client.run(read_settings) == expected


@pytest.mark.parametrize("client", [{"n_workers": 0}], indirect=True)
def test_printed_command_starts_one_single_threaded_worker_per_core(client, capsys, tmp_path):
    with open_executor(client=client) as executor:
        future = executor.submit(pow, 2, 3)
        command = shlex.split(capsys.readouterr().err.partition("with: ")[2])
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen([sys.executable, "-m", *command, *options], cwd=tmp_path, start_new_session=True)
        try:
            client.wait_for_workers(CPU_COUNT, timeout=120)
            assert list(client.nthreads().values()) == [1] * CPU_COUNT
            assert future.result(120) == 8
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
