"""A stepwise objective with a known minimum, and a search over it that tests run as a script or a notebook cell."""

import json
import math
import os
import time
from dataclasses import dataclass
from pathlib import Path

from greencast.files import write_atomically
from greencast.search import Integer, minimize

SPACE = {"epochs": Integer(10, 100), "x": (-2, 2), "y": (-2, 2)}
UNBLOCKED_JOB_COUNT = 15


@dataclass(frozen=True)
class QuadraticObjective:
    """The loss decays to 1 + the squared distance from (centre, 0), and diverges where y exceeds `max_y`.

    With a `directory`, each job appends its process ID to `pids` there. After UNBLOCKED_JOB_COUNT jobs, every job
    blocks for as long as the file `block` exists, so a test can interrupt the search at a known point.
    """

    centre: float = 1.0
    max_y: float = math.inf
    directory: str = ""
    budget: str = "epochs"

    def fingerprint(self):
        return f"quadratic-{self.centre}-{self.max_y}"

    def cost(self, parameters):
        return 1.0

    def advance(self, parameters, state, steps):
        if self.directory:
            is_blocked = len(read_job_pids(self.directory)) >= UNBLOCKED_JOB_COUNT
            for name in ["pids", "blocked_pids"] if is_blocked else ["pids"]:
                with Path(self.directory, name).open("a") as file:
                    file.write(f"{os.getpid()}\n")
            wait_until(lambda: not (is_blocked and Path(self.directory, "block").exists()))
        min_loss = 1 + (parameters["x"] - self.centre) ** 2 + parameters["y"] ** 2
        diverges = parameters["y"] > self.max_y
        return [math.nan if diverges and step else min_loss + 1 / (1 + step) for step in range(steps)], None


class CostlyObjective(QuadraticObjective):
    def cost(self, parameters):
        return 2 ** parameters["x"]


def summarise_result(result):
    return {"best": result.best, "trials": result.trials.drop(columns="seconds").to_dict("list")}


def run_search(directory, **options):
    options = {"workers": 2, "log": Path(directory, "log"), "progress": None} | options
    result = minimize(QuadraticObjective(directory=str(directory)), SPACE, particles=6, iterations=6, **options)
    summary = summarise_result(result) | {"steps_run": result.steps_run}
    write_atomically(Path(directory, "result.json"), json.dumps(summary).encode())
    return result


def read_job_pids(directory, name="pids"):
    path = Path(directory, name)
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def wait_for_blocked_job(directory):
    """Return the process ID of a job that is blocked."""
    wait_until(lambda: read_job_pids(directory, "blocked_pids"))
    return read_job_pids(directory, "blocked_pids")[0]


def wait_until(condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition was false for {timeout_seconds} s."
        time.sleep(0.02)


def list_plugins(dask_worker):
    return [name for name in dask_worker.plugins if name.startswith("greencast")]
