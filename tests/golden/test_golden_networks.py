"""The GRU, the TCN and the Transformer."""

import pytest

from greencast.evaluation.task import ForecastTask
from greencast.models.registry import create_model


@pytest.mark.parametrize("name", ["gru", "tcn", "transformer"])
def test_default_preprocessing(name, golden_table, assert_golden):
    model = create_model(name, epochs=3, interval=False).fit(golden_table[:"2024-04-05"], ForecastTask(horizon=3))
    forecasts = model.predict(golden_table, ["2024-04-06 07:00", "2024-04-08 15:00"])
    assert_golden("networks", name, forecasts["predicted"], 2e-3)
