import os
from pathlib import Path

import pytest
from distributed import Client, LocalCluster


@pytest.fixture
def toy(monkeypatch):
    """The module toy_objective.py, importable here and in any process that a test starts."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    import toy_objective

    return toy_objective


@pytest.fixture
def client(toy, request):
    """A client of a loopback cluster of two single-threaded processes. An indirect parameter overrides the options."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options |= getattr(request, "param", {})
    with LocalCluster(**options, scheduler_port=0, memory_limit=0) as cluster, Client(cluster) as client:
        yield client
