"""Runs the jobs of a large site's houses on every core. Most of a forecast holds the GIL, so threads would not."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from importlib import import_module
from itertools import batched
from typing import Any

MIN_HOUSE_COUNT = 24  # Fewer houses take less time than starting the processes.
MAX_PROCESS_COUNT = 8
BATCH_SIZE = 4
PRELOADED_MODULES = ["greencast.site.house_forecasts", "greencast.site.outputs", "onnxruntime"]


class HousePool(ExitStack):
    """Runs jobs in this process until `prepare` has started others."""

    _executor: Executor | None = None

    def prepare(self, house_count: int) -> None:
        """Start the processes if `house_count` justifies it. They import their modules while the caller continues."""
        process_count = min(os.process_cpu_count() or 1, MAX_PROCESS_COUNT)
        if self._executor is None and house_count >= MIN_HOUSE_COUNT and process_count > 1:
            from greencast.search.executors import open_executor

            self._executor = self.enter_context(open_executor(process_count))
            for _ in range(process_count):
                self._executor.submit(_import_modules, PRELOADED_MODULES)

    def map_jobs[Result](self, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
        """Return `function(*job)` for each job. A batch that no process can run is run in this one."""
        if self._executor is None:
            return _run_batch(function, jobs)
        batches = batched(jobs, BATCH_SIZE, strict=False)
        futures = [(batch, self._executor.submit(_run_batch, function, batch)) for batch in batches]
        results = []
        for batch, future in futures:
            results += _run_batch(function, batch) if future.exception() else future.result()
        return results


def _import_modules(names: list[str]) -> None:
    for name in names:
        import_module(name)


def _run_batch[Result](function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
    return [function(*job) for job in jobs]
