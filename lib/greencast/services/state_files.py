"""Private JSON files that carry a client's state between runs. No run depends on reading or writing one."""

import json
from pathlib import Path
from typing import Any

from greencast.files import write_atomically


def load_state(path: Path) -> dict[str, Any]:
    """Return the JSON object at `path`, or {} if it is missing or invalid."""
    try:
        state = json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
    return state if isinstance(state, dict) else {}


def save_state(path: Path, state: dict[str, Any]) -> bool:
    """Write `state` to `path` with mode 0600, and return whether that succeeded."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        path.chmod(0o600)
        write_atomically(path, json.dumps(state).encode())
    except OSError:
        return False
    return True
