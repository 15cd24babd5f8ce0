"""Progress reporting for terminals, notebooks and log files."""

import os
import sys
import threading
import time
from typing import Any, Self, TextIO

LOG_INTERVAL_SECONDS = 20


class ProgressLog:
    """The part of tqdm's interface in use, as occasional plain lines on `stream`; silent if `label` is None."""

    def __init__(self, total: int, label: str | None, stream: TextIO | None) -> None:
        self.total = total
        self.label = label
        self.stream = stream if label else None
        self.count = 0
        self._last_line = ""
        self._timer = threading.Timer(1, self._write_line)
        self._write_line()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._write_line()

    def update(self, count: int = 1) -> None:
        self.count += count
        if time.monotonic() - self._write_time >= LOG_INTERVAL_SECONDS:
            self._write_line()

    def set_description(self, label: str) -> None:
        """Write the new `label` after a second, so that a burst of changes gives one line."""
        self.label = label
        self._timer.cancel()
        self._timer = threading.Timer(1, self._write_line)
        self._timer.start()

    def _write_line(self) -> None:
        self._write_time = time.monotonic()
        line = f"{self.label}: {self.count}/{self.total}\n"
        if self.stream and line != self._last_line:
            self._last_line = line
            print(line, end="", file=self.stream, flush=True)


def create_progress_bar(total: int, label: str | None) -> Any:
    """Return a context manager with `update(count=1)`: a tqdm bar in a terminal or notebook, else a ProgressLog.

    With $GREENCAST_PROGRESS=terminal a notebook's progress goes to the stderr of its kernel, not into its cells.
    """
    stream = sys.__stderr__ if os.environ.get("GREENCAST_PROGRESS") == "terminal" else sys.stderr
    is_notebook = type(stream).__module__.startswith("ipykernel")
    if not (label and stream and (is_notebook or stream.isatty())):
        return ProgressLog(total, label, stream)
    if is_notebook:
        from tqdm.auto import tqdm as notebook_tqdm

        return notebook_tqdm(total=total, desc=label, leave=False)
    from tqdm import tqdm

    return tqdm(total=total, desc=label, leave=False, file=stream)
