"""The trial log: one JSON line per computed learning curve.

A search is a deterministic function of these curves, so it resumes by replaying against the log. Each line is
appended in one write and begins with a newline, so a truncated line does not corrupt the next.
"""

import ast
import json
import math
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from greencast.errors import InputError
from greencast.search.objective import compute_pickle_digest
from greencast.search.space import Categorical, Parameters, Space

FORMAT_VERSION = 1


def to_key(parameters: Parameters) -> str:
    return json.dumps(parameters, sort_keys=True)


class ParameterCodec:
    """Converts parameters to and from JSON values. A choice that is not a JSON scalar becomes {"choice": text}."""

    def __init__(self, space: Space, is_persistent: bool) -> None:
        dimensions = [dimension for dimension in space.values() if isinstance(dimension, Categorical)]
        choices = [choice for dimension in dimensions for choice in dimension.choices]
        objects = [choice for choice in choices if type(choice) not in (str, int, float, bool, type(None))]
        self._labels = {id(choice): _label_choice(choice) if is_persistent else id(choice) for choice in objects}
        self._choices = {to_key({"choice": self._labels[id(choice)]}): choice for choice in objects}

    def to_json(self, parameters: Parameters) -> Parameters:
        return {k: {"choice": self._labels[id(v)]} if id(v) in self._labels else v for k, v in parameters.items()}

    def from_json(self, parameters: Parameters) -> Parameters | None:
        """Return None if a choice is not in the space."""
        with suppress(KeyError):
            return {k: self._choices[to_key(v)] if isinstance(v, dict) else v for k, v in parameters.items()}
        return None


def _label_choice(choice: Any) -> str:
    with suppress(ValueError, SyntaxError):
        if type(literal := ast.literal_eval(repr(choice))) is type(choice) and literal == choice:
            return repr(choice)
    return compute_pickle_digest(choice)[:24]


class TrialLog:
    """One objective's learning curves by JSON parameters; in memory only if `path` is None. Skips invalid lines."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.curves: dict[str, list[float]] = {}
        self._lock = threading.Lock()
        for line in path.read_bytes().splitlines() if path and path.exists() else []:
            try:
                record = json.loads(line)
            except ValueError, RecursionError:
                continue
            match record:
                case {"format": int(version)} if version > FORMAT_VERSION:
                    raise InputError(f"{path} has format {version}, which needs a newer greencast.")
                case {"format": int(), "parameters": dict(parameters), "values": list(values)}:
                    if all(value is None or type(value) in (int, float) for value in values):
                        self._store_curve(parameters, values)

    def get_curve(self, parameters: Parameters) -> list[float]:
        """Return the longest curve of `parameters`, or an empty list."""
        return self.curves.get(to_key(parameters), [])

    def add_curve(self, parameters: Parameters, losses: list[float]) -> None:
        """Record a curve. A non-finite loss is written as null and read as infinity."""
        values = [float(loss) if math.isfinite(loss) else None for loss in losses]
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            record = {"format": FORMAT_VERSION, "parameters": parameters, "values": values}
            with self.path.open("ab", buffering=0) as file:
                file.write(b"\n" + json.dumps(record).encode())
        self._store_curve(parameters, values)

    def _store_curve(self, parameters: Parameters, values: list[float | None]) -> None:
        with self._lock:
            if len(values) > len(self.get_curve(parameters)):
                self.curves[to_key(parameters)] = [math.inf if value is None else value for value in values]
