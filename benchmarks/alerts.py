"""Hourly replays of real sites through `greencast.run` and a loopback webhook. Writes alerts.json."""

import argparse
import json
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import greencast
from greencast.datasets import corpus
from greencast.models.pretrained.hourly import HourlyData
from greencast.models.pretrained.inference import get_weights_digest
from greencast.models.pretrained.risks import RISKS
from greencast.outlook.builder import Outlook
from greencast.outlook.observations import Observations
from greencast.outlook.periods import get_period_bounds
from greencast.preprocessing.cleaning import HOUR
from greencast.search.executors import open_executor
from greencast.workspace.benchmarks import write_results

CACHE_DIRECTORY = Path("outputs/runs/bench-alerts")
DAY = 24 * HOUR
REPLAY_DAYS = 30
MIN_HISTORY_DAYS, MAX_HISTORY_DAYS = 10, 65  # Before the first run; in the file of any run.
MIN_LEAD, MAX_LEAD = 6 * HOUR, 36 * HOUR
CROPS = {"agc2018": "cucumber", "agc2022a": "lettuce", "agc2022b": "lettuce"}  # The other sites get the default.
COUNTS = ["crossings", "shown_in_time", "sent_in_time", "warned", "warned_in_vain", "messages", "weeks"]


class PeriodWarning(NamedTuple):
    time: pd.Timestamp
    risk: str
    start: pd.Timestamp


def select_run_times(table: pd.DataFrame) -> pd.DatetimeIndex:
    """Return five past each hour of the middle one of the best covered windows of REPLAY_DAYS, or nothing."""
    is_covered = table["temperature"].resample("h").count() > 0
    window_hours = 24 * (MIN_HISTORY_DAYS + REPLAY_DAYS)
    coverage = is_covered.rolling(window_hours).mean().dropna()
    if coverage.empty:
        return pd.DatetimeIndex([])
    ends = coverage.index[coverage >= coverage.max() - 0.01]
    return pd.date_range(end=ends[len(ends) // 2] + HOUR / 12, periods=24 * REPLAY_DAYS, freq="h")


@contextmanager
def serve_webhook(bodies: list[dict[str, Any]]) -> Iterator[str]:
    """Yield the URL of a loopback webhook that appends each message to `bodies`."""

    class WebhookHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), WebhookHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json+http://127.0.0.1:{server.server_port}/alerts"
        server.shutdown()


def list_warnings(time: pd.Timestamp, alerts: list[dict[str, Any]]) -> list[PeriodWarning]:
    """Return the advance warnings among the `alerts` of an outlook.json or of a message."""
    return [
        PeriodWarning(time.tz_localize(None), alert["kind"], pd.Timestamp(alert["period_start"]).tz_localize(None))
        for alert in alerts
        if alert["kind"] in RISKS and alert["level"] in ("likely", "possible")
    ]


def replay_site(path: Path, crop: str) -> dict[str, Any]:
    """Run the compartment at `path` every hour on the rows logged so far, and return its COUNTS."""
    logged = pd.read_csv(path, index_col="time", parse_dates=True)
    header, *lines = logged.to_csv().splitlines(keepends=True)
    times = select_run_times(logged)
    bodies: list[dict[str, Any]] = []
    shown = []
    with tempfile.TemporaryDirectory() as directory, serve_webhook(bodies) as url:
        site_file = Path(directory, "site.toml")
        settings = f'crop = "{crop}"\ntimezone = "UTC"\nunit = "C"\nnotify = "{url}"\n'
        site_file.write_text(f'{settings}[[house]]\nname = "House"\nfiles = "house.csv"\n')
        for time in times:
            first, stop = logged.index.searchsorted([time - MAX_HISTORY_DAYS * DAY, time], side="right")
            Path(directory, "house.csv").write_text(header + "".join(lines[first:stop]))
            (result,) = greencast.run(site_file, time.tz_localize("UTC")).houses.values()
            if isinstance(result, Outlook):
                shown += list_warnings(time, [alert.to_dict() for alert in result.alerts])
    sent = [warning for body in bodies for warning in list_warnings(pd.Timestamp(body["written"]), body["alerts"])]
    counts = score_warnings(corpus.load_compartment(path), crop, times, shown, sent)
    window = {"start": f"{times[0]:%Y-%m-%d}", "crop": crop}
    return window | counts | {"messages": len(bodies), "weeks": len(times) / (24 * 7)}


def score_warnings(
    table: pd.DataFrame, crop: str, times: pd.DatetimeIndex, shown: list[PeriodWarning], sent: list[PeriodWarning]
) -> dict[str, int]:
    """Count the periods from 12 hours after the first run up to the last. A lead ends at the crossing's hour."""
    observations = Observations.from_hourly(HourlyData.from_table(table))
    limits = {risk: getattr(greencast.thresholds(crop), risk) for risk in RISKS}
    limits = {risk: limit if np.isfinite(limit) else None for risk, limit in limits.items()}
    counts = dict.fromkeys(COUNTS[:5], 0)
    for start, end in {get_period_bounds(time) for time in times}:
        if start < times[0] + DAY / 2 or end > times[-1]:
            continue
        for risk, crossing in observations.find_crossings(start, end, limits).items():
            shown_times, sent_times = (
                [warning.time for warning in warnings if warning[1:] == (risk, start)] for warnings in (shown, sent)
            )
            counts["warned"] += bool(sent_times)
            counts["warned_in_vain"] += bool(sent_times) and crossing is None
            if crossing is not None:
                counts["crossings"] += 1
                counts["shown_in_time"] += any(MIN_LEAD <= crossing - time <= MAX_LEAD for time in shown_times)
                counts["sent_in_time"] += any(MIN_LEAD <= crossing - time <= MAX_LEAD for time in sent_times)
    return counts


def summarize_counts(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    counts = pd.DataFrame.from_dict(rows, orient="index")[COUNTS]
    counts.loc["all"] = counts.sum()
    rates = {
        "shown in time": counts["shown_in_time"] / counts["crossings"],
        "sent in time": counts["sent_in_time"] / counts["crossings"],
        "warned in vain": counts["warned_in_vain"] / counts["warned"],
        "messages a week": counts["messages"] / counts["weeks"],
    }
    return counts[["crossings", "warned"]].astype(int).assign(**rates).round(3)


def load_or_replay(site: str, path: Path, resume: bool) -> dict[str, Any]:
    cache_path = CACHE_DIRECTORY / f"{site}-{get_weights_digest()}.json"
    if not (resume and cache_path.exists()):
        write_results(cache_path, replay_site(path, CROPS.get(site, "tomato")))
        print(f"{site}: done", flush=True)
    return dict(json.loads(cache_path.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["test", "training"], default="test", help="only test is saved")
    parser.add_argument("--resume", action="store_true", help="reuse the sites that an earlier run finished")
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    options = parser.parse_args()
    paths = {site: paths[0] for site, paths in corpus.list_sites(options.split).items()}
    paths = {site: path for site, path in paths.items() if len(select_run_times(corpus.load_compartment(path)))}
    if not paths:
        sys.exit("Set GREENCAST_CORPUS to the corpus's directory; docs/training.md describes it.")
    with open_executor() as executor:
        futures = {site: executor.submit(load_or_replay, site, path, options.resume) for site, path in paths.items()}
        rows = {site: future.result() for site, future in futures.items()}
    summary = summarize_counts(rows)
    print(summary.to_string())
    if options.split == "test":
        results = {"network": get_weights_digest(), "pooled": summary.loc["all"].to_dict(), "sites": rows}
        write_results(options.out / "alerts.json", results)


if __name__ == "__main__":
    main()
