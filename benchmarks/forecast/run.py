"""Score the forecaster, its baselines and its peers on the corpus's test sites, and write forecast.json."""

import argparse
import sys
import time
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.forecast import peer_cache, weekly_refits
from benchmarks.forecast.protocol import HORIZON_HOURS, Compartment, load_compartments
from benchmarks.forecast.site_scores import (
    build_array_table,
    build_quantile_table,
    compute_coverage,
    compute_losses,
    compute_site_ratios,
    estimate_ratio,
)
from greencast import Forecaster, thresholds
from greencast.datasets import corpus
from greencast.evaluation.metrics import compute_scores
from greencast.models.naive import BASELINES
from greencast.models.pretrained import inference, reliability
from greencast.models.pretrained.calibrated_network import blend_with_chronos
from greencast.models.pretrained.distribution import enforce_quantile_constraints
from greencast.models.pretrained.forecaster import MODEL_LABEL, SETPOINTS_LABEL
from greencast.models.pretrained.hourly import MEAN, SETPOINTS, TARGETS
from greencast.preprocessing.cleaning import HOUR, resample_hourly
from greencast.workspace.benchmarks import describe_machine, write_results

CHRONOS = "Chronos-2"
WITH_WEATHER = " with weather"
MAIN_LABELS = [MODEL_LABEL, MODEL_LABEL + WITH_WEATHER]
SHORT_HISTORY_LABEL = "greencast on three days"
REFERENCES = [CHRONOS, "mlforecast", "NHITS", *BASELINES]
ORIGIN_STEP = 5
SHORT_HISTORY_HOURS = 72

type Tables = dict[str, list[pd.DataFrame]]


def score_greencast(compartment: Compartment, tables: Tables) -> dict[str, np.ndarray]:
    """Append scores to `tables`, also at every fifth hour, and return the quantiles at the peers' origins."""
    table = compartment.table
    hourly = compartment.hourly
    origins = np.union1d(compartment.origins, compartment.scorable[::ORIGIN_STEP])
    covariates_by_label: dict[str, dict[str, pd.DataFrame]] = {MODEL_LABEL: {}}
    if compartment.weather is not None:
        covariates_by_label[MODEL_LABEL + WITH_WEATHER] = {"weather": compartment.weather}
    if SETPOINTS[0] in table:
        covariates_by_label[SETPOINTS_LABEL] = {"setpoints": table.filter(SETPOINTS)}
        tables["what-ifs"].append(pd.DataFrame(weekly_refits.score_what_ifs(compartment)))
    weekly_table, distributions = weekly_refits.backtest_weekly(compartment, origins, covariates_by_label)
    forecasts = [weekly_table]
    quantiles = defaultdict(list)
    for label, forecast, decile_thresholds in distributions:
        if label in MAIN_LABELS:
            extremes = pd.DataFrame(weekly_refits.score_extremes(forecast))
            tables["extremes"].append(extremes.assign(site=compartment.site, model=label))
            first_day = forecast.truncate_horizon(HORIZON_HOURS)
            quantiles[label].append(first_day.quantiles[np.isin(forecast.origins, compartment.origins)])
            for name, values in [("often crossed", decile_thresholds), ("tomato", thresholds())]:
                outcomes = reliability.build_outcome_table(first_day, values)
                tables["outcomes"].append(outcomes.assign(limits=name, model=label))
    for label, predict in BASELINES.items():
        predicted = np.dstack([predict(hourly.get_series(target), origins, HORIZON_HOURS) for target in TARGETS])
        forecasts.append(build_array_table(compartment, label, origins, predicted))
    for origin in compartment.origins[::2]:
        end = hourly.times[origin + 1]
        history = table[(table.index >= end - SHORT_HISTORY_HOURS * HOUR) & (table.index < end)]
        if resample_hourly(history)["temperature"].count() == SHORT_HISTORY_HOURS:
            forecast = Forecaster().fit(history).predict_distribution(history, origins=hourly.times[[origin]])
            forecast = forecast._replace(hourly_data=hourly, origins=np.array([origin]))
            forecasts.append(build_quantile_table(forecast, SHORT_HISTORY_LABEL))
    tables["losses"].append(compute_losses(compartment, pd.concat(forecasts)))
    return {label: np.concatenate(weeks) for label, weeks in quantiles.items()}


