"""Run every notebook with papermill."""

import logging
import multiprocessing
import os
import re
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import nbformat
import papermill

from greencast.errors import InputError
from greencast.workspace.gallery import write_page
from greencast.workspace.jupyter_hooks import remove_stateless_widgets
from greencast.workspace.kernel_client import LostReplyError, PollingKernelManager
from greencast.workspace.run import SIMULATED_NOTICE, Run

# The searches share trial logs and take longest, so they run in sequence in one process. The other notebooks run at
# a lower priority in the time that this leaves idle, the single-threaded ones last.
SEARCH_NOTEBOOKS = ("03", "04")
PARALLEL_NOTEBOOKS = ("05", "06")
KERNEL_OPTIONS = ["capture_fd_output=False", "log_level=ERROR", "extra_extensions=greencast.workspace.jupyter_hooks"]


class NotebookError(RuntimeError):
    """A cell failed."""


def run_notebooks(run: Run) -> Path:
    """Regenerate everything in `run.directory` but its caches, and return the path of its results page."""
    if run.user_dataset:
        inputs = f" Inputs: {', '.join(run.inputs)}." if run.inputs else ""
        print(f"{run.user_dataset.inspection}\n\nTargets: {', '.join(run.targets)}.{inputs}")
    print(SIMULATED_NOTICE if run.simulated else f"Data: {run.source}. Profile: {run.profile_name}.", flush=True)
    for name in ["notebooks", "figures", "captions", "tables", "claims"]:
        shutil.rmtree(run.directory / name, ignore_errors=True)
    run.prepare_path("README.md").unlink(missing_ok=True)
    paths = sorted(run.root.glob("notebooks/[0-9][0-9]_*.ipynb"))
    paths.sort(key=lambda path: not path.name.startswith(PARALLEL_NOTEBOOKS))
    searches = [path for path in paths if path.name.startswith(SEARCH_NOTEBOOKS)]
    jobs = [searches, *([path] for path in paths if path not in searches)]
    environment = run.user_dataset.to_environment() if run.user_dataset else {"GREENCAST_FILE": ""}
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        list(pool.imap_unordered(partial(_execute_notebooks, replace(run, user_dataset=None), environment), jobs))
    if run.simulated:
        print(SIMULATED_NOTICE)
    return write_page(run)


def _execute_notebooks(run: Run, environment: dict[str, str], paths: list[Path]) -> None:
    os.environ.update(environment, GREENCAST_PROGRESS="terminal")
    # At a kernel's shutdown, loky's resource tracker releases its workers' semaphores with a warning.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    logging.getLogger("papermill").setLevel(logging.ERROR)
    for path in paths:
        if not path.name.startswith(SEARCH_NOTEBOOKS) and hasattr(os, "nice"):
            os.nice(max(10 - os.nice(0), 0))
        print(f"{path.name} started", flush=True)
        start = time.perf_counter()
        try:
            notebook = papermill.execute_notebook(
                path,
                output_path := run.prepare_path("notebooks", path.name),
                {"profile": run.profile_name, "data": "simulated" if run.simulated else "real"},
                kernel_name="python3",
                cwd=path.parent,
                progress_bar=False,
                request_save_on_cell_execute=False,
                kernel_manager_class=PollingKernelManager,
                store_widget_state=False,
                start_timeout=600,
                iopub_timeout=600,  # The default of 4 s can expire on a loaded machine.
                shutdown_kernel="immediate",  # A graceful shutdown may log errors about pending tasks.
                extra_arguments=[f"--IPKernelApp.{option}" for option in KERNEL_OPTIONS],
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == "InputError":
                raise InputError(f"{path.name}: {error.evalue}") from None
            traceback = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback))
            raise NotebookError(
                f"{traceback}\n\n{path.name} failed in cell In [{error.exec_count}] with {error.ename}: "
                f"{error.evalue}\n\n{error.source}\n\nThe partly executed notebook: {output_path}"
            ) from None
        except LostReplyError as error:
            raise NotebookError(f"{path.name}: {error} The same command resumes from the trial logs.") from None
        remove_stateless_widgets(notebook)
        nbformat.write(notebook, output_path)
        print(f"{path.name} done in {time.perf_counter() - start:.0f} s", flush=True)
