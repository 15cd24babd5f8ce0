"""The optimisers on the LSTM without successive halving, on the papers' data or on FILE. Writes optimisers.json."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from greencast.errors import InputError
from greencast.evaluation.uncertainty import compute_fold_errors
from greencast.papers.ipso_lstm.lstm_study import Case, Cases, LstmStudy, build_cases
from greencast.papers.ipso_lstm.optimiser_study import CONSTANT, HALVING, UNTUNED, compute_benchmark_key
from greencast.papers.profiles import Profile
from greencast.search import OPTIMISERS, Integer
from greencast.search.executors import map_concurrently
from greencast.search.swarm import PAPER_R1_R2
from greencast.workspace.benchmarks import write_results
from greencast.workspace.run import Run

SEED_COUNT = 3
MAX_UNITS = 65  # The paper's largest tuned network. An epoch's time is quadratic in the units.


class SearchJob(NamedTuple):
    """Searches of one series and seed. They run in turn, so that the rounds they have in common are trained once."""

    case: Case
    seed: int
    arms: list[str]  # Optimisers' names, CONSTANT, HALVING or UNTUNED.


def list_jobs(cases: Cases, seed_count: int, other_optimisers: list[str]) -> list[SearchJob]:
    """SSA runs on the first house; CONSTANT and `other_optimisers` on the first series."""
    first = next(iter(cases))

    def list_arms(case: Case) -> list[str]:
        arms = ["IPSO", "PSO", "SSA"] if case.house == first.house else ["IPSO", "PSO"]
        return [*arms, *([CONSTANT, *other_optimisers] if case == first else []), HALVING, UNTUNED]

    return [SearchJob(case, seed, list_arms(case)) for case in cases for seed in range(seed_count)]


def limit_units(profile: Profile, max_units: int) -> Profile:
    bounds = profile.space["units"]
    if max_units < bounds.low:
        raise InputError(f"--max-units should be at least {bounds.low}; got {max_units}.")
    return profile._replace(space=profile.space | {"units": Integer(int(bounds.low), int(min(bounds.high, max_units)))})


def run_arm(study: LstmStudy, cases: Cases, case: Case, seed: int, arm: str) -> dict[str, Any]:
    """Run one search, and return the test RMSE of its hyperparameters on each fold."""
    study = replace(study, seed=seed, r1_r2=PAPER_R1_R2 if arm == CONSTANT else None)
    study = study if arm == HALVING else replace(study, racing=None)
    search = None if arm == UNTUNED else study.run_search(cases[case], arm.split()[0], f"{case}, seed {seed}")
    model = search.model if search else study.create_lstm()
    errors = compute_fold_errors(study.run_backtests(cases, {case: {arm: model}}))[arm]
    row = {"house": case.house, "target": case.target, "optimiser": arm, "seed": seed}
    row |= model.get_network_hyperparameters()._asdict()
    row |= {"round": search and search.best_round, "validation_rmse": search and search.loss}
    return row | {"test_rmse": errors.tolist()}


def run_job(study: LstmStudy, cases: Cases, job: SearchJob) -> list[dict[str, Any]]:
    return [run_arm(study, cases, job.case, job.seed, arm) for arm in job.arms]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=SEED_COUNT)
    parser.add_argument("--all", action="store_true", help="also run every other optimiser, on the first series")
    parser.add_argument("--max-units", type=int, default=MAX_UNITS, help="200 searches the paper's whole range")
    parser.add_argument("--out", type=Path, help="by default, where notebook 03 looks for it")
    arguments = parser.parse_args()
    run = Run.from_options()
    cases = build_cases(run.houses(), run.targets, run.benchmark_profile.fold_count, run.inputs)
    other_optimisers = [name for name in OPTIMISERS if arguments.all and name not in ("IPSO", "PSO", "SSA")]
    profile = limit_units(run.benchmark_profile, arguments.max_units)
    study = LstmStudy(profile, run.directory.parent / "bench-optimisers")
    jobs = list_jobs(cases, arguments.seeds, other_optimisers)
    results = {
        "fingerprint": compute_benchmark_key(cases, run.benchmark_profile),
        "max_units": profile.space["units"].high,
        "rows": [row for rows in map_concurrently(partial(run_job, study, cases), jobs) for row in rows],
    }
    write_results((arguments.out or run.benchmark_directory) / "optimisers.json", results)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(error.message)
