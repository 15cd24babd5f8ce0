import numpy as np
import pandas as pd
import pytest

import greencast

REQUIRED_OPTIONS = {
    "thingspeak_feeds.csv": {"temperature": "field1", "humidity": "field2"},
    "lorawan_greenhouse_multisensor.csv": {"sensor": "ac1f09fffe046da7"},
    "arizona_greenhouse_M1.csv": {"temperature": "GH A Air Temp", "humidity": "GH A RH"},
}


def test_real_exports_match_expected_values_and_forecast(loggers):
    for row in pd.read_csv(loggers / "expected.tsv", sep="\t").itertuples():
        path = loggers / row.file
        options = REQUIRED_OPTIONS.get(row.file, {})
        if options:
            with pytest.raises(greencast.InputError, match=f"{next(iter(options))}="):
                greencast.read(path)
        table = greencast.read(path, **options)
        assert table["temperature"].mean() == pytest.approx(
            row.mean_temperature_C, abs=0.6 if "sensor" in options else 0.03
        )
        assert pd.Timedelta(0) <= table.index[0] - pd.Timestamp(row.first_timestamp) <= pd.Timedelta("10h"), row.file
        if len(table) <= 10:
            with pytest.raises(greencast.InputError, match="at least 48 hours"):
                greencast.Forecaster().fit(table)
        else:
            forecast = greencast.Forecaster().fit(table).predict(table)
            assert len(forecast) == 48 and np.isfinite(forecast[["predicted", "lower", "upper"]]).all(axis=None), (
                row.file
            )
