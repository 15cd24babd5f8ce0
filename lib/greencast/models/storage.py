"""Saved models of every format: a directory with `model.json` and the files that it lists.

Replacing `model.json` is the one step that switches from an old model to a new one. docs/saved-models.md has the
formats.
"""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from greencast.errors import InputError, Parameter
from greencast.files import lock_directory, write_atomically

type Manifest = dict[str, Any]

LATEST_FORMAT, KIND, MANIFEST_NAME = 3, "greencast model", "model.json"
SUFFICIENT_DAYS = 28  # A model of this many days may replace any other.
_PART_NAME = re.compile(r"greencast-[\w.]+-[0-9a-f]{16}\.(npz|txt|onnx)")


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def validate_destination(directory: Path) -> None:
    """Refuse to replace a `model.json` that something else wrote."""
    path = directory / MANIFEST_NAME
    if path.exists() and f'"{KIND}"'.encode() not in path.read_bytes():
        raise InputError(f"{path} is not a greencast model, and would be overwritten. Choose another directory.")


def write_model(directory: Path, manifest: Manifest, parts: Mapping[str, bytes], replace: bool = False) -> None:
    """Write `manifest` with its checksum, and each of `parts` under the name that `manifest["files"]` gives its role.

    Without `replace`, a model of a few days does not replace one of many.
    """
    checksum = compute_digest(json.dumps(manifest).encode())
    content = json.dumps(manifest | {"checksum": checksum}, indent=1, ensure_ascii=False).encode()
    with lock_directory(directory):
        validate_destination(directory)
        if not replace:
            _reject_shorter_training(directory, _count_training_days(manifest))
        for role, part in parts.items():
            write_atomically(directory / manifest["files"][role], part)
        write_atomically(directory / MANIFEST_NAME, content + b"\n")
        for path in directory.iterdir():
            if _PART_NAME.fullmatch(path.name) and path.name not in manifest.get("files", {}).values():
                path.unlink()


def read_model[Model](directory: Path, restore: Callable[[Manifest, dict[str, bytes]], Model]) -> Model:
    """Verify the model in `directory`, and return what `restore` makes of its manifest and its parts by role."""
    path = directory / MANIFEST_NAME
    if not path.is_file():
        raise InputError(f"{directory} holds no {MANIFEST_NAME}. Make a model with: greencast fit FILE --out DIR")
    content = path.read_bytes()
    try:
        manifest = json.loads(content)
        if manifest["format"] > LATEST_FORMAT:
            raise InputError(
                f"The model in {directory} has format {manifest['format']}, newer than this greencast reads "
                f"({LATEST_FORMAT}). Upgrade greencast, or fit the model again."
            )
        if manifest.pop("checksum") != compute_digest(json.dumps(manifest).encode()):
            raise ValueError(f"{MANIFEST_NAME} does not match its checksum")
        parts = {role: _read_part(directory, name) for role, name in manifest.get("files", {}).items()}
        return restore(manifest, parts)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        if path.read_bytes() != content:  # A concurrent fit replaced the model.
            return read_model(directory, restore)
        raise InputError(f"The model in {directory} is damaged ({error}). Restore it, or fit it again.") from error


def _read_part(directory: Path, name: str) -> bytes:
    if not _PART_NAME.fullmatch(name) or compute_digest(content := (directory / name).read_bytes()) not in name:
        raise ValueError(f"{name} does not match its checksum")
    return content


def _count_training_days(manifest: Manifest) -> float:
    training = manifest["training"]
    return training.get("days") or (pd.Timestamp(training["end"]) - pd.Timestamp(training["start"])).days + 1


def _reject_shorter_training(directory: Path, days: float) -> None:
    try:
        stored_days = _count_training_days(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return
    if days < min(SUFFICIENT_DAYS, stored_days / 2):
        raise InputError(
            t"{directory} holds a model of {stored_days:.0f} days, and this history has only {days:.0f}, as after a "
            t"log was rotated. The old model is kept. Name the earlier files too, or pass {Parameter('replace', True)}."
        )
