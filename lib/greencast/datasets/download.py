"""Find a public file on disk or download it, and verify its checksum."""

import os
import tomllib
from importlib.resources import files
from pathlib import Path

import pooch

from greencast.errors import InputError

SOURCES: dict[str, dict[str, str]] = tomllib.loads((files(__package__) / "sources.toml").read_text())
RETRY_COUNT = 2
TIMEOUT_SECONDS = 20.0


class DataUnavailableError(InputError):
    """A public file is neither on disk nor reachable."""


def fetch_dataset(name: str, raw_directory: Path) -> Path:
    """Return the path of file `name` in `raw_directory`, else in $GREENCAST_DATA, else download it to the former.

    A file with the wrong checksum raises InputError wherever it comes from, and is never overwritten.
    """
    sha256, url = SOURCES[name]["sha256"], SOURCES[name]["url"]
    for directory in filter(None, [raw_directory, os.environ.get("GREENCAST_DATA")]):
        if (path := Path(directory, name)).exists():
            if pooch.file_hash(str(path)) != sha256:
                raise InputError(f"{path} does not match its checksum. Delete it, or replace it with {url}")
            return path
    pooch.get_logger().setLevel("WARNING")
    registry = pooch.Pooch(raw_directory, "", {name: f"sha256:{sha256}"}, {name: url}, retry_if_failed=RETRY_COUNT)
    try:
        return Path(registry.fetch(name, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)))
    except OSError as error:  # Must come first: some proxy errors are also ValueErrors.
        raise DataUnavailableError(
            f"{name} could not be downloaded ({type(error).__name__}). Save {url} as {raw_directory / name}, "
            "or set GREENCAST_DATA to a directory that contains it."
        ) from error
    except ValueError as error:
        raise InputError(f"The download of {name} does not match its checksum and was discarded.") from error
