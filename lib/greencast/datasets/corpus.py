"""The corpus of real greenhouses and weather records, and its split. docs/training.md describes the directory."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

from greencast.preprocessing.cleaning import clean_table

TEST_SITES = ("agc", "arizona", "veneto", "shirvan", "skien")  # Never used for training or tuning.
FOLDS = {  # The other sites, stratified by kind of house for two-fold cross-validation.
    "a": ("aarslev", "israel", "korea_cooled", "zacatecas", "dacon", "incheon_songdo"),
    "b": ("knudjepsen", "cornell", "uk_polytunnel", "us_chambers", "incheon_haneul", "incheon_ara"),
}


def get_corpus_directory() -> Path | None:
    directory = os.environ.get("GREENCAST_CORPUS")
    return Path(directory) if directory and Path(directory, "sources.tsv").is_file() else None


def list_sites(split: str) -> dict[str, list[Path]]:
    """Return each site's compartment files. `split` is "test", "training" (all other sites) or a key of FOLDS."""
    sites: dict[str, list[Path]] = {}
    for path in _list_files("greenhouses"):
        if path.name.startswith(TEST_SITES) == (split == "test") and path.name.startswith(FOLDS.get(split, "")):
            sites.setdefault(path.name.partition("__")[0], []).append(path)
    return sites


@cache
def load_weather_records() -> list[pd.DataFrame]:
    return [_read_table(path).asfreq("h").interpolate(limit_direction="both") for path in _list_files("weather")]


def load_compartment(path: Path) -> pd.DataFrame:
    return clean_table(_read_table(path)).dropna(axis="columns", how="all").dropna(how="all")


def _list_files(subdirectory: str) -> list[Path]:
    return sorted((root / subdirectory).glob("*.csv.gz")) if (root := get_corpus_directory()) else []


def _read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, index_col="time", parse_dates=True).astype(float)
