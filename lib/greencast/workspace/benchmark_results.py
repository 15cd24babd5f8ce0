"""Stored benchmarks, as the notebooks read them. One whose cache key is not the current one gives no verdict."""

from typing import NamedTuple

from greencast.evaluation.verdicts import Claim, Verdict
from greencast.papers import across_sites
from greencast.workspace.run import Run, display_markdown


class StoredBenchmark(NamedTuple):
    rows: across_sites.Rows
    is_stale: bool = False

    def mark_claims(self, claims: list[Claim]) -> list[Claim]:
        return [claim._replace(verdict=Verdict.STALE) for claim in claims] if self.is_stale else claims


def load_benchmark(run: Run, name: str, cache_key: str, section: str | None = None) -> StoredBenchmark:
    """Read `section` of the benchmark `name`, and display a notice if it is missing or stale."""
    results = run.load_benchmark(name)
    if not (results := results and (results.get(section) if section else results)):
        display_markdown(f"`make bench-{name}` has not been run on these data.")
        return StoredBenchmark([])
    if is_stale := results["fingerprint"] != cache_key:
        reason = "its data, configuration, arithmetic or result version differs from this run's"
        display_markdown(f"**This benchmark is stale:** {reason}. Run `make bench-{name}`.")
    return StoredBenchmark(results["rows"], is_stale)


def load_site_benchmark(run: Run, paper: str) -> StoredBenchmark:
    if run.user_dataset:
        display_markdown("The benchmark of public greenhouses is left out of a run on your own file.")
        return StoredBenchmark([])
    return load_benchmark(run, "papers", across_sites.compute_benchmark_key(paper), paper)
