"""One `concurrent.futures.Executor` interface for jobs in this process, in loky processes or on a Dask cluster."""

import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from numbers import Integral
from queue import LifoQueue
from typing import Any

from threadpoolctl import threadpool_limits

from greencast.errors import InputError, require_extra

MAX_ATTEMPTS = 3
# One thread per worker is faster than sharing cores, and keeps results independent of the worker count.
THREAD_VARIABLES = [f"{library}_NUM_THREADS" for library in ["OMP", "OPENBLAS", "MKL"]]
THREAD_VARIABLES += ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"]
JOB_ENVIRONMENT = dict.fromkeys(THREAD_VARIABLES, "1") | {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
# Without these, glibc returns each batch's buffers to the system and faults them in again.
MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
WORKER_ENVIRONMENT = JOB_ENVIRONMENT | MALLOC_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": "-1"}

_is_worker = ContextVar("is_worker", default="GREENCAST_WORKER" in os.environ)
_abort_signals: ContextVar[tuple[Future[None], ...]] = ContextVar("abort_signals", default=())
_shared_pools: dict[int, LifoQueue[Any]] = {}
_dask_job_count = 0
_settings_thread = ThreadPoolExecutor(1)  # threadpoolctl lets only the thread that set a BLAS limit restore it.
_restore_settings = ExitStack()


def open_executor(workers: int | Executor | None = None, client: Any = None) -> AbstractContextManager[Executor]:
    """Return a context manager that yields an executor. Its exit waits for its jobs; an exception aborts them.

    `workers` is a process count (0 for this process), an Executor to use unchanged, or None for the shared workers:
    Dask at $GREENCAST_SCHEDULER, else a process per core; inside a worker, None means 0. A Dask `client` overrides it.
    The object of a submitted bound method is sent to each Dask worker once, so it must not change until the exit.
    """
    if client is not None:
        return DaskExecutor(client)
    if isinstance(workers, Executor):
        return nullcontext(workers)
    if workers is not None and (not isinstance(workers, Integral) or workers < 0):
        raise InputError(f"workers should be None, a process count of 0 or more, or an Executor; got {workers!r}.")
    if workers == 0 or (workers is None and _is_worker.get()):
        return ThreadExecutor(1)
    address = os.environ.get("GREENCAST_SCHEDULER")
    return DaskExecutor(address) if address and workers is None else ProcessExecutor(workers)


def map_concurrently[Item, Value](function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Run up to 8 callers of the shared workers at once, in threads. An exception aborts the other callers' jobs."""
    with ThreadExecutor(1 if _is_worker.get() else 8) as executor:
        futures = [executor.submit(function, item) for item in items]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]


class ThreadExecutor(ThreadPoolExecutor):
    """Runs jobs in threads. Aborting it also aborts the executors that its jobs open."""

    def __init__(self, thread_count: int) -> None:
        super().__init__(thread_count)
        self._abort_signals = (*_abort_signals.get(), Future[None]())
        self._cleanup = ExitStack()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return super().submit(copy_context().run, self._start_job, partial(function, *arguments, **options))

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._cleanup as cleanup:
            cleanup.callback(self._abort_signals[-1].set_result, None)
            self.shutdown(wait=error_type is None)

    def _start_job(self, job: partial[Any]) -> Any:
        if any(abort_signal.done() for abort_signal in self._abort_signals):
            raise CancelledError
        _abort_signals.set(self._abort_signals)
        return self._run_job(job)

    def _run_job(self, job: partial[Any]) -> Any:
        return job()

    def _wait_for_result(self, future: Future[Any]) -> Any:
        if future not in wait([future, *self._abort_signals], return_when="FIRST_COMPLETED").done:
            raise CancelledError
        return future.result()


class ProcessExecutor(ThreadExecutor):
    """Each job borrows a single-process loky executor from a pool, so a dead worker affects only its own job."""

    def __init__(self, process_count: int | None) -> None:
        import loky

        pool = LifoQueue[Any](process_count or loky.cpu_count())
        super().__init__(pool.maxsize)
        while not pool.full():
            pool.put(None)  # Processes start on first use.
        self._pool = pool if process_count else _shared_pools.setdefault(pool.maxsize, pool)
        if process_count:
            self._cleanup.callback(lambda: [process.shutdown(kill_workers=True) for process in pool.queue if process])
            self._cleanup.callback(self.shutdown)
        # By default loky takes 300 MB of growth, as from importing TensorFlow, for a leak and restarts the worker.
        environment = WORKER_ENVIRONMENT | {"GREENCAST_WORKER": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
        options = {"env": environment, "initargs": (os.getpid(),), "timeout": 300}
        self._start_process = partial(loky.ProcessPoolExecutor, 1, initializer=_initialise_worker, **options)

    def _run_job(self, job: partial[Any], attempt: int = 1) -> Any:
        process = self._pool.get()
        try:
            process = process or self._start_process()
            return self._wait_for_result(process.submit(job))
        except (BrokenExecutor, CancelledError) as error:
            process.shutdown(kill_workers=True)
            process = None
            if isinstance(error, CancelledError):
                raise
            if attempt == MAX_ATTEMPTS:
                raise RuntimeError(f"A worker died {attempt} times on one job, perhaps for lack of memory.") from error
        finally:
            self._pool.put(process)
        return self._run_job(job, attempt + 1)


def _initialise_worker(parent_pid: int) -> None:
    import psutil

    def poll_parent() -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=poll_parent, daemon=True).start()


class DaskExecutor(ThreadExecutor):
    """Submits up to 256 jobs at once. Dask queues them, and reruns those of a lost worker."""

    def __init__(self, client: Any) -> None:
        with require_extra("cluster", "Running jobs on Dask"):
            import distributed
        super().__init__(256)
        self._client = client
        if isinstance(client, str):
            self._client = distributed.Client(client, set_as_default=False)
            self._cleanup.callback(self._client.close)
        self._executor = self._client.get_executor(pure=False)
        self._create_plugin: Any = distributed.WorkerPlugin
        self._plugins: dict[int, Any] = {}
        self._plugin_lock = threading.Lock()
        self._cleanup.callback(self._cancel_jobs_and_plugins)
        if not self._client.nthreads():
            command = f"dask worker {self._client.scheduler.address} --nworkers=-1 --nthreads=1"
            print(f"Waiting for a worker. Start one per core with: {command}", file=sys.stderr)

    def _run_job(self, job: partial[Any]) -> Any:
        target = getattr(job.func, "__self__", None)
        if target is not None and getattr(target, job.func.__name__, None) == job.func:
            with self._plugin_lock:  # A plugin reaches each worker once, also one that joins later.
                if not (plugin := self._plugins.get(id(target))):
                    plugin = self._create_plugin()
                    vars(plugin).update(target=target, name=f"greencast-{uuid.uuid4().hex}")
                    self._client.register_plugin(plugin)
                    self._plugins[id(target)] = plugin
            job = partial(_call_plugin_method, plugin.name, job.func.__name__, *job.args, **job.keywords)
        return self._wait_for_result(self._executor.submit(_run_dask_job, job))

    def _cancel_jobs_and_plugins(self) -> None:
        self.shutdown()
        with suppress(OSError):  # The scheduler has already stopped.
            self._executor.shutdown(wait=False)  # Cancels the unfinished jobs.
            for plugin in self._plugins.values():
                self._client.unregister_worker_plugin(plugin.name)


def _call_plugin_method(plugin_name: str, method_name: str, /, *arguments: Any, **options: Any) -> Any:
    plugin = sys.modules["distributed"].get_worker().plugins[plugin_name]
    return getattr(plugin.target, method_name)(*arguments, **options)


def _run_dask_job(job: Callable[[], Any]) -> Any:
    _settings_thread.submit(_update_dask_job_count, 1).result()
    try:
        with _is_worker.set(True), threadpool_limits(1, "openmp"):  # OpenMP's limit is per thread.
            return job()
    finally:
        _settings_thread.submit(_update_dask_job_count, -1).result()


def _update_dask_job_count(change: int) -> None:
    """Limit this process's threads when its first concurrent job starts, and restore them when the last one ends."""
    global _dask_job_count
    if not _dask_job_count:
        _restore_settings.enter_context(threadpool_limits(1, "blas"))
        _restore_settings.callback(os.environ.update, {k: v for k, v in os.environ.items() if k in JOB_ENVIRONMENT})
        _restore_settings.callback(lambda: [os.environ.pop(name, None) for name in JOB_ENVIRONMENT])
        os.environ.update(JOB_ENVIRONMENT)
    _dask_job_count += change
    if not _dask_job_count:
        _restore_settings.close()
