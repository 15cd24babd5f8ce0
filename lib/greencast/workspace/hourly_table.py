"""An outlook's hours as notebook 07 shows them."""

import pandas as pd

from greencast.outlook.report_data import ReportData


def build_hourly_table(outlook: ReportData) -> pd.DataFrame:
    """Return `outlook.hourly` without its bounds, in the units of the outlook's text, which each header names."""
    columns = {}
    for name, values in outlook.hourly.drop(columns=outlook.hourly.filter(regex="lower|upper")).items():
        if name.startswith("chance"):
            columns[f"{name} (%)"] = (100 * values).round()
        elif name == "vpd":
            columns[f"{name} (kPa)"] = values.round(2)
        elif name.startswith(("temperature", "dew_point", "humidity")):
            target = "humidity" if name.startswith("humidity") else "temperature"
            symbol = outlook.units.get_symbol(target)
            columns[f"{name} ({symbol})"] = outlook.units.convert_value(values, target).round(1)
        else:
            columns[name] = values.round(2)
    return pd.DataFrame(columns)
