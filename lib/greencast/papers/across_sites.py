"""Both papers' studies over many greenhouses: the rows that `make bench-papers` stores, and what they show."""

from typing import Any

import numpy as np
import pandas as pd

from greencast.caching import compute_cache_key
from greencast.evaluation.metrics import compute_scores
from greencast.evaluation.uncertainty import estimate_improvement, format_improvement
from greencast.evaluation.verdicts import Claim, classify_interval, combine_verdicts
from greencast.papers.fold_scores import aggregate_fold_scores
from greencast.papers.ipso_lstm import lstm_published
from greencast.papers.ipso_lstm.lstm_study import DEFAULT_LIGHTGBM, DEFAULT_LSTM, PAPER_RIDGE
from greencast.papers.lightgbm import lightgbm_published
from greencast.papers.lightgbm.lightgbm_claims import BASELINES
from greencast.papers.profiles import PROFILES

type Rows = list[dict[str, Any]]

PUBLISHED_R2 = 0.9965  # What rounds to the paper's 0.997.
WITHOUT_FEATURES = "LightGBM without features"


def compute_benchmark_key(paper: str) -> str:
    """The IPSO-LSTM paper's rows include the default LightGBM, so they depend on both components."""
    tabular_key = compute_cache_key("tabular", PROFILES["default"])
    return compute_cache_key("lstm", tabular_key) if paper == lstm_published.PAPER else tabular_key


def summarise_forecasts(forecasts: pd.DataFrame) -> Rows:
    """Return, per site, target and model: the geometric mean of the folds' RMSE, each fold's R², and any coverage."""
    keys = ["house", "target", "model"]
    scores, rmse = compute_scores(forecasts, [*keys, "fold"]), aggregate_fold_scores(forecasts, keys)["RMSE"]
    return [
        {"site": site, "target": target, "model": model, "r2": folds["R2"].tolist()}
        | {"rmse": float(rmse[site, target, model])}
        | folds.filter(["coverage"]).mean().dropna().to_dict()
        for (site, target, model), folds in scores.groupby(keys, sort=False)
    ]


def tabulate_default_ratios(rows: Rows) -> pd.DataFrame:
    """Return, per site, the default models' RMSE over the literal IPSO-LSTM's and the ridge's, and their coverage.

    A site's ratio is the geometric mean over its targets. The last row is that over the sites.
    """
    table = pd.DataFrame(rows).set_index(["site", "target", "model"]).filter(["rmse", "coverage"])
    log_rmse, coverage = np.log(table["rmse"]).unstack(sort=False), table["coverage"].unstack(sort=False)
    columns = {}
    for model in [DEFAULT_LSTM, DEFAULT_LIGHTGBM]:
        columns[f"{model} over literal"] = log_rmse[model] - log_rmse["IPSO-LSTM"]
        columns[f"{model} over ridge"] = log_rmse[model] - log_rmse[PAPER_RIDGE]
        columns[f"{model} coverage"] = coverage[model]
    by_site = pd.DataFrame(columns).groupby("site", sort=False).mean()
    by_site.loc["all sites"] = by_site.mean()
    return by_site.assign(**np.exp(by_site.filter(like=" over ")))


def tabulate_site_r2(rows: Rows) -> pd.DataFrame:
    """Return R² in the median fold and in IPSO-LSTM's best, with that of persistence in the same folds."""
    r2 = pd.DataFrame(rows).set_index(["target", "site", "kind", "model"])["r2"].unstack(sort=False)
    summaries = {
        key: (tuned.median(), naive.median(), tuned.max(), naive[tuned.idxmax()])
        for key, (tuned, naive) in r2[["IPSO-LSTM", "persistence"]].dropna().map(pd.Series).iterrows()
    }
    columns = ["IPSO-LSTM, median", "persistence, median", "IPSO-LSTM, best fold", "persistence there"]
    index = pd.MultiIndex.from_tuples(summaries, names=["target", "site", "kind of house"])
    return pd.DataFrame(summaries.values(), index, columns).sort_values(["target", columns[0]], ascending=False)


def describe_best_r2(r2: pd.DataFrame) -> str:
    """Return a sentence on where the paper's R² is reached or, failing that, approached."""
    ranked = r2.sort_values("IPSO-LSTM, best fold", ascending=False)
    reached = ranked[ranked["IPSO-LSTM, best fold"] >= PUBLISHED_R2]
    series = "; ".join(
        f"{target} in {site} ({kind}), {row.iloc[2]:.4f}, where persistence has {row.iloc[3]:.3f}"
        for (target, site, kind), row in (reached if len(reached) else ranked[:1]).iterrows()
    )
    return (
        f"Of {len(r2)} series, {(r2.iloc[:, 0] >= PUBLISHED_R2).sum()} reach R² 0.997 in their median fold and "
        f"{len(reached)} in their best. {'They are' if len(reached) else 'The nearest is'}: {series}."
    )


def build_lstm_site_claims(rows: Rows) -> list[Claim]:
    if not rows:
        return []
    rmse = pd.DataFrame(rows).pivot_table("rmse", ["site", "target"], "model")
    measured = estimate_improvement(rmse["IPSO-LSTM"] / rmse["LSTM"], "site")
    improvements = (lstm_published.get_improvement("IPSO-LSTM", "LSTM", "", name) for name in lstm_published.TARGETS)
    expected = min(filter(None, improvements))
    text = f"IPSO-LSTM beats the untuned LSTM across {rmse.index.unique('site').size} other sites"
    figures = f"RMSE {format_improvement(expected)} or better", f"RMSE {format_improvement(measured)}"
    return [Claim(lstm_published.PAPER, text, *figures, classify_interval(measured, expected), True)]


def tabulate_site_mse(rows: Rows) -> pd.DataFrame:
    table = pd.DataFrame(rows).pivot_table("mse", ["site", "kind"], ["features", "model"], sort=False)
    return table["with"].assign(**{WITHOUT_FEATURES: table["without", "LightGBM"]})


def build_lightgbm_site_claims(rows: Rows) -> list[Claim]:
    if not rows:
        return []
    mse, scores = tabulate_site_mse(rows), lightgbm_published.ESTIMATE_SCORES["MSE"]
    published_mse = {name: scores[name, "with"] for name in BASELINES} | {
        WITHOUT_FEATURES: scores["LightGBM", "without"]
    }
    expected = {name: 1 - scores["LightGBM", "with"] / error for name, error in published_mse.items()}
    measured = {name: estimate_improvement(mse["LightGBM"] / mse[name]) for name in expected}
    claims = []
    for text, names in {
        "The features lower the MSE of LightGBM": [WITHOUT_FEATURES],
        "LightGBM is best": BASELINES,
    }.items():
        nearest = min(names, key=lambda name: measured[name].estimate)
        suffix = f" against {nearest}" * (len(names) > 1)
        figures = (
            f"MSE {format_improvement(expected[nearest])}{suffix}",
            f"MSE {format_improvement(measured[nearest])}{suffix}",
        )
        verdict = combine_verdicts(classify_interval(measured[name], expected[name]) for name in names)
        claims.append(Claim(lightgbm_published.PAPER, f"{text} across {len(mse)} other sites", *figures, verdict, True))
    return claims
