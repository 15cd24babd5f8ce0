"""Timed runs of one arm under one seed. Each is stored with its machine, so the benchmark resumes between them."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.search import arms
from greencast.caching import compute_cache_key
from greencast.errors import InputError
from greencast.files import write_atomically
from greencast.papers.profiles import PROFILES
from greencast.search import COST_AWARE_RACING

OPTUNA_ARMS = ["optuna", "optuna-numba"]
LOSS_NAMES = ["loss", "best_epoch_loss"]
MAX_IDLE_CPU_PERCENT = 20
# By arm: the entry of RESULT_VERSIONS and the options on which its measurements depend.
CACHE_KEY_PARTS = {
    "pyswarms": ("evaluation", arms.PYSWARMS_OPTIONS),
    "optuna": ("evaluation", arms.OPTUNA_PRUNER_OPTIONS),
    "optuna-numba": ("lstm", arms.OPTUNA_PRUNER_OPTIONS),
    "unraced": ("lstm", None),
    "raced": ("lstm", COST_AWARE_RACING),
}

type Measurement = dict[str, Any]


def get_best_event(measurement: Measurement, loss_name: str = "loss") -> dict[str, Any]:
    return min(measurement["events"], key=lambda event: event[loss_name])


@dataclass(frozen=True)
class MeasurementStore:
    """The measurements in `directory`, all of which were made on `machine`.

    Raises:
        InputError: If one was made on another machine or with other versions, so that their times cannot be compared.
    """

    directory: Path
    profile_name: str
    machine: dict[str, Any]

    def __post_init__(self) -> None:
        for path in sorted(self.directory.glob("*.json")):
            stored = json.loads(path.read_text())["machine"]
            names = [name for name in stored | self.machine if stored.get(name) != self.machine.get(name)]
            if names:
                changes = "; ".join(f"{name} {stored.get(name)}, now {self.machine.get(name)}" for name in names)
                raise InputError(
                    f"{path} was timed under other conditions ({changes}). "
                    f"Finish the benchmark there, or delete {self.directory} to start again."
                )

    def load_or_measure(self, arm: str, seed: int) -> Measurement:
        """Return the stored measurement, or make it. "raced" first needs Optuna's, whose losses are its goals."""
        restart_limits = []
        if arm == "raced":
            peers = [self.load_or_measure(peer, seed) for peer in OPTUNA_ARMS]
            restart_limits = [min(get_best_event(peer, name)[name] for peer in peers) for name in LOSS_NAMES]
            restart_limits.append(max(peer["seconds"] for peer in peers))
        profile = PROFILES[self.profile_name]
        objective = arms.create_objective(arms.load_task(), seed)
        size = profile.particles, profile.iterations, profile.space
        key = compute_cache_key(*CACHE_KEY_PARTS[arm], objective, size, restart_limits)
        path = self.directory / f"{arm}-{seed}-{key}.json"
        if not path.exists():
            objective.advance({}, None, 1)  # Fills Numba's cache, so that no arm pays for the one-off compilation.
            measurement = {"arm": arm, "seed": seed, "machine": self.machine}
            measurement |= time_arm(arm, self.profile_name, seed, restart_limits)
            write_atomically(path, json.dumps(measurement).encode())
        return json.loads(path.read_text())


def time_arm(arm: str, profile_name: str, seed: int, restart_limits: list[float]) -> Measurement:
    """Run an arm in a fresh process. Its times count from before that process starts."""
    print(f"Timing {arm}, seed {seed}", flush=True)
    if (cpu_percent := psutil.cpu_percent(1)) > MAX_IDLE_CPU_PERCENT:
        print(f"The machine is {cpu_percent:.0f}% busy, which will distort the times.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "events.json")
        command = [sys.executable, arms.__file__, arm, profile_name, seed, output_path, *restart_limits]
        start = time.time()
        subprocess.run(list(map(str, command)), check=True)
        measurement = json.loads(output_path.read_text())
    for event in measurement["events"] + measurement["later"]:
        event["at"] -= start
    return {"seconds": measurement.pop("end") - start, "cpu_percent_at_start": cpu_percent, **measurement}
