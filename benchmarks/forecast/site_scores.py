"""From forecast tables to the benchmark's scores. Ratios are geometric means over sites, with Student's interval."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.forecast.protocol import Compartment
from greencast.evaluation.metrics import add_error_columns, compute_scores
from greencast.evaluation.uncertainty import estimate_mean
from greencast.models.pretrained.distribution import MEDIAN, Distribution
from greencast.models.pretrained.forecast_tables import build_distribution_table
from greencast.models.pretrained.hourly import MEAN
from greencast.models.pretrained.network_inputs import QUANTILE_LEVELS

QUANTILE_COLUMNS = [f"quantile_{level}" for level in QUANTILE_LEVELS]


def build_quantile_table(forecast: Distribution, label: str) -> pd.DataFrame:
    """Return the forecast table, with the quantiles of the hourly mean in QUANTILE_COLUMNS."""
    quantiles = forecast.quantiles[:, :, :, MEAN].transpose(2, 0, 1, 3)
    table = build_distribution_table(forecast, label)
    table[QUANTILE_COLUMNS] = quantiles[~np.isnan(forecast.predicted.transpose(2, 0, 1))]
    return table


def build_array_table(compartment: Compartment, label: str, origins: np.ndarray, forecast: np.ndarray) -> pd.DataFrame:
    """As `build_quantile_table`, from (origins, horizons, TARGETS) point forecasts, or quantiles on a fourth axis."""
    if forecast.ndim == 4:
        return build_quantile_table(
            Distribution(compartment.hourly, origins, forecast[:, :, :, None], forecast[..., MEDIAN]), label
        )
    quantiles = np.full((*forecast.shape, 1, len(QUANTILE_LEVELS)), np.nan)
    return build_quantile_table(Distribution(compartment.hourly, origins, quantiles, forecast), label)


def compute_losses(compartment: Compartment, forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return the observed rows of `forecasts` with their errors and mean pinball loss (`quantile`)."""
    rows = add_error_columns(forecasts)
    residuals = rows[["observed"]].to_numpy() - rows[QUANTILE_COLUMNS].to_numpy()
    hourly = compartment.hourly
    return rows.drop(columns=QUANTILE_COLUMNS).assign(
        origin=hourly.times.get_indexer(rows["origin"]),
        time=(time_indices := hourly.times.get_indexer(rows["time"])),
        quantile=np.maximum(QUANTILE_LEVELS * residuals, (QUANTILE_LEVELS - 1) * residuals).mean(axis=1),
        is_dark=hourly.get_series("radiation")[time_indices] < 1,
        site=compartment.site,
        compartment=compartment.name,
    )


def compute_site_ratios(
    rows: pd.DataFrame, model: str, baseline: str, loss: str = "absolute", by: tuple[str, ...] = ()
) -> pd.Series:
    """Return each site's ratio of mean losses on the hours that both forecast, as a geometric mean over targets."""
    keys = ["site", "compartment", "target", "origin", "horizon"]
    pair = rows[rows["model"].isin([model, baseline])].pivot(index=keys, columns="model", values=loss).dropna()
    means = pair.groupby(["site", "target", *by]).mean()
    return np.exp(np.log(means[model] / means[baseline]).groupby(["site", *by]).mean())


def estimate_ratio(rows: pd.DataFrame, model: str, baseline: str, loss: str = "absolute") -> dict[str, Any]:
    sites = compute_site_ratios(rows, model, baseline, loss)
    interval = {name: float(np.exp(value)) for name, value in estimate_mean(np.log(sites))._asdict().items()}
    return interval | {"sites": sites.to_dict()}


def compute_coverage(rows: pd.DataFrame, model: str) -> dict[str, Any]:
    pooled, sites = (compute_scores(rows[rows["model"] == model], by)["coverage"] for by in ("model", "site"))
    return {"pooled": pooled[model], "sites": sites.sort_index().to_dict()}
