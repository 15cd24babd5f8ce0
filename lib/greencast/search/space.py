"""The search space, which maps an optimiser's position in the unit cube to parameter values."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from greencast.errors import InputError


@dataclass(frozen=True)
class Real:
    """A real range from `low` to `high`, uniform in the logarithm if `log`. A plain pair is a linear range."""

    low: float
    high: float
    log: bool = False

    def __getitem__(self, index: int) -> float:
        return (self.low, self.high)[index]

    def decode_fraction(self, fraction: float) -> float:
        low, high = self.low, self.high
        return float(min(low * (high / low) ** fraction if self.log else low + fraction * (high - low), high))


@dataclass(frozen=True)
class Integer:
    """The integers from `low` to `high` inclusive, uniform in the logarithm if `log`."""

    low: int
    high: int
    log: bool = False

    def __getitem__(self, index: int) -> int:
        return (self.low, self.high)[index]

    def decode_fraction(self, fraction: float) -> int:
        low, high = self.low, self.high
        value = low * ((high + 1) / low) ** fraction if self.log else low + fraction * (high - low + 1) // 1
        return int(min(value, high))


@dataclass(frozen=True)
class Categorical:
    """One of `choices`, which may be any objects. Each has an equal interval of the unit range, in order."""

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        is_ordered = isinstance(self.choices, Iterable) and not isinstance(self.choices, str | bytes | Set)
        if not (choices := tuple(self.choices) if is_ordered else ()):
            raise InputError(f"Categorical choices should be a non-empty list or tuple; got {self.choices!r}.")
        object.__setattr__(self, "choices", choices)

    def decode_fraction(self, fraction: float) -> Any:
        return self.choices[Integer(0, len(self.choices) - 1).decode_fraction(fraction)]


type Dimension = Real | Integer | Categorical
type Space = Mapping[str, Dimension | tuple[float, float]]
type Parameters = dict[str, Any]


def validate_space(space: Space) -> dict[str, Dimension]:
    """Return `space` with plain pairs converted to `Real`, or raise an InputError that names the invalid entry."""
    if not isinstance(space, Mapping) or not space:
        raise InputError(f"space should map at least one parameter name to its range; got {space!r}.")
    return {name: _validate_dimension(name, dimension) for name, dimension in space.items()}


def _validate_dimension(name: str, entry: Any) -> Dimension:
    if isinstance(entry, Categorical):
        return entry
    try:
        bounds = entry if isinstance(entry, Real | Integer) else Real(*entry)
        is_valid = -math.inf < bounds.low <= bounds.high < math.inf and (bounds is entry or len(entry) == 2)
    except TypeError:
        is_valid = False
    if not is_valid:
        raise InputError(f"Parameter {name!r} should have finite bounds low <= high or be Categorical; got {entry!r}.")
    if bounds.log and bounds.low <= 0:
        raise InputError(f"Parameter {name!r} has log=True, which requires low > 0; got {entry!r}.")
    if isinstance(bounds, Integer) and (bounds.low % 1 or bounds.high % 1):
        raise InputError(f"Parameter {name!r} should have integer bounds; got {entry!r}.")
    return bounds


def decode_position(space: Space, position: np.ndarray) -> Parameters:
    """Return the parameter values at `position`, of shape (len(space),) with entries in [0, 1]."""
    return {
        name: (entry if isinstance(entry, Real | Integer | Categorical) else Real(*entry)).decode_fraction(fraction)
        for (name, entry), fraction in zip(space.items(), position.tolist(), strict=True)
    }
