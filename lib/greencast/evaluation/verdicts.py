"""Published claims, and the rule that maps a confidence interval to a verdict."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from greencast.evaluation.uncertainty import Interval

MIN_MATERIAL_IMPROVEMENT = 0.1
NOT_PUBLISHED = "none for this target"
CLAIM_COLUMNS = ["paper", "claim", "published", "ours", "verdict"]


class Verdict(StrEnum):
    """The first six classify an interval, and are ordered from weakest to strongest."""

    REVERSED = "reversed"
    NO_GAIN = "no material gain"
    SMALLER = "smaller than published"
    INCONCLUSIVE = "inconclusive"
    HOLDS_BELOW = "holds, below the published gain"
    HOLDS = "holds"
    FAILS = "does not hold"  # For a claim that has no interval.
    NOT_TESTABLE = "not testable"
    NOT_RUN = "not run"
    STALE = "no verdict: stale benchmark"
    SIMULATED = "no verdict on simulated data"


class Claim(NamedTuple):
    """One row of the claims table. `measured` names the quantity as well as its value."""

    paper: str
    claim: str
    published: str
    measured: str
    verdict: Verdict
    is_proxy_dataset: bool = False  # Data other than the paper's cannot refute it.

    def to_row(self, is_quick_profile: bool = False) -> dict[str, str]:
        is_negative = self.verdict in (Verdict.REVERSED, Verdict.NO_GAIN, Verdict.SMALLER, Verdict.FAILS)
        verdict = self.verdict + " (does not carry over)" * (self.is_proxy_dataset and is_negative)
        has_evidence = self.verdict not in (Verdict.NOT_TESTABLE, Verdict.NOT_RUN, Verdict.STALE, Verdict.SIMULATED)
        verdict += ", but unreliable in the quick profile" * (is_quick_profile and has_evidence)
        return dict(zip(CLAIM_COLUMNS, [*self[:4], verdict], strict=True))


def classify_interval(interval: Interval, published: float | None = None, margin: float | None = None) -> Verdict:
    """Classify "this improvement is positive". With `margin`, an interval within ±`margin` is not material."""
    is_below_published = published is not None and interval.high < published
    if interval.low > 0:
        return Verdict.HOLDS_BELOW if is_below_published else Verdict.HOLDS
    if interval.high < 0:
        return Verdict.REVERSED
    if interval.high < MIN_MATERIAL_IMPROVEMENT if margin is None else max(interval.high, -interval.low) < margin:
        return Verdict.NO_GAIN
    return Verdict.SMALLER if is_below_published else Verdict.INCONCLUSIVE


def combine_verdicts(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the weakest of `verdicts`, which is the verdict on their conjunction."""
    return min(verdicts, key=list(Verdict).index)