def score_array(compartment: Compartment, label: str, forecast: np.ndarray) -> pd.DataFrame:
    return compute_losses(compartment, build_array_table(compartment, label, compartment.origins, forecast))


def score_chronos(python: str, compartment: Compartment, quantiles: dict[str, np.ndarray], tables: Tables) -> None:
    """Score Chronos-2, alone and blended with greencast's `quantiles` by label."""
    for label, greencast_quantiles in quantiles.items():
        suffix = label.removeprefix(MODEL_LABEL)
        requests = peer_cache.build_chronos_requests(compartment, with_weather=bool(suffix))
        chronos_quantiles = np.stack(peer_cache.run_peer(python, "chronos", requests))
        partial_hour = np.full((len(requests), len(TARGETS), 5), np.nan)
        blend = enforce_quantile_constraints(blend_with_chronos(greencast_quantiles, chronos_quantiles), partial_hour)
        tables["losses"].append(score_array(compartment, CHRONOS + suffix, chronos_quantiles))
        tables["losses"].append(score_array(compartment, f"greencast and Chronos-2{suffix}", blend[:, :, :, MEAN]))


def score_trained_peers(python: str, site: list[Compartment], tables: Tables) -> None:
    """Covariates can harm NHITS severely, so it runs with and without them, and the better result per site counts."""

    def score_peer(peer: str, label: str) -> pd.DataFrame:
        pairs = zip(site, peer_cache.run_trained_peer(python, peer, site), strict=True)
        return pd.concat([score_array(compartment, label, predicted) for compartment, predicted in pairs])

    tables["losses"].append(score_peer("mlforecast", "mlforecast"))
    variants = [score_peer(peer, "NHITS") for peer in ["nhits", "nhits-alone"]]
    tables["losses"].append(min(variants, key=lambda rows: compute_scores(rows, "target")["MAE"].prod()))


def time_forecasts(python: str, compartment: Compartment) -> dict[str, float]:
    """Return median seconds per forecast. greencast starts from the table of readings, Chronos-2 from its arrays."""
    history = compartment.table[compartment.table.index < compartment.hourly.times[compartment.origins[-1] + 1]]
    forecaster = Forecaster().fit(history)
    timestamps = []
    for _ in range(40):
        forecaster.predict(history)
        timestamps.append(time.perf_counter())
    return {MODEL_LABEL: float(np.median(np.diff(timestamps))), CHRONOS: peer_cache.time_chronos(python, compartment)}


def to_records(table: pd.DataFrame | pd.Series) -> list[dict[str, Any]]:
    return table.reset_index().to_dict("records")


