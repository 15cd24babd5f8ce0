"""The machine description and result format that the benchmarks share."""

import json
import platform
from importlib.metadata import version
from pathlib import Path

import loky

from greencast.files import write_atomically


def describe_machine(*packages: str) -> dict[str, str | int]:
    return {
        "cores": loky.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        **{package: version(package) for package in packages},
    }


def write_results(path: Path, results: object) -> None:
    """Write `results` as JSON, with floats rounded to four significant digits."""
    rounded = json.loads(json.dumps(results), parse_float=lambda digits: float(f"{float(digits):.4g}"))
    write_atomically(path, json.dumps(rounded, indent=1).encode() + b"\n")
