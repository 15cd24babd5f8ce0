import io
import sys
import time

import pytest

from greencast import progress
from greencast.progress import create_progress_bar


class TerminalStream(io.StringIO):
    def isatty(self):
        return True


class NotebookStream(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture(autouse=True)
def unset_progress_variable(monkeypatch):
    monkeypatch.delenv("GREENCAST_PROGRESS", raising=False)


def run_progress_bar(label="fit"):
    with create_progress_bar(3, label) as bar:
        for _ in range(3):
            bar.update()


@pytest.mark.parametrize(("interval_seconds", "counts"), [(3600, [0, 3]), (0, [0, 1, 2, 3])])
def test_log_gets_plain_lines_at_intervals(capsys, monkeypatch, interval_seconds, counts):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", interval_seconds)
    run_progress_bar()
    assert capsys.readouterr().err == "".join(f"fit: {count}/3\n" for count in counts)


def test_log_gets_new_label_before_next_update(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    with create_progress_bar(3, "fit") as bar:
        bar.update(2)
        bar.set_description("fit (resumed)")
        deadline = time.monotonic() + 60
        while "resumed" not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert stream.getvalue().endswith("fit (resumed): 2/3\n")


@pytest.mark.parametrize("stream_type", [TerminalStream, NotebookStream])
def test_terminal_and_notebook_get_bar_unless_label_is_none(monkeypatch, stream_type):
    monkeypatch.setattr(sys, "stderr", stream := stream_type())
    run_progress_bar(None)
    assert stream.getvalue() == ""
    run_progress_bar()
    assert stream.getvalue().startswith("\rfit:   0%|")


@pytest.mark.parametrize(("stream_type", "expected"), [(TerminalStream, "\rfit:   0%|"), (io.StringIO, "fit: 0/3\n")])
def test_progress_variable_bypasses_notebook(monkeypatch, stream_type, expected):
    monkeypatch.setenv("GREENCAST_PROGRESS", "terminal")
    monkeypatch.setattr(sys, "stderr", NotebookStream())
    monkeypatch.setattr(sys, "__stderr__", stream_type())
    run_progress_bar()
    assert sys.stderr.getvalue() == ""
    assert sys.__stderr__.getvalue().startswith(expected)
