"""The IPSO-LSTM paper's claims about its networks, and the evidence for each.

Its greenhouse is not public, so a published score cannot be tested. A comparison between models can.
"""

from itertools import pairwise

import pandas as pd

from greencast.evaluation.metrics import compute_scores
from greencast.evaluation.uncertainty import Interval, compute_improvement, estimate_improvement, format_improvement
from greencast.evaluation.verdicts import (
    MIN_MATERIAL_IMPROVEMENT,
    NOT_PUBLISHED,
    Claim,
    Verdict,
    classify_interval,
    combine_verdicts,
)
from greencast.papers.fold_scores import aggregate_fold_scores
from greencast.papers.ipso_lstm import lstm_published as published
from greencast.papers.ipso_lstm.closing_claims_study import LONG_LSTM, LSTM, MIN_LONG_DAYS, TRANSFORMER
from greencast.papers.ipso_lstm.lstm_study import CLEANED, TABLE_3
from greencast.papers.ipso_lstm.optimiser_study import CONSTANT, UNTUNED, compare_optimisers


def tabulate_improvements(forecasts: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """Return, for each (model, baseline), the change in RMSE on each series that both ran on, and on all."""
    rows = {}
    for pair in pairs:
        groups = forecasts.groupby(["house", "target"], sort=False)
        series = {" ".join(key): table for key, table in groups if set(pair) <= set(table["model"])}
        series |= {"all": pd.concat(series.values())} if len(series) > 1 else {}
        improvements = {name: compute_improvement(table, *pair) for name, table in series.items()}
        rows[" against ".join(pair)] = {name: format_improvement(value) for name, value in improvements.items()}
    return pd.DataFrame(rows).T.fillna("").rename_axis("change in RMSE")


def build_tuning_claims(forecasts: pd.DataFrame) -> list[Claim]:
    def build_comparison_claim(text: str, table: pd.DataFrame, model: str, baseline: str = "LSTM") -> Claim:
        series = table[["house", "target"]].drop_duplicates().itertuples(index=False)
        published_model = "PSO-LSTM" if model == "PSO-LSTM" else "IPSO-LSTM"
        expected = [published.get_improvement(published_model, "LSTM", *key) for key in series]
        return _build_rmse_claim(text, compute_improvement(table, model, baseline), expected)

    claims = [
        build_comparison_claim(f"{model} beats the untuned LSTM on {house} {target}", table, model)
        for (house, target), table in forecasts.groupby(["house", "target"], sort=False)
        for model in ["IPSO-LSTM", "PSO-LSTM"]
    ]
    if len(table := forecasts[forecasts["target"].isin(forecasts.loc[forecasts["model"] == TABLE_3, "target"])]):
        claims.append(
            build_comparison_claim("Table 3's IPSO-LSTM hyperparameters beat the untuned LSTM", table, TABLE_3)
        )
    text = "With the paper's cleaning, IPSO-LSTM beats the untuned LSTM"
    return [*claims, build_comparison_claim(text, forecasts, f"IPSO-LSTM{CLEANED}", f"LSTM{CLEANED}")]


def build_score_claims(forecasts: pd.DataFrame) -> list[Claim]:
    claims = []
    for (house, target), r2 in compute_scores(forecasts.query("model == 'IPSO-LSTM'"), ["house", "target"]).R2.items():
        if target in published.TARGETS:
            expected = " or ".join(map(str, published.get_scores(house, target).xs("IPSO-LSTM", level="model")["R2"]))
            measured = f"R² {r2:.4f} on the last fold, in another greenhouse"
            claims.append(_build_claim(f"IPSO-LSTM's accuracy on {house} {target}", f"R² {expected}", measured))
    reason = "their values stand only in a figure"
    return [*claims, _build_claim("IPSO-LSTM beats two earlier studies", "Figure 13", reason)]


def build_optimiser_claims(errors: pd.DataFrame | None) -> list[Claim]:
    """`errors` is from `optimiser_study.tabulate_test_errors`, or None if the benchmark has not been run."""
    if errors is None:
        advice = "needs searches without successive halving: make bench-optimisers"
        return [
            _build_claim(f"IPSO-LSTM beats {name}-LSTM", "Table 1", advice, Verdict.NOT_RUN) for name in ["PSO", "SSA"]
        ]

    def compare_searches(text: str, table: pd.DataFrame, optimiser: str, baseline: str) -> Claim:
        searches = table[[optimiser, baseline]].dropna().index.droplevel("fold").unique()
        series = searches.droplevel("seed").unique()
        published_baseline = "LSTM" if baseline == UNTUNED else f"{baseline}-LSTM"
        expected = [published.get_improvement("IPSO-LSTM", published_baseline, *key) for key in series]
        suffix = f", over {len(searches)} pairs of runs on {len(series)} series"
        return _build_rmse_claim(text, compare_optimisers(table, optimiser, baseline), expected, suffix)

    return [
        compare_searches("Without successive halving, IPSO-LSTM beats the untuned LSTM", errors, "IPSO", UNTUNED),
        *(
            compare_searches(f"IPSO-LSTM beats {baseline}-LSTM on {target}", table, "IPSO", baseline)
            for baseline in ["PSO", "SSA"]
            for target, table in errors.groupby("target", sort=False)
        ),
        compare_searches("IPSO-LSTM with constant r1 and r2 beats PSO-LSTM", errors, CONSTANT, "PSO"),
    ]


def compute_change_with_size(forecasts: pd.DataFrame) -> pd.Series:
    """Return the change in percent of each metric's geometric mean, from the smallest training size to the largest."""
    scores = aggregate_fold_scores(forecasts, ["days"]).sort_index()[published.CHANGE_WITH_SIZE.index]
    return 100 * (scores.iloc[-1] / scores.iloc[0] - 1)


def describe_size_effect(forecasts: pd.DataFrame) -> str:
    """Return a sentence on whether one model's RMSE falls at every training size in `forecasts`, which has several."""
    sizes = sorted(forecasts["days"].unique())
    steps = [compute_improvement(forecasts, larger, smaller, by="days") for smaller, larger in pairwise(sizes)]
    fall_count = sum(step.low > 0 for step in steps)
    rise_count = sum(step.high < 0 for step in steps)
    answer = "yes" if fall_count == len(steps) else "no" if rise_count else "not measurably at every step"
    overall = format_improvement(compute_improvement(forecasts, sizes[-1], sizes[0], by="days"))
    return (
        f"**{answer}.** Of {len(steps)} step(s), the RMSE clearly falls at {fall_count} and clearly rises at "
        f"{rise_count}. From {sizes[0]} to {sizes[-1]} days it changes by **{overall}**."
    )


def build_size_claims(target: str, forecasts: pd.DataFrame | None) -> list[Claim]:
    """`forecasts` are one series' at the training sizes that it could fill, or None if there are none."""
    expected = -published.CHANGE_WITH_SIZE["RMSE"] / 100
    is_published = target == published.SIZE_TARGET
    source = "Figure 12" if is_published else NOT_PUBLISHED
    if forecasts is None or len(sizes := sorted(forecasts["days"].unique())) < 2:
        return [_build_claim(f"More days of {target} beat fewer", source, "the series is too short for two sizes")]
    scores = aggregate_fold_scores(forecasts, ["days"]).sort_index()
    overall = compute_improvement(forecasts, sizes[-1], sizes[0], by="days")
    steps = {pair: compute_improvement(forecasts, pair[1], pair[0], by="days") for pair in pairwise(sizes)}
    verdict = combine_verdicts(map(classify_interval, steps.values()))
    weakest = min((pair for pair in steps if classify_interval(steps[pair]) == verdict), key=steps.__getitem__)
    has_published_sizes = is_published and [sizes[0], sizes[-1]] == list(published.R2_BY_SIZE.index)
    curve = " → ".join(f"{rmse:.3g}" for rmse in scores["RMSE"])
    claims = [
        _build_claim(
            f"{sizes[-1]} days of {target} beat {sizes[0]}",
            f"RMSE {format_improvement(expected)}" if has_published_sizes else source,
            f"RMSE {format_improvement(overall)}",
            classify_interval(overall, expected if has_published_sizes else None),
        ),
        _build_claim(
            f"The RMSE of {target} falls at each step through {', '.join(map(str, sizes))} days",
            source,
            f"{curve}; from {weakest[0]} to {weakest[1]} days, {format_improvement(steps[weakest])}",
            verdict,
        ),
    ]
    if is_published:
        measured = f"R² {scores['R2'].iloc[0]:.4f} to {scores['R2'].iloc[-1]:.4f}"
        measured += f"; lowest at {scores['MAPE'].idxmin()} days"
        text = f"R² and the lowest MAPE of {target}, by size"
        claims.append(_build_claim(text, "R² 0.9684 to 0.9969; lowest at 75 days", measured))
    return claims


def build_long_history_claims(folds: pd.DataFrame, subject: str) -> list[Claim]:
    """`folds` is from `closing_claims_study.summarise_folds`, with a `site` column if there are several."""
    texts = [
        f"Beyond 90 days the gain is marginal, on {subject}",
        f"Beyond 90 days training takes longer, on {subject}",
    ]
    if LONG_LSTM not in folds["model"].array:
        return [_build_claim(texts[0], "no experiment", f"the series has under {MIN_LONG_DAYS} days before its folds")]
    days = folds.loc[folds["model"] == LONG_LSTM, "days"]
    suffix = f" with {' to '.join(dict.fromkeys(map(str, [days.min(), days.max()])))} days than with 90"
    gain = _estimate_fold_improvement(folds, "RMSE", LONG_LSTM, LSTM)
    slowdown = _estimate_fold_improvement(folds, "fit_seconds", LONG_LSTM, LSTM)
    # "Marginal" is below the least material gain, so the claim is that the shortfall from it is positive.
    shortfall = gain.apply_monotonic(lambda value: MIN_MATERIAL_IMPROVEMENT - value)
    extra_time = slowdown.apply_monotonic(lambda value: -value)
    return [
        _build_claim(
            text, "no experiment", f"{name} {format_improvement(value)}{suffix}", classify_interval(excess, margin=0)
        )
        for text, name, value, excess in [
            (texts[0], "RMSE", gain, shortfall),
            (texts[1], "fit time", slowdown, extra_time),
        ]
    ]


def build_efficiency_claims(folds: pd.DataFrame, subject: str) -> list[Claim]:
    """`folds` is as in `build_long_history_claims`.

    The cheaper network is the more efficient one only if the other is not materially more accurate.
    """
    costs = folds.groupby("model")[["parameter_count", "multiplication_count"]].mean()
    lstm_gain = _estimate_fold_improvement(folds, "RMSE", LSTM, TRANSFORMER)
    transformer_gain = _estimate_fold_improvement(folds, "RMSE", TRANSFORMER, LSTM)
    claims = []
    for name, quantity in [("parameter_count", "parameters"), ("multiplication_count", "multiply-adds per forecast")]:
        lstm_cost, transformer_cost = costs.loc[[LSTM, TRANSFORMER], name]
        is_cheaper = lstm_cost < transformer_cost
        is_decided = (transformer_gain if is_cheaper else lstm_gain).high < MIN_MATERIAL_IMPROVEMENT
        verdict = (Verdict.HOLDS if is_cheaper else Verdict.REVERSED) if is_decided else Verdict.INCONCLUSIVE
        text = f"IPSO-LSTM needs fewer {quantity} than a Transformer of its accuracy, on {subject}"
        measured = f"{lstm_cost:,.0f} against {transformer_cost:,.0f}, with RMSE {format_improvement(lstm_gain)}"
        claims.append(_build_claim(text, "no experiment", measured, verdict))
    return claims


def _estimate_fold_improvement(folds: pd.DataFrame, name: str, model: str, baseline: str) -> Interval:
    """The independent unit is the site if there are several, else the fold."""
    has_sites = "site" in folds and folds.loc[folds["model"] == model, "site"].nunique() > 1
    values = folds.pivot(index=list(folds.filter(["site", "fold"])), columns="model", values=name).clip(lower=1e-12)
    return estimate_improvement((values[model] / values[baseline]).dropna(), "site" if has_sites else "fold")


def _build_claim(text: str, expected: str, measured: str, verdict: Verdict = Verdict.NOT_TESTABLE) -> Claim:
    return Claim(published.PAPER, text, expected, measured, verdict, is_proxy_dataset=True)


def _build_rmse_claim(text: str, measured: Interval, expected: list[float | None], suffix: str = "") -> Claim:
    """`expected` has each series' published improvement. If one has none, no published value applies to their mean."""
    evidence = f"RMSE {format_improvement(measured)}{suffix}"
    values = [value for value in expected if value is not None]
    if len(values) < len(expected):
        source = "none for some of these targets" if values else NOT_PUBLISHED
        return _build_claim(text, source, evidence, classify_interval(measured))
    span = " to ".join(dict.fromkeys(map(format_improvement, [min(values), max(values)])))
    return _build_claim(text, f"RMSE {span}", evidence, classify_interval(measured, min(values)))
