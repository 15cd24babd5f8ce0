"""Reliability of the risk probabilities: predicted probability against observed frequency."""

import numpy as np
import pandas as pd

from greencast.models.pretrained.distribution import Distribution
from greencast.models.pretrained.hourly import LOW, TARGETS, HourlyData
from greencast.models.pretrained.risks import RISKS, Thresholds

BIN_EDGES = np.linspace(0, 1, 6)


def compute_decile_thresholds(table: pd.DataFrame) -> Thresholds:
    """Return the thresholds that 10% of the hours crossed in the last four weeks. Real alarms are too rare to score."""
    hourly = HourlyData.from_table(table.loc[table.index[-1] - pd.Timedelta(days=28) :])
    levels = {risk: 0.1 if risk.extreme == LOW else 0.9 for risk in RISKS.values()}
    deciles = (pd.Series(hourly.get_series(*risk)).quantile(level) for risk, level in levels.items())
    # The offset avoids ties with readings, which loggers round.
    return Thresholds(*(round(float(value), 1) + 0.025 for value in deciles))  # type: ignore[arg-type]


def build_outcome_table(forecast: Distribution, thresholds: Thresholds) -> pd.DataFrame:
    """Return each observed hour's `risk`, its probability (`chance`), and whether the crossing `happened`."""
    tables = []
    for risk, (target, extreme) in RISKS.items():
        probability = forecast.compute_risk_probability(risk, thresholds)
        excess = forecast.observed[:, :, TARGETS.index(target), extreme] - getattr(thresholds, risk)
        mask = ~np.isnan(probability + excess)
        is_crossed = excess < -1e-5 if extreme == LOW else excess > 1e-5
        tables.append(pd.DataFrame({"risk": risk, "chance": probability[mask], "happened": is_crossed[mask]}))
    return pd.concat(tables)


def aggregate_outcomes(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Return the mean probability, observed frequency and count of hours, by risk and probability bin of 0.2."""
    upper = BIN_EDGES[np.searchsorted(BIN_EDGES, outcomes["chance"]).clip(1)].round(1)
    groups = outcomes.assign(**{"chance up to": upper}).groupby(["risk", "chance up to"])[["chance", "happened"]]
    return groups.mean().assign(hours=groups.size())
