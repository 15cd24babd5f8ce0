"""Objectives: a model that trains step by step, or a plain function."""

import copyreg
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any, Protocol, runtime_checkable

from greencast.errors import require_extra
from greencast.search.space import Integer, Parameters


@runtime_checkable
class Stepwise(Protocol):
    """An objective that supports successive halving. A shorter run must be a prefix of a longer one.

    An optional `pace(parameters)` returns the training progress per step, relative to 1 for a typical candidate.
    """

    @property
    def budget(self) -> str:
        """The name of the parameter that counts steps, such as "epochs"."""

    def fingerprint(self) -> str:
        """Return a digest of everything but the parameters that determines the losses: data, seed and version."""

    def cost(self, parameters: Parameters) -> float:
        """Return the cost of one step, a positive number in any unit."""

    def advance(self, parameters: Parameters, state: Any, steps: int) -> tuple[list[float], Any]:
        """Train from `state` (None at first) up to `steps` in total. Return all `steps` losses and the new state."""


@dataclass(frozen=True)
class FunctionObjective:
    """A function of keyword parameters, as a one-step objective."""

    function: Callable[..., float]
    budget: str = ""

    def fingerprint(self) -> str:
        return compute_pickle_digest(self.function)

    def cost(self, parameters: Parameters) -> float:
        return 1.0

    def advance(self, parameters: Parameters, state: None, steps: int) -> tuple[list[float], None]:
        try:
            return [float(self.function(**parameters))], None
        except ArithmeticError:
            return [float("inf")], None


def compute_pickle_digest(value: object) -> str:
    """Hash `value`, its code and, if a script or notebook defines it, everything it refers to.

    Trial logs are named after this digest, so the pickled bytes must not change between releases.
    """
    with require_extra("train", "A trial log"):
        import cloudpickle

    class DigestPickler(cloudpickle.Pickler):
        def reducer_override(self, item: object) -> Any:
            if isinstance(item, CodeType):  # Omit the file name, which differs in every notebook kernel.
                return tuple, ((item.co_code, item.co_consts, item.co_names, item.co_varnames),)
            if isinstance(item, Integer) and not item.log:  # Version 0.2 pickled a named tuple.
                return vars(copyreg)["__newobj__"], (type(item), item.low, item.high)
            return super().reducer_override(item)

    stream = io.BytesIO()
    DigestPickler(stream).dump((value, getattr(value, "__code__", None)))
    return hashlib.sha256(stream.getbuffer()).hexdigest()