def summarise_greencast(tables: Tables) -> dict[str, Any]:
    losses = pd.concat(tables["losses"], ignore_index=True)
    rows = losses[losses["horizon"] <= HORIZON_HOURS]
    nights = rows[rows["is_dark"] & (rows["target"] == "temperature")]
    main = losses[losses["model"].isin(MAIN_LABELS)].assign(day=(losses["horizon"] + 23) // 24)
    mae = compute_scores(main[main["day"] == 1], ["site", "target", "model"])["MAE"]
    extremes = pd.concat(tables["extremes"])
    extremes = extremes.assign(mae=extremes["error"].abs()).groupby(["model", "extreme", "site"]).mean()
    what_ifs = pd.concat(tables["what-ifs"])
    outcomes = pd.concat(tables["outcomes"])
    return {
        "mae": to_records(mae.sort_index().rename("absolute")),
        "coverage": {label: compute_coverage(rows, label) for label in [*MAIN_LABELS, SHORT_HISTORY_LABEL]},
        "coverage_by_day": compute_scores(main, ["day", "model"])["coverage"].unstack().to_dict("list"),
        "weather_over_history": estimate_ratio(rows, MODEL_LABEL + WITH_WEATHER, MODEL_LABEL),
        "three_days_over_history": estimate_ratio(rows, SHORT_HISTORY_LABEL, MODEL_LABEL),
        "night_mae_with_setpoints_over_without": estimate_ratio(nights, SETPOINTS_LABEL, MODEL_LABEL),
        "what_if": to_records(what_ifs.groupby(["target", "model"]).mean().assign(nights=len(what_ifs) // 4)),
        "extremes": to_records(extremes.groupby(["model", "extreme"]).mean()),
        "extremes_by_site": to_records(extremes),
        "chances": to_records(outcomes.groupby(["model", "limits"]).apply(reliability.aggregate_outcomes)),
    }


def summarise_peers(tables: Tables) -> dict[str, Any]:
    rows = pd.concat(tables["losses"], ignore_index=True).query("horizon <= @HORIZON_HOURS")
    first_hour = rows[rows["horizon"] == 1]
    weather_labels = MODEL_LABEL + WITH_WEATHER, CHRONOS + WITH_WEATHER
    curves = {
        label: compute_site_ratios(rows, label, CHRONOS, by=("horizon",))
        for label in [MODEL_LABEL, *weather_labels, "mlforecast", "NHITS", "same hour yesterday"]
    }
    return {
        "mae_ratio": {label: estimate_ratio(rows, MODEL_LABEL, label) for label in REFERENCES},
        "mae_ratio_1h": {label: estimate_ratio(first_hour, MODEL_LABEL, label) for label in REFERENCES},
        "quantile_loss_ratio": estimate_ratio(rows, MODEL_LABEL, CHRONOS, "quantile"),
        "mae_ratio_with_weather": estimate_ratio(rows, *weather_labels),
        "quantile_loss_ratio_with_weather": estimate_ratio(rows, *weather_labels, "quantile"),
        "with_chronos_over_default": {
            suffix.strip() or "history": estimate_ratio(rows, f"greencast and Chronos-2{suffix}", MODEL_LABEL + suffix)
            for suffix in ["", WITH_WEATHER]
        },
        "chronos_coverage": {label: compute_coverage(rows, label) for label in [CHRONOS, CHRONOS + WITH_WEATHER]},
        "mae_by_horizon_over_chronos": {
            label: np.exp(np.log(ratios).groupby("horizon").mean()).tolist() for label, ratios in curves.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    parser.add_argument(
        "--develop", action="store_true", help="the other sites, without peers, for weights not trained on them"
    )
    options = parser.parse_args()
    if corpus.get_corpus_directory() is None:
        sys.exit("The benchmark needs the corpus. Set GREENCAST_CORPUS to its directory; see docs/training.md.")
    tables: Tables = defaultdict(list)
    seconds = {}
    compartments = load_compartments("training" if options.develop else "test")
    for site_name, group in groupby(compartments, key=lambda compartment: compartment.site):
        print(site_name, flush=True)
        for compartment in (site := list(group)):
            quantiles = score_greencast(compartment, tables)
            if not options.develop:
                score_chronos(options.peers, compartment, quantiles, tables)
        if not options.develop:
            score_trained_peers(options.peers, site, tables)
            seconds[site_name] = time_forecasts(options.peers, site[0])
    results = {"network": inference.get_weights_digest(), **summarise_greencast(tables)}
    if not options.develop:
        results |= summarise_peers(tables)
        speedups = [times[CHRONOS] / times[MODEL_LABEL] for times in seconds.values()]
        results["speedup_vs_chronos"] = np.exp(np.log(speedups).mean())
    results |= {"seconds_per_forecast": seconds, "machine": describe_machine("onnxruntime", "numpy", "pandas")}
    path = Path("outputs/runs/forecast-develop.json" if options.develop else "outputs/benchmarks/forecast.json")
    write_results(path, results)
    print(path)


if __name__ == "__main__":
    main()
