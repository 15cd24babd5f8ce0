from types import SimpleNamespace

import numpy as np
import pytest

from greencast.models import chronos_model


@pytest.fixture
def chronos_calls(monkeypatch):
    """Replace Chronos by the seasonal naive forecast of its context, and return the series that it is given."""
    calls = []
    parameters = [SimpleNamespace(numel=lambda: 10, nbytes=40)]
    pipeline = SimpleNamespace(quantiles=[0.01, 0.5, 0.99], inner_model=SimpleNamespace(parameters=lambda: parameters))

    def run_pipeline(pipeline, series, horizon, levels, seed):
        calls.extend(series)
        contexts = np.array([entry["target"] for entry in series])
        medians = contexts[:, -24:][:, :horizon]
        return np.where(np.isnan(medians), contexts[:, -1:], medians)[..., None] + np.array(levels) - 0.5

    monkeypatch.setattr(chronos_model, "load_chronos_pipeline", lambda model_id: pipeline)
    monkeypatch.setattr(chronos_model, "run_pipeline", run_pipeline)
    monkeypatch.setattr(chronos_model.ChronosModel, "required_extra", None)
    return calls
