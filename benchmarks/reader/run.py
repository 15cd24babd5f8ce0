"""Score the reader on generated exports and on real layouts, and time it against pandas. Writes reader.json."""

import argparse
import tempfile
import time
import tomllib
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import greencast
from benchmarks.reader.families import FAMILIES, HELD_BACK_FAMILIES
from benchmarks.reader.rendering import ExportLayout, RenderedExport, render_export
from benchmarks.reader.scoring import ACCEPTED_OUTCOMES, Outcome, score_export
from greencast.workspace.benchmarks import describe_machine, write_results

LAYOUT_DIRECTORY = Path(__file__).parent / "layouts"
RESULT_PATH = Path("outputs/benchmarks/reader.json")
FAMILY_SETS = {
    "development": [name for name in FAMILIES if name not in HELD_BACK_FAMILIES],
    "held-back": list(HELD_BACK_FAMILIES),
}
TIMING_YEARS = 5
TIMING_FORMAT = "%d/%m/%Y %H:%M"
MAX_DETAIL_LENGTH = 260


def create_rng(seed: int, name: str) -> np.random.Generator:
    """Return a generator that depends on the case's `name`, so that selecting other cases does not change it."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def load_batch(batch: str) -> dict[str, ExportLayout]:
    descriptions = tomllib.loads((LAYOUT_DIRECTORY / f"batch_{batch}.toml").read_text(encoding="utf-8"))
    return {name: ExportLayout(**description) for name, description in descriptions.items()}


def render_family_case(family: str, index: int, directory: Path, seed: int = 0) -> RenderedExport:
    rng = create_rng(seed, f"{family}/{index}")
    return render_export(FAMILIES[family](rng), directory / family / str(index), rng)


def render_cases(arguments: argparse.Namespace, directory: Path) -> Iterator[tuple[str, str, str, RenderedExport]]:
    """Yield each selected case's set, group, name and export."""
    for family in (name for selection in arguments.families for name in FAMILY_SETS.get(selection, [selection])):
        case_set = "held-back families" if family in HELD_BACK_FAMILIES else "development families"
        for index in range(arguments.cases):
            yield case_set, family, str(index), render_family_case(family, index, directory, arguments.seed)
    for batch in arguments.batches:
        for name, layout in load_batch(batch).items():
            export = render_export(layout, directory / f"batch_{batch}" / name, create_rng(arguments.seed, name))
            yield "real layouts", f"batch_{batch}", name, export


def count_outcomes(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    counts = pd.crosstab(scores[by], scores["outcome"]).reindex(
        index=scores[by].unique(), columns=list(map(str, Outcome)), fill_value=0
    )
    case_counts = counts.sum(axis="columns")
    accepted = counts[list(map(str, ACCEPTED_OUTCOMES))].sum(axis="columns")
    return counts.assign(**{"cases": case_counts, "accepted %": (100 * accepted / case_counts).round(1)}).rename_axis(
        index=None, columns=None
    )


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def time_long_export(directory: Path) -> dict[str, float]:
    """Return the CPU seconds that `read` and pandas, given the format, take on TIMING_YEARS of day-first minutes."""
    month = greencast.simulate(30, cadence="1min", faults=False)[["temperature", "humidity", "outside_temperature"]]
    times = pd.date_range("2020-01-01", periods=TIMING_YEARS * 365 * 1440, freq="min")
    path = directory / "five_years.csv"
    table = pd.DataFrame(np.resize(month.to_numpy(), (len(times), month.shape[1])), columns=month.columns)
    table.set_axis(times.strftime(TIMING_FORMAT)).to_csv(path, index_label="time")
    return {
        "rows": len(times),
        "greencast_cpu_seconds": measure_cpu_seconds(lambda: greencast.read(path)),
        "pandas_cpu_seconds": measure_cpu_seconds(
            lambda: pd.read_csv(path, parse_dates=["time"], date_format=TIMING_FORMAT)
        ),
    }


def parse_arguments() -> argparse.Namespace:
    batches = sorted(path.stem.removeprefix("batch_") for path in LAYOUT_DIRECTORY.glob("batch_*.toml"))
    parser = argparse.ArgumentParser(description=__doc__, epilog="With no selection, everything runs.")
    parser.add_argument(
        "--families",
        nargs="+",
        default=[],
        choices=[*FAMILY_SETS, *FAMILIES],
        metavar="NAME",
        help=f"any of: {', '.join([*FAMILY_SETS, *FAMILIES])}",
    )
    parser.add_argument("--batches", nargs="+", default=[], choices=batches, help="batches of real layouts")
    parser.add_argument("--timing", action="store_true", help="time five years of day-first minutes")
    parser.add_argument("--cases", type=int, default=12, help="cases per family")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="keep the generated files here")
    parser.add_argument("--quiet", action="store_true", help="print the table without the failures")
    parser.add_argument("--out", type=Path, help=f"the result file; with no selection, {RESULT_PATH}")
    arguments = parser.parse_args()
    if not (arguments.families or arguments.batches or arguments.timing):
        vars(arguments).update(
            families=list(FAMILY_SETS), batches=batches, timing=True, out=arguments.out or RESULT_PATH
        )
    return arguments


def main() -> None:
    arguments = parse_arguments()
    results: dict[str, object] = {"machine": describe_machine("pandas"), "seed": arguments.seed}
    records = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.keep or Path(temporary_directory)
        for case_set, group, name, export in render_cases(arguments, directory):
            outcome, detail = score_export(export)
            detail = " ".join(detail.replace(f"{export.path.parent}/", "").split())[:MAX_DETAIL_LENGTH]
            readings = "real" if export.is_real else "simulated"
            records.append(
                {
                    "set": case_set,
                    "group": group,
                    "case": name,
                    "readings": readings,
                    "outcome": str(outcome),
                    "detail": detail,
                }
            )
            if outcome not in ACCEPTED_OUTCOMES and not arguments.quiet:
                print(f"{group}/{name}: {outcome}: {detail}", flush=True)
        if records:
            scores = pd.DataFrame(records)
            counts = pd.concat([count_outcomes(scores, "group"), count_outcomes(scores, "set")])
            unread_count = int(scores["detail"].str.startswith("unread").sum())
            print(f"\n{counts.to_string()}\n\nRight, but with a covariate unread: {unread_count}.")
            results["counts"] = counts.to_dict("index")
            results["cases_on_real_readings"] = int((scores["readings"] == "real").sum())
            results["cases_with_unread_covariate"] = unread_count
            results["failures"] = [record for record in records if record["outcome"] not in ACCEPTED_OUTCOMES]
        if arguments.timing:
            results["timing"] = timing = time_long_export(Path(temporary_directory))
            print("Five years of day-first minutes:", {name: round(value, 1) for name, value in timing.items()})
    if arguments.out:
        write_results(arguments.out, results)


if __name__ == "__main__":
    main()
