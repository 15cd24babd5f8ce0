"""Signals to real processes. A resumed search must equal an uninterrupted one, and leave no worker running."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from jupyter_client.manager import start_new_kernel


@pytest.fixture
def source(tmp_path):
    """The code of a search that blocks part of the way through, until tmp_path/block is removed."""
    (tmp_path / "block").touch()
    return f"import toy_objective; toy_objective.run_search({str(tmp_path)!r})"


@pytest.fixture
def check_result(toy, tmp_path):
    """Asserts that the result in tmp_path equals an uninterrupted run's, and returns the fraction of steps it ran."""
    (tmp_path / "expected").mkdir()
    expected = toy.run_search(tmp_path / "expected", workers=0)

    def compare_results():
        toy.wait_until((tmp_path / "result.json").exists)
        result = json.loads((tmp_path / "result.json").read_text())
        steps_run = result.pop("steps_run")
        assert result == toy.summarise_result(expected)
        return steps_run / expected.steps_run

    return compare_results


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_worker_exit(toy, directory):
    toy.wait_until(lambda: not any(map(is_running, toy.read_job_pids(directory))), timeout_seconds=90)
    assert not (directory / "result.json").exists()
    (directory / "block").unlink()


def wait_for_reply(client, request_id):
    """Skip other replies: a slow kernel answers each of the kernel_info requests that were sent while it started."""
    while (reply := client.get_shell_msg(timeout=90))["parent_header"]["msg_id"] != request_id:
        pass
    return reply["content"]


@pytest.mark.parametrize("event", ["ctrl-c", "kill -9"])
def test_script_resumes(toy, tmp_path, source, check_result, event):
    # A shell starts background jobs, which may include this test run, with SIGINT ignored.
    enable_sigint = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    command = [sys.executable, "-c", enable_sigint + source]
    script = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    toy.wait_for_blocked_job(tmp_path)
    os.killpg(script.pid, signal.SIGINT) if event == "ctrl-c" else script.kill()
    assert script.wait(60) != 0
    wait_for_worker_exit(toy, tmp_path)
    subprocess.run(command, check=True)
    assert 0 < check_result() < 1


def test_script_replaces_dead_worker(toy, tmp_path, source, check_result):
    script = subprocess.Popen([sys.executable, "-c", source])
    os.kill(toy.wait_for_blocked_job(tmp_path), signal.SIGKILL)
    (tmp_path / "block").unlink()
    assert script.wait(90) == 0
    assert check_result() == 1


@pytest.mark.parametrize("event", ["interrupt", "kill -9", "dead worker"])
def test_kernel_resumes(toy, tmp_path, source, check_result, event):
    manager, client = start_new_kernel(kernel_name="python3")
    try:
        # With stop_on_error, the kernel would discard a request that arrives just after the interruption.
        request_id = client.execute(source, stop_on_error=False)
        worker_pid = toy.wait_for_blocked_job(tmp_path)
        if event == "dead worker":
            os.kill(worker_pid, signal.SIGKILL)
            (tmp_path / "block").unlink()
            assert check_result() == 1
            return
        if event == "interrupt":
            manager.interrupt_kernel()
            assert wait_for_reply(client, request_id)["ename"] == "KeyboardInterrupt"
            wait_for_worker_exit(toy, tmp_path)
        else:
            os.kill(manager.provisioner.pid, signal.SIGKILL)
            wait_for_worker_exit(toy, tmp_path)
            manager.restart_kernel(now=True)
            client.wait_for_ready(90)
        client.execute(source)
        assert 0 < check_result() < 1
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
