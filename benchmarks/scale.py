"""Time each command and public function on a small input, usual ones and a large one; write scale.json.

The inputs are simulated. Commands are timed from start-up, and their memory is the peak of the process tree.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import greencast
from greencast.workspace.benchmarks import describe_machine, write_results

DAYS = [18, 90, 180, 1800]
type Measurement = dict[str, float]


def time_command(*arguments: object) -> Measurement:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return {"seconds": time.perf_counter() - start, "megabytes": peak // 10**6}


def time_call(function: Callable[..., object], *arguments: object, **options: object) -> Measurement:
    start = time.perf_counter()
    function(*arguments, **options)
    return {"seconds": time.perf_counter() - start}


def time_forecaster(directory: Path, days: int) -> dict[str, Measurement]:
    path, model, out = directory / "house.csv", directory / f"model-{days}", ["--out", directory / f"out-{days}"]
    lines = {
        "sample": ["sample", path, "--days", days],
        "inspect": ["inspect", path],
        "fit": ["fit", path, "--out", model],
        "forecast": ["forecast", path, *out],
        "forecast --model": ["forecast", path, "--model", model, *out],
        "backtest": ["backtest", path, "--test-days", min(days // 6, 28), *out],
    }
    results = {f"greencast {name}": time_command("-m", "greencast", *line) for name, line in lines.items()}
    table, forecaster = greencast.read(path), greencast.Forecaster.load(model)
    forecaster.predict(table)
    return results | {
        "read": time_call(greencast.read, path),
        "Forecaster.fit": time_call(greencast.Forecaster().fit, table),
        "Forecaster.load": time_call(greencast.Forecaster.load, model),
        "Forecaster.save": time_call(forecaster.save, model),
        "Forecaster.predict": time_call(forecaster.predict, table),
    }


def time_reader(directory: Path) -> dict[str, Measurement]:
    """Five years of one-minute rows, beside pandas told the date format."""
    year = greencast.simulate(365, cadence="1min")[["temperature", "humidity", "outside_temperature", "radiation"]]
    table = pd.concat([year] * 5)
    table.index = pd.date_range("2020-01-01", periods=len(table), freq="min", name="time")
    results, path = {}, directory / "years.csv"
    for name, date_format in [("ISO", "%Y-%m-%d %H:%M:%S"), ("day-first", "%d/%m/%Y %H:%M")]:
        table.to_csv(path, date_format=date_format)
        results[f"greencast inspect, {name}"] = time_command("-m", "greencast", "inspect", path)
        script = f"import pandas; pandas.read_csv({str(path)!r}, parse_dates=['time'], date_format={date_format!r})"
        results[f"pandas.read_csv, {name}"] = time_command("-c", script)
    return results


def time_many_houses(directory: Path) -> dict[str, Measurement]:
    """Sixty days of 5-minute rows, as one wide export with an outside sensor, and as rows of names and values."""
    kinds, results = [greencast.simulate(60, seed) for seed in range(5)], {}
    for count in (6, 100, 500):
        houses = [
            kinds[k % 5][["temperature", "humidity"]].add_prefix(f"House {k + 1} ") + k / 100 for k in range(count)
        ]
        wide = pd.concat([*houses, kinds[0]["outside_temperature"]], axis="columns").round(2)
        forms = (
            {"wide": wide} if count > 100 else {"wide": wide, "long": wide.melt(ignore_index=False, var_name="name")}
        )
        for form, table in forms.items():
            table.to_csv(path := directory / "site.csv")
            out = directory / f"{form}-{count}"
            results[f"{count} houses, {form}"] = time_command(
                "-m", "greencast", "forecast", path, "--all", "--out", out
            )
    return results


def time_unaligned_rows(directory: Path) -> dict[str, Measurement]:
    """Rows of names and values from 100 sensors, no two at the same second."""
    times = pd.date_range("2024-01-01", periods=2_500_000, freq="3s", name="time")
    names = np.char.add(np.char.add("bay ", (np.arange(len(times)) % 100).astype(str)), " temperature")
    values = (20 + 4 * np.sin(np.arange(len(times)) * np.pi / 14_400)).round(2)
    pd.DataFrame({"name": names, "value": values}, times).to_csv(path := directory / "long.csv")
    return {"greencast inspect --sensor": time_command("-m", "greencast", "inspect", path, "--sensor", "bay 7")}


def time_methods(directory: Path, days: int) -> dict[str, Measurement]:
    """The papers' models with their defaults, on the file that `time_forecaster` wrote."""
    path = directory / "house.csv"
    results: dict[str, Measurement] = {}
    for method in ["ipso-lstm", "lightgbm"]:
        model = directory / f"{method}-{days}"
        lines = {
            f"fit --method {method}": ["fit", path, "--method", method, "--out", model],
            f"predict, {method}": ["predict", path, "--model", model, "--out", directory / "forecast.csv"],
        }
        results |= {f"greencast {name}": time_command("-m", "greencast", *line) for name, line in lines.items()}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks/scale.json"))
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            f"{days} days of 5-minute rows": time_forecaster(Path(scratch), days) | time_methods(Path(scratch), days)
            for days in DAYS
        }
        results["5 years of 1-minute rows"] = time_reader(Path(scratch))
        results["greencast forecast --all"] = time_many_houses(Path(scratch))
        results["110 MB of unaligned rows"] = time_unaligned_rows(Path(scratch))
    results["start-up"] = {"greencast --help": time_command("-m", "greencast", "--help")}
    write_results(out, {**results, "machine": describe_machine("pandas", "onnxruntime", "numba")})
    print(pd.concat({size: pd.DataFrame(rows).T for size, rows in results.items()}).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
