"""Runs the peers in their own environment. Each result is cached under the key of its inputs, so a run resumes."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forecast.protocol import CACHE_DIRECTORY, HORIZON_HOURS, Compartment
from greencast.caching import compute_cache_key
from greencast.models.pretrained.chronos import ChronosInputs
from greencast.models.pretrained.hourly import LAST, MEAN, TARGETS
from greencast.preprocessing.windows import take_or_nan

PEER_SCRIPT = Path(__file__).with_name("peers.py")
TRAINED_PEER_VERSION = 1  # Raise it when a trained peer's configuration changes, to invalidate its cached results.


def run_peer(python: str, peer: str, requests: list[dict[str, np.ndarray]], version: int = 0) -> list[np.ndarray]:
    """Return `peer`'s result for each request, running the interpreter `python` on those that are not cached."""
    directory = CACHE_DIRECTORY / peer
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{compute_cache_key('evaluation', peer, version, request)}.npy" for request in requests]
    pending = {path.with_suffix(".npz"): item for path, item in zip(paths, requests, strict=True) if not path.exists()}
    for path, request in pending.items():
        np.savez(path, allow_pickle=False, **request)
    if pending:
        subprocess.run([python, PEER_SCRIPT, peer, *pending], check=True)
    return [np.load(path) for path in paths]


def build_chronos_requests(compartment: Compartment, with_weather: bool) -> list[dict[str, np.ndarray]]:
    hourly = compartment.hourly
    covariates = hourly.align_covariates(compartment.weather if with_weather else None, None)
    return [
        ChronosInputs.from_hourly(hourly.values[:end], covariates[end : end + HORIZON_HOURS])._asdict()
        for end in compartment.origins + 1
    ]


def run_trained_peer(python: str, peer: str, site: list[Compartment]) -> list[np.ndarray]:
    """Return (origins, 24, TARGETS) forecasts for each compartment, with NaN at the origins in the training period.

    The peer trains on all hours up to the site's median origin; mlforecast is refitted at the third quartile.
    """
    start = min(compartment.hourly.times[0] for compartment in site)
    offsets = [(compartment.hourly.times[0] - start) // pd.Timedelta(hours=1) for compartment in site]
    pairs = [(compartment.hourly.values, offset) for compartment, offset in zip(site, offsets, strict=True)]
    hours = np.arange(max(offset + len(array) for array, offset in pairs))
    values = np.stack([take_or_nan(array, hours - offset) for array, offset in pairs])
    hourly = np.concatenate([values[..., MEAN], values[:, :, : len(TARGETS), LAST]], axis=-1)
    hourly = hourly[..., (np.arange(hourly.shape[-1]) < len(TARGETS)) | ~np.isnan(hourly).all(axis=(0, 1))]
    origins = np.array([(index, row + offsets[index]) for index in range(len(site)) for row in site[index].origins])
    cutoffs = np.quantile(origins[:, 1], [0.5, 0.75] if peer == "mlforecast" else [0.5], method="lower")
    masks = [np.searchsorted(cutoffs, origins[:, 1], side="right") == index + 1 for index in range(len(cutoffs))]
    requests = [
        {"hourly": hourly, "start": np.array(start.hour), "train_end": np.array(cutoff + 1), "origins": origins[mask]}
        for cutoff, mask in zip(cutoffs, masks, strict=True)
    ]
    predicted = np.full((len(origins), HORIZON_HOURS, len(TARGETS)), np.nan)
    for mask, result in zip(masks, run_peer(python, peer, requests, TRAINED_PEER_VERSION), strict=True):
        predicted[mask] = result
    return [predicted[origins[:, 0] == index] for index in range(len(site))]


def time_chronos(python: str, compartment: Compartment) -> float:
    """Return the median seconds per forecast at the compartment's last origin, never from the cache."""
    shutil.rmtree(CACHE_DIRECTORY / "chronos-seconds", ignore_errors=True)
    return float(np.median(run_peer(python, "chronos-seconds", build_chronos_requests(compartment, False)[-1:])))
