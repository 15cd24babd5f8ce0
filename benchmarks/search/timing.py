"""Time five ways of searching the LSTM's space, and write search.json and search.png. It resumes by arm and seed."""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from llvmlite.binding import get_host_cpu_name

from benchmarks.search.arms import load_task
from benchmarks.search.measurements import Measurement, MeasurementStore, get_best_event
from greencast import plots
from greencast.errors import InputError
from greencast.evaluation.metrics import compute_scores
from greencast.models.lstm.architecture import LstmHyperparameters
from greencast.papers.ipso_lstm.lstm_study import Case, LstmStudy
from greencast.papers.profiles import PROFILES
from greencast.workspace.benchmarks import describe_machine, write_results

CACHE_DIRECTORY = Path("outputs/runs/bench-search")
SEED_COUNT, REFIT_SEED_COUNT = 3, 5
ARMS = {  # The label, and the model whose colour it takes.
    "optuna": ("Optuna + Keras", "TPE"),
    "optuna-numba": ("Optuna + greencast's trainer", "PSO"),
    "raced": ("greencast", "IPSO"),
    "unraced": ("greencast, no successive halving", "LSTM"),
    "pyswarms": ("pyswarms + Keras", "persistence"),
}
type Measurements = dict[str, list[Measurement]]  # By arm, in the order of the seeds.


def compute_speedup_to_error(peer: Measurement, arm: Measurement, loss_name: str) -> float:
    """Return the time at which `peer` found its lowest loss, over `arm`'s time to reach it; 0 if it never did."""
    goal = get_best_event(peer, loss_name)
    times = [event["at"] for event in arm["events"] + arm["later"] if event[loss_name] <= goal[loss_name]]
    return goal["at"] / min(times, default=math.inf)


def compute_test_rmse(study: LstmStudy, measurement: Measurement) -> float:
    """Refit an arm's selected hyperparameters under several seeds, and return the mean RMSE."""
    case, task = Case("tomato", "temperature"), load_task()
    model = study.create_lstm(LstmHyperparameters(**get_best_event(measurement)["settings"]))
    forecasts = study.run_backtests(
        {case: replace(task, folds=[*task.folds] * REFIT_SEED_COUNT)}, {case: {"LSTM": model}}
    )
    return float(compute_scores(forecasts, "fold")["RMSE"].mean())


def summarise_measurements(measurements: Measurements, test_errors: dict[str, list[float]]) -> dict[str, Any]:
    """Each ratio is the median over seeds of that between two runs of one seed."""

    def compare_total_times(peer: str, arm: str) -> list[float]:
        return [a["seconds"] / b["seconds"] for a, b in zip(measurements[peer], measurements[arm], strict=True)]

    def compare_times_to_error(peer: str, loss_name: str) -> list[float]:
        pairs = zip(measurements[peer], measurements["raced"], strict=True)
        return [compute_speedup_to_error(*pair, loss_name) for pair in pairs]

    def compare_test_errors(peer: str) -> list[float]:
        return [a / b for a, b in zip(test_errors["raced"], test_errors[peer], strict=True)]

    ratios = {
        "speedup_vs_pyswarms_keras": compare_total_times("pyswarms", "raced"),
        "speedup_vs_optuna_keras": compare_times_to_error("optuna", "best_epoch_loss"),
        "speedup_without_racing": compare_total_times("pyswarms", "unraced"),
        "test_rmse_ratio": compare_test_errors("unraced"),
        "test_rmse_ratio_vs_pyswarms_keras": compare_test_errors("pyswarms"),
        "speedup_vs_optuna_keras_last_epoch": compare_times_to_error("optuna", "loss"),
        "speedup_vs_optuna_keras_whole_search": compare_total_times("optuna", "raced"),
        "speedup_of_kernels_under_optuna": compare_total_times("optuna", "optuna-numba"),
        "speedup_vs_optuna_numba": compare_times_to_error("optuna-numba", "best_epoch_loss"),
        "speedup_vs_optuna_numba_whole_search": compare_total_times("optuna-numba", "raced"),
    }
    return {
        **{name: median(values) for name, values in ratios.items()},
        "by_seed": ratios,
        "runs": [
            summarise_run(measurement) | {"test_rmse": error}
            for arm, runs in measurements.items()
            for measurement, error in zip(runs, test_errors[arm], strict=True)
        ],
    }


def summarise_run(measurement: Measurement) -> dict[str, Any]:
    """`best_epoch_rmse` and `round` are None for an arm that does not record them."""
    best = get_best_event(measurement)
    best_epoch_losses = [event["best_epoch_loss"] for event in measurement["events"] if "best_epoch_loss" in event]
    return {
        **{name: measurement[name] for name in ["arm", "seed", "seconds", "cpu_percent_at_start"]},
        "finished_candidates": len(measurement["events"]),
        "finished_candidates_in_restarts": len(measurement["later"]),
        "validation_rmse": best["loss"],
        "best_epoch_rmse": min(best_epoch_losses, default=None),
        "round": best.get("round"),
        "settings": best["settings"],
    }


def plot_measurements(measurements: Measurements, candidate_count: int, path: Path) -> None:
    plots.apply_theme()
    figure, (axes,) = plots.create_panels(height=4)
    for arm, runs in measurements.items():
        for run in runs:
            times = [*sorted(event["at"] for event in run["events"]), run["seconds"]]
            losses = [min(event["loss"] for event in run["events"] if event["at"] <= at) for at in times]
            label, colour = ARMS[arm][0], plots.get_colour(ARMS[arm][1])
            axes.step(times, losses, where="post", color=colour, label=label, marker="o", markevery=[-1])
    axes.set(xscale="log", xlabel="seconds since start-up", ylabel="best validation RMSE (°C)")
    axes.set(title=f"Tomato temperature, {candidate_count} candidates; a line per seed, a dot at its end")
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.45 * axes.get_ylim()[0]))
    plots.add_shared_legend(figure)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="by default outputs/benchmarks, for the default profile only")
    parser.add_argument("--seeds", type=int, default=SEED_COUNT, help="the number of seeds")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS), help="time these arms only")
    parser.add_argument("--profile", choices=PROFILES, default="default", help="the size of each search")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error(f"--seeds should be at least 1; got {arguments.seeds}")
    directory = CACHE_DIRECTORY / arguments.profile
    machine = describe_machine("numba", "tensorflow", "keras", "optuna", "pyswarms") | {"cpu": get_host_cpu_name()}
    store = MeasurementStore(directory / "measurements", arguments.profile, machine)
    measurements: Measurements = {arm: [] for arm in arguments.arms}
    for seed in range(arguments.seeds):
        for arm, runs in measurements.items():
            runs.append(store.load_or_measure(arm, seed))
    if set(measurements) != set(ARMS):
        print("Run without --arms to time the other arms and write the results.")
        return
    study = LstmStudy(PROFILES[arguments.profile], directory / "refits")
    test_errors = {arm: [compute_test_rmse(study, run) for run in runs] for arm, runs in measurements.items()}
    candidate_count = study.profile.particles * study.profile.iterations
    results = summarise_measurements(measurements, test_errors)
    output_directory = arguments.out or (Path("outputs/benchmarks") if arguments.profile == "default" else directory)
    write_results(output_directory / "search.json", results | {"candidates": candidate_count, "machine": machine})
    plot_measurements(measurements, candidate_count, output_directory / "search.png")
    print(*(f"{name}: {results[name]:.2f}" for name in results["by_seed"]), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(error.message)
