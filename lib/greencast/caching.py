"""The cache key of every stored result: trial logs, backtest folds and benchmarks.

A key covers data, configuration, arithmetic and an explicit version, and no source text. The tests in `tests/golden`
fail when a component's results change, and accept new values only under a higher version.
"""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

ARITHMETIC = "float32"
RESULT_VERSIONS = {"evaluation": 1, "lstm": 2, "tabular": 3, "pretrained": 2, "networks": 1, "peers": 1}


def compute_cache_key(component: str, *parts: object) -> str:
    """Return a hexadecimal digest of `parts` and of the versions of `component` and of the evaluation code.

    Args:
        component: A key of RESULT_VERSIONS.
        parts: Scalars, arrays, pandas objects, module-level functions, and dataclasses or containers of those.
            Floating-point arrays are hashed in single precision.

    Raises:
        TypeError: If a part has no stable representation.
    """
    digest = hashlib.sha256()
    for chunk in _serialise((component, RESULT_VERSIONS[component], RESULT_VERSIONS["evaluation"], ARITHMETIC, parts)):
        digest.update(len(chunk).to_bytes(8) + chunk)
    return digest.hexdigest()[:24]


def _serialise(value: object) -> Iterator[bytes]:
    match value:
        case np.generic():
            yield from _serialise(value.item())
        case None | str() | bytes() | int() | float() | pd.Timestamp() | pd.Timedelta():
            yield repr(value).encode()
        case np.ndarray() if value.dtype.kind in "biuf":
            yield repr(value.shape).encode()
            yield value.astype(np.float32 if value.dtype.kind == "f" else np.int64).tobytes()
        case pd.DatetimeIndex():
            yield from _serialise((str(value.tz), value.as_unit("us").asi8))
        case pd.DataFrame():
            yield from _serialise((value.index, list(value), np.nan_to_num(value.to_numpy(float), nan=np.inf)))
        case Mapping():
            yield from _serialise(list(value.items()))
        case list() | tuple():
            yield f"[{len(value)}".encode()
            for item in value:
                yield from _serialise(item)
        case partial():
            yield from _serialise((value.func, value.args, value.keywords))
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
            yield from _serialise((type(value), fields))
        case _ if str(getattr(value, "__module__", "")).startswith("greencast.") and hasattr(value, "__name__"):
            yield value.__name__.encode()
        case _:
            raise TypeError(f"A cache key cannot cover a value of type {type(value).__name__}.")
