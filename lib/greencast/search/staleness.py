"""Detect a stale trial log of a plain function.

The log's name covers what is pickled with the function. These checks add the code that is pickled by reference, and
re-evaluate a few logged trials to cover the files and module-level data that the function reads.
"""

import hashlib
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from types import CodeType, FunctionType, MethodType

from greencast.files import write_atomically
from greencast.search.space import Parameters
from greencast.search.trial_log import ParameterCodec, TrialLog

type LossFunction = Callable[[Parameters], float]


def open_validated_log(path: Path, function: object, codec: ParameterCodec, evaluate: LossFunction) -> TrialLog:
    """Return the log at `path`. If it is stale, rename it to `*.stale-N.jsonl` and return an empty log."""
    log = TrialLog(path)
    digest_path = path.with_suffix(".code")
    digest = hashlib.sha256(repr(list(_iter_code(function, set()))).encode()).hexdigest()
    curves = sorted(log.curves.items(), key=lambda item: item[1])
    trials = [(parameters, curve[0]) for key, curve in curves if (parameters := codec.from_json(json.loads(key)))]
    probes = [trials[index] for index in {0, len(trials) // 2, len(trials) - 1}] if trials else []
    is_edited = digest_path.exists() and digest_path.read_text() != digest
    if curves and (is_edited or not all(_is_reproducible(evaluate, *probe) for probe in probes)):
        backups = (path.with_suffix(f".stale-{number}.jsonl") for number in count(1))
        backup = path.replace(next(backup for backup in backups if not backup.exists()))
        warnings.warn(f"The function has changed, so the search starts again. Its old log is {backup}.", stacklevel=3)
        log = TrialLog(path)
    write_atomically(digest_path, digest.encode())
    return log


def _is_reproducible(evaluate: LossFunction, parameters: Parameters, logged_loss: float) -> bool:
    """Whether `logged_loss` recurs: exactly or, for a noisy function, within 8 times the range of three calls."""
    loss = evaluate(parameters)
    if math.isclose(logged_loss, loss, rel_tol=1e-9) or not (math.isfinite(logged_loss) or math.isfinite(loss)):
        return True
    losses = [loss, evaluate(parameters), evaluate(parameters)]
    return abs(logged_loss - loss) <= 8 * (max(losses) - min(losses))


def _iter_code(value: object, visited_ids: set[int]) -> Iterator[object]:
    """Yield the bytecode and defaults of a callable and of the user's functions and classes that it refers to."""
    if isinstance(value, int | float | str | bytes | None):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_code(item, visited_ids)
    elif id(value) not in visited_ids:
        visited_ids.add(id(value))
        if isinstance(value, CodeType):
            yield value.co_code, value.co_names
            yield from _iter_code(value.co_consts, visited_ids)
        elif isinstance(value, partial):
            yield from _iter_code((value.func, *value.args, *value.keywords.values()), visited_ids)
        elif isinstance(value, MethodType):
            yield from _iter_code((value.__func__, type(value.__self__)), visited_ids)
        elif isinstance(value, FunctionType) and _is_user_defined(value):
            references = (value.__globals__.get(name) for name in value.__code__.co_names)
            defaults = value.__defaults__, *(value.__kwdefaults__ or {}).values()
            yield from _iter_code((value.__code__, *defaults, *filter(callable, references)), visited_ids)
        elif isinstance(value, type) and _is_user_defined(value):
            yield from _iter_code((*filter(callable, vars(value).values()), *value.__bases__), visited_ids)
        elif callable(value) and not isinstance(value, type | FunctionType):
            yield from _iter_code((type(value), getattr(value, "__wrapped__", None)), visited_ids)


def _is_user_defined(value: FunctionType | type) -> bool:
    file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
    return value.__module__.partition(".")[0] not in sys.stdlib_module_names and "site-packages" not in file
