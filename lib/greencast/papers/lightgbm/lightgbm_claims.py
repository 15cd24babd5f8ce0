"""The LightGBM paper's claims, and the evidence for each. Its scores can be tested only on its own data."""

import pandas as pd

from greencast.evaluation.metrics import compute_scores
from greencast.evaluation.uncertainty import (
    Interval,
    compute_fold_errors,
    compute_improvement,
    estimate_improvement,
    estimate_mean,
    format_improvement,
)
from greencast.evaluation.verdicts import NOT_PUBLISHED, Claim, Verdict, classify_interval, combine_verdicts
from greencast.papers.fold_scores import aggregate_fold_scores
from greencast.papers.lightgbm.lightgbm_published import ESTIMATE_SCORES, PAPER, TARGET
from greencast.papers.lightgbm.problems import Problem

BASELINES = ["BP", "SVM", "linear", "RBF", "MLP"]
PROPOSED = "LightGBM", "with"
type Variant = tuple[str, str]  # A model, and "without" or "with" the features.


def compare_variants(forecasts: pd.DataFrame, variant: Variant, baseline: Variant, metric: str = "MSE") -> Interval:
    """Return the relative improvement in `metric` of `variant` over `baseline`, over the test days."""
    labelled = forecasts.assign(model=forecasts["model"] + " " + forecasts["features"])
    return compute_improvement(labelled, " ".join(variant), " ".join(baseline), metric)


def tabulate_improvements(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return each model's geometric mean MSE over the days, its change with the features, and LightGBM's from it."""

    def format_pair(variant: Variant, baseline: Variant) -> str:
        return "" if variant == baseline else format_improvement(compare_variants(forecasts, variant, baseline))

    table = aggregate_fold_scores(forecasts, ["model", "features"])["MSE"].unstack(sort=False).add_prefix("MSE ")
    table["change with the features"] = [format_pair((model, "with"), (model, "without")) for model in table.index]
    table["change from it to LightGBM"] = [format_pair(PROPOSED, (model, "with")) for model in table.index]
    return table.rename_axis(columns=None)


def describe_rivals(forecasts: pd.DataFrame) -> str:
    """Return a sentence that names the models that LightGBM beats, ties with and loses to, all with the features."""
    outcomes: dict[str, list[str]] = {"beats": [], "is statistically tied with": [], "loses to": []}
    for model in forecasts["model"].unique():
        if model != "LightGBM":
            interval = compare_variants(forecasts, PROPOSED, (model, "with"))
            outcome = "beats" if interval.low > 0 else "loses to" if interval.high < 0 else "is statistically tied with"
            outcomes[outcome].append(model)
    clauses = [f"**{outcome} {', '.join(models)}**" for outcome, models in outcomes.items() if models]
    return f"With the features, LightGBM {'; it '.join(clauses)}."


def build_claims(
    problem: Problem, forecasts: pd.DataFrame, autocorrelation: pd.Series, seconds: pd.DataFrame
) -> list[Claim]:
    """Return every claim about one target. `seconds` is from `timing.repeat_full_fits`.

    The paper studies only TARGET, so another target gets its comparisons without its values.
    """
    is_published = problem.primary.target == TARGET
    claims = [
        _build_autocorrelation_claim(autocorrelation),
        *(_build_score_claim(problem, forecasts, metric) for metric in ["MSE", "MAE"] if is_published),
        *_build_model_claims(forecasts, is_published),
        _build_time_claim(seconds),
    ]
    if problem.is_paper_dataset:
        return claims
    claims = [claim if is_published else claim._replace(published=NOT_PUBLISHED) for claim in claims]
    return [c._replace(claim=f"{c.claim} ({problem.primary.target})", is_proxy_dataset=True) for c in claims]


def _build_autocorrelation_claim(autocorrelation: pd.Series) -> Claim:
    claim = PAPER, "Autocorrelation exceeds 0.6 below order 10", "Figure 2"
    if pd.isna(minimum := autocorrelation[autocorrelation.index < 5].min()):
        return Claim(*claim, "no two readings are within ten half hours", Verdict.NOT_TESTABLE)
    verdict = Verdict.HOLDS if minimum > 0.6 else Verdict.FAILS
    return Claim(*claim, f"lowest {minimum:.2f}, taking an order as half an hour", verdict)


def _build_score_claim(problem: Problem, forecasts: pd.DataFrame, metric: str) -> Claim:
    """The published score is an arithmetic mean, so this one is too; a geometric mean would be lower."""
    rows = forecasts[(forecasts[["stage", "model", "features"]] == [problem.primary.name, *PROPOSED]).all(axis=1)]
    published, measured = ESTIMATE_SCORES[metric][PROPOSED], compute_scores(rows)[metric].iloc[0]
    claim = PAPER, f"LightGBM with the features reaches its {metric}", str(published)
    if not problem.is_paper_dataset:
        return Claim(*claim, f"{measured:.3f}, in another greenhouse", Verdict.NOT_TESTABLE)
    daily_mean = estimate_mean(compute_fold_errors(rows, metric)["LightGBM"])
    improvement = daily_mean.apply_monotonic(lambda mean: 1 - max(mean, 0) / published)
    return Claim(*claim, f"{measured:.3f}: {format_improvement(improvement)}", classify_interval(improvement))


def _build_model_claims(forecasts: pd.DataFrame, is_published: bool) -> list[Claim]:
    def build_claim(claim: str, variant: Variant, baselines: list[Variant], metric: str = "MSE") -> Claim:
        """The figures are those against the baseline with the lowest measured error."""
        published = 1 - ESTIMATE_SCORES[metric][variant] / ESTIMATE_SCORES[metric]
        measured = {baseline: compare_variants(forecasts, variant, baseline, metric) for baseline in baselines}
        best = min(baselines, key=lambda baseline: measured[baseline].estimate)
        suffix = f" against {best[0]}" * (len(baselines) > 1)
        figures = [f"{metric} {format_improvement(values[best])}{suffix}" for values in (published, measured)]
        expected = published if is_published else {}
        verdict = combine_verdicts(classify_interval(measured[key], expected.get(key)) for key in baselines)
        return Claim(PAPER, claim, figures[0], figures[1], verdict)

    nonlinear = [name for name in ["LightGBM", *BASELINES] if name != "linear"]
    baselines, linear = [(name, "with") for name in BASELINES], ("linear", "without")
    return [
        *(build_claim(f"The features lower the MSE of {m}", (m, "with"), [(m, "without")]) for m in nonlinear),
        build_claim("Linear regression does better without the features", linear, [("linear", "with")]),
        *(build_claim(f"With the features, LightGBM beats {m}", PROPOSED, [(m, "with")]) for m in BASELINES),
        build_claim("Without the features, linear is best", linear, [(name, "without") for name in nonlinear]),
        build_claim("LightGBM's error interval is the narrowest", PROPOSED, baselines, "SD"),
    ]


def _build_time_claim(seconds: pd.DataFrame) -> Claim:
    savings = {
        name: estimate_improvement(seconds["LightGBM"] / seconds[name]) for name in BASELINES if name != "linear"
    }
    fastest = min(savings, key=lambda name: savings[name].estimate)
    measured = f"time {format_improvement(savings[fastest])} against {fastest}"
    verdict = combine_verdicts(map(classify_interval, savings.values()))
    return Claim(PAPER, "LightGBM trains faster than all but linear", "Figures 17, 18", measured, verdict)
