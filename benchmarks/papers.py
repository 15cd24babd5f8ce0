"""Both papers' studies on the corpus: each facility's longest series, if it has 30 days. Writes papers.json."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from greencast.caching import compute_cache_key
from greencast.datasets import corpus
from greencast.errors import InputError
from greencast.papers import across_sites
from greencast.papers.ipso_lstm.lstm_study import NAIVE_MODELS, LstmStudy, build_cases, get_tuned_models
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.lightgbm import lightgbm_study
from greencast.papers.profiles import PROFILES, Profile
from greencast.search.executors import map_concurrently
from greencast.workspace.benchmarks import write_results
from greencast.workspace.user_dataset import select_default_covariates

CACHE_DIRECTORY = Path("outputs/runs/bench-papers")
MIN_DAYS = 30
NOTEBOOK_FACILITY = "agc"  # Bleiswijk, which the notebooks study.
PAPERS = ["IPSO-LSTM", "LightGBM"]


def count_days(table: pd.DataFrame, target: str) -> int:
    with suppress(InputError):
        return Task.of(table.reindex(columns=["temperature", "humidity"]), target, None).days
    return 0


def select_sites() -> Iterator[tuple[Path, pd.DataFrame]]:
    facilities: dict[str, list[Path]] = {}
    for site, paths in sorted((corpus.list_sites("training") | corpus.list_sites("test")).items()):
        facilities.setdefault(re.sub(r"\d{4}.*", "", site), []).extend(paths)
    facilities.pop(NOTEBOOK_FACILITY, None)
    for paths in facilities.values():
        tables = {path: corpus.load_compartment(path) for path in paths}
        day_counts = {path: count_days(table, "temperature") for path, table in tables.items()}
        longest = max(paths, key=day_counts.__getitem__)
        if day_counts[longest] >= MIN_DAYS:
            yield longest, tables[longest]


def score_site(paper: str, site: str, table: pd.DataFrame, profile: Profile, cache: Path) -> across_sites.Rows:
    if paper == "LightGBM":
        return lightgbm_study.score_site(table, select_default_covariates(table, "temperature"), profile, cache)
    targets = [target for target in ["temperature", "humidity"] if count_days(table, target) >= MIN_DAYS]
    study, cases = LstmStudy(profile, cache), build_cases({site: table}, targets, profile.fold_count)
    tuned_models = get_tuned_models(study.run_searches(cases, ["IPSO"]))
    default_models = study.create_default_models(cases)
    shared_models = {**NAIVE_MODELS, "LSTM": study.create_lstm()}
    models = {case: shared_models | tuned_models[case] | default_models[case] for case in cases}
    return across_sites.summarise_forecasts(study.run_backtests(cases, models))


def run_benchmark(paper: str, profile: Profile, cache: Path) -> dict[str, object]:
    """Return one paper's section of papers.json. Each finished site is cached."""
    directory, cache_key = corpus.get_corpus_directory(), across_sites.compute_benchmark_key(paper)
    if directory is None:
        sys.exit("Set GREENCAST_CORPUS to the corpus's directory; docs/training.md describes it.")
    kinds = pd.read_csv(directory / "sources.tsv", sep="\t", index_col="file")["kind of house"]

    def load_rows(compartment: tuple[Path, pd.DataFrame]) -> across_sites.Rows:
        path, table = compartment
        site, kind = path.name.partition("__")[0], re.sub(r" \(.*", "", kinds[f"greenhouses/{path.name}"])
        cache_path = cache / f"{site}-{compute_cache_key('evaluation', cache_key, profile, table)}.json"
        if not cache_path.exists():
            write_results(cache_path, score_site(paper, site, table, profile, cache / "trials"))
            print(f"{site}: {paper} done", flush=True)
        return [{"site": site, "kind": kind, **row} for row in json.loads(cache_path.read_text())]

    rows = [row for site_rows in map_concurrently(load_rows, select_sites()) for row in site_rows]
    return {"fingerprint": cache_key, "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    output_directory = parser.parse_args().out
    results = {paper: run_benchmark(paper, PROFILES["default"], CACHE_DIRECTORY) for paper in PAPERS}
    write_results(output_directory / "papers.json", results)


if __name__ == "__main__":
    main()
