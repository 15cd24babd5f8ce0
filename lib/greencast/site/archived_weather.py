"""Archived weather forecasts as backtest covariates, so that the backtest has no look-ahead in the weather."""

import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.io import validation
from greencast.io.inspection import Inspection
from greencast.models.pretrained import forecast_tables
from greencast.models.pretrained.forecaster import WEATHER_LABEL
from greencast.preprocessing.cleaning import HOUR
from greencast.services import open_meteo

ARCHIVED_FORECAST_LABELS = {WEATHER_LABEL: "greencast with the weather as forecast"}


def fetch_archived_forecasts(
    location: open_meteo.Location, inspection: Inspection, test_days: int, horizon_hours: int
) -> pd.DataFrame:
    """Return hourly weather as forecast at least `horizon_hours` earlier, bias-corrected before the `test_days`."""
    forecast_tables.validate_horizon_hours(horizon_hours)
    table = inspection.table
    first_origin = forecast_tables.select_last_origins(table, test_days)[0]
    start = max(first_origin - 24 * open_meteo.PAST_DAYS * HOUR, table.index[0])
    weather = open_meteo.fetch_previous_runs(location, start, inspection.end, -(-horizon_hours // 24))
    weather = validation.convert_to_logger_timezone(inspection, weather)
    if weather.index.tz != table.index.tz:
        advice = t"Name the logger's clock with {Parameter('timezone')}."
        raise InputError(t"The location's time zone could not be learnt. {advice}")
    return open_meteo.correct_bias(weather, table[table.index < first_origin + HOUR])
