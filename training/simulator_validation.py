"""Compare simulated houses with the training sites: `python -m training.simulator_validation`."""

import numpy as np
import pandas as pd

from greencast.datasets import corpus
from greencast.models.pretrained.hourly import HIGH, LOW, MEAN, SENSORS, TARGETS, HourlyData
from training.config import TrainingConfig
from training.simulated import simulate_house

MONTH_DAYS = 28
HOUSE_COUNT = 1500


def compute_statistics(values: np.ndarray) -> dict[str, float]:
    """Return summary statistics of (hours, SENSORS, statistics) `values`, omitting targets with under 10 days."""
    hourly = pd.DataFrame(values[..., MEAN], columns=SENSORS)
    changes = hourly.diff(24)
    statistics: dict[str, float] = {}
    for index, target in enumerate(TARGETS):
        series = hourly[target]
        if series.count() < 24 * 10:
            continue
        seasonal_mean = series.groupby(series.index % 24).transform("mean")
        anomaly = series - seasonal_mean
        daily_change = changes[target].abs().mean()
        hourly_range = pd.Series(values[:, index, HIGH] - values[:, index, LOW]).mean()
        statistics |= {
            f"{target}: mean": series.mean(),
            f"{target}: mean diurnal cycle's range": seasonal_mean.max() - seasonal_mean.min(),
            f"{target}: mean absolute 24 h change": daily_change,
            f"{target}: ratio of 168 h to 24 h change": series.diff(168).abs().mean() / daily_change,
            f"{target}: anomaly autocorrelation at 1 h": anomaly.autocorr(1),
            f"{target}: anomaly autocorrelation at 6 h": anomaly.autocorr(6),
            f"{target}: range within the hour": hourly_range or np.nan,
        }
    statistics["inside minus outside temperature"] = (hourly["temperature"] - hourly["outside_temperature"]).mean()
    for name in ["outside_temperature", "radiation", "humidity"]:
        statistics[f"correlation of 24 h changes: temperature, {name}"] = changes["temperature"].corr(changes[name])
    return statistics


def compute_real_statistics() -> pd.DataFrame:
    rows = []
    for site, paths in corpus.list_sites("training").items():
        for values in (HourlyData.from_table(corpus.load_compartment(path)).values for path in paths):
            months = np.array_split(values, max(len(values) // (24 * MONTH_DAYS), 1))
            rows += [{"site": site, **compute_statistics(month)} for month in months]
    return pd.DataFrame(rows).set_index("site")


def compute_simulated_statistics(house_count: int = HOUSE_COUNT) -> pd.DataFrame:
    houses = (simulate_house(seed, MONTH_DAYS, TrainingConfig().recorded_share) for seed in range(house_count))
    return pd.DataFrame([{"kind": kind, **compute_statistics(log.values)} for kind, log in houses]).set_index("kind")


def compare_statistics(real: pd.DataFrame, simulated: pd.DataFrame) -> pd.DataFrame:
    """Return a row per statistic. Each site of `real` counts once, by the median over its months."""
    sites = real.groupby("site").median()[simulated.columns]
    low, median, high = simulated.quantile([0.02, 0.5, 0.98]).to_numpy()
    table = pd.DataFrame({"real: min": sites.min(), "real: median": sites.median(), "real: max": sites.max()})
    table[["simulated: 2%", "simulated: median", "simulated: 98%"]] = np.c_[low, median, high]
    table["sites within"] = (sites.ge(low) & sites.le(high)).sum().astype(str) + " of " + sites.count().astype(str)
    return table.rename_axis("statistic")


if __name__ == "__main__":
    with np.errstate(invalid="ignore", divide="ignore"):
        comparison = compare_statistics(compute_real_statistics(), compute_simulated_statistics())
    print(comparison.to_markdown(floatfmt=".2f"))
