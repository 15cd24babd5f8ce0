"""The record of a token's failed logins at Home Assistant, which limits how often it is tried again.

Home Assistant counts every 401 as a failed login, including an administrator's endpoint called with another user's
token. No REST call resets the count, and at `login_attempts_threshold` it bans the caller's IP address.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

import pandas as pd

from greencast.services.state_files import load_state, save_state

FILE_NAME = "home_assistant.json"
RETRY_DELAYS = [pd.Timedelta(days=days) for days in (0, 1, 7)]  # After each consecutive rejection; then never.


class LoginRecord:
    """What the server at `url` has answered to `token`. Without a `state_directory` it lasts for one process.

    Attributes:
        is_administrator: None until an administrator's endpoint has answered.
        rejection_times: The consecutive 401 responses from endpoints that are open to every user.
    """

    def __init__(self, url: str, token: str, state_directory: Path | None) -> None:
        self.path = state_directory / FILE_NAME if state_directory else None
        self._digest = hashlib.sha256(f"{url} {token}".encode(errors="replace")).hexdigest()
        self.is_administrator: bool | None = None
        self.rejection_times: list[pd.Timestamp] = []
        state = load_state(self.path) if self.path else {}
        if state.get("digest") == self._digest:
            with suppress(KeyError, TypeError, ValueError):
                self.is_administrator = state["is_administrator"]
                self.rejection_times = list(pd.to_datetime(state["rejection_times"], format="ISO8601", utc=True))

    def is_suspended(self, now: pd.Timestamp) -> bool:
        """Return whether the token must not be sent at `now`."""
        if not (count := len(self.rejection_times)):
            return False
        return count > len(RETRY_DELAYS) or abs(now - self.rejection_times[-1]) < RETRY_DELAYS[count - 1]

    def record_login(self, is_accepted: bool, now: pd.Timestamp) -> None:
        if self.rejection_times or not is_accepted:
            self.rejection_times = [] if is_accepted else [*self.rejection_times, now]
            self.save()

    def record_role(self, is_administrator: bool) -> None:
        if is_administrator != self.is_administrator:
            self.is_administrator = is_administrator
            self.save()

    def save(self) -> bool:
        """Return False if the record has a file that cannot be written."""
        times = [time.isoformat() for time in self.rejection_times]
        state = {"digest": self._digest, "is_administrator": self.is_administrator, "rejection_times": times}
        return not self.path or save_state(self.path, state)
