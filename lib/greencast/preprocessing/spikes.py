"""Causal detection of spikes: runs of readings that jump away from the level before them.

The readings after a jump are flagged until they return, or until there is evidence that the new level is real:

    jump                    accepted at
    up to twice `max_step`  the first reading if the humidity responds, otherwise the next one that differs from it
    larger                  the next reading that differs if the humidity responds, otherwise after 1 to 3 hours

Air that has just changed by so much keeps changing, so an exact repeat is no evidence. A coarse sensor's is,
after the smaller kind of jump.
"""

from math import sqrt
from statistics import median
from typing import NamedTuple

import numpy as np

from greencast.preprocessing.constant_runs import DAY_SECONDS, SATURATED_HUMIDITY, estimate_resolution

# The maximum change in ten minutes, in °C and %; it grows with the square root of the time since the last reading.
MAX_STEP = {"temperature": 8.0, "humidity": 35.0}
MIN_HUMIDITY_RESPONSE = 5.0  # Percentage points, against the direction of the temperature.
HISTORY_READINGS = 500
# An extreme jump is accepted after this many readings, within these bounds in seconds.
CONFIRMATION_READINGS = 6
MIN_CONFIRMATION_SECONDS, MAX_CONFIRMATION_SECONDS = 3600, 3 * 3600
MAX_HELD_SECONDS = 1800  # How long a logger that records only changes may repeat a real value after a jump.


class _LevelShift(NamedTuple):
    seconds: int
    before: float
    after: float


def detect_spikes(seconds: np.ndarray, values: np.ndarray, max_step: float, humidity: np.ndarray | None) -> np.ndarray:
    """Flag the spikes in `values`, which has no NaN. For a temperature, `humidity` is that of the same rows."""
    return _SpikeDetector(seconds, values, max_step, humidity).detect_all()


class _SpikeDetector:
    def __init__(self, seconds: np.ndarray, values: np.ndarray, max_step: float, humidity: np.ndarray | None) -> None:
        self.array = values
        # A memoryview yields Python numbers, which are several times faster than NumPy scalars.
        self.seconds = seconds.data
        self.values = values.data
        self.humidity = humidity
        self.max_step = max_step
        self.is_spike = np.zeros(len(values), bool)
        self.repeat_seconds: dict[int, float] = {}  # By the index of the first reading at a new level.

    def detect_all(self) -> np.ndarray:
        end = 0
        shift = None
        for start in (np.flatnonzero(np.abs(np.diff(self.array)) > self.max_step) + 1).tolist():
            if start <= end:
                continue
            if shift and self._is_reversal(shift, start):
                end = start
                # Only a level that lasted, such as a growth chamber's night, is expected to recur.
                is_level_shift = self.seconds[start] - shift.seconds >= MAX_CONFIRMATION_SECONDS
            else:
                end = self._find_end(start) if self._is_jump(start) else start
                self.is_spike[start:end] = True
                if end == len(self.values) or abs(self.values[end] - self.values[start - 1]) <= self.max_step:
                    continue
                is_level_shift = True
            shift = _LevelShift(self.seconds[end], self.values[start - 1], self.values[end]) if is_level_shift else None
        return self.is_spike

    def _compute_limit(self, earlier: int, later: int) -> float:
        return self.max_step * sqrt(max((self.seconds[later] - self.seconds[earlier]) / 600, 1))

    def _is_reversal(self, shift: _LevelShift, index: int) -> bool:
        """Return whether the reading at `index` undoes `shift` within a day, as when a door is closed again."""
        error = max(abs(self.values[index - 1] - shift.after), abs(self.values[index] - shift.before))
        return error <= self.max_step / 2 and self.seconds[index] - shift.seconds <= DAY_SECONDS

    def _is_jump(self, index: int) -> bool:
        """Return whether a reading is too far from both the previous one and the median of the previous three."""
        value = self.values[index]
        limit = self._compute_limit(index - 1, index)
        if abs(value - self.values[index - 1]) <= limit:
            return False
        rows = [max(index - lag, 0) for lag in (1, 2, 3)]
        return abs(value - median(self.values[index - 1 if self.is_spike[row] else row] for row in rows)) > limit

    def _find_end(self, start: int) -> int:
        """Return the index of the first valid reading from the jump at `start` on, or the number of readings."""
        values = self.values
        reference = start - 1
        if self._has_humidity_response(reference, start) and not self._is_extreme(reference, start):
            return start
        level_start = start
        for index in range(start + 1, len(values)):
            distance = abs(values[index] - values[reference])
            if distance <= self.max_step:
                return index
            if abs(values[index] - values[index - 1]) > self.max_step:
                is_approach = distance < abs(values[index - 1] - values[reference])
                is_reachable = distance <= self._compute_limit(reference, index)
                is_overdue = self.seconds[index] - self.seconds[start] > MAX_CONFIRMATION_SECONDS
                if is_reachable and (is_approach or is_overdue):
                    return index
                if abs(values[index] - values[index - 1]) > self._compute_limit(index - 1, index):
                    level_start = index
                    continue
            if self._is_confirmed(reference, level_start, index):
                return index
        return len(values)

    def _is_confirmed(self, reference: int, level_start: int, index: int) -> bool:
        """Return whether the readings from `level_start` to `index` show that their level is real."""
        elapsed = self.seconds[index] - self.seconds[level_start]
        is_repeat = self.values[index] == self.values[level_start]
        if is_repeat and elapsed < self._get_repeat_seconds(reference, level_start):
            return False
        if elapsed >= MAX_CONFIRMATION_SECONDS or not self._is_extreme(reference, level_start):
            return True
        is_sustained = elapsed >= MIN_CONFIRMATION_SECONDS and index - level_start >= CONFIRMATION_READINGS
        return is_sustained or self._has_humidity_response(reference, index)

    def _get_repeat_seconds(self, reference: int, index: int) -> float:
        if index not in self.repeat_seconds:
            self.repeat_seconds[index] = self._compute_repeat_seconds(reference, index)
        return self.repeat_seconds[index]

    def _compute_repeat_seconds(self, reference: int, index: int) -> float:
        """Return for how long exact repeats of the reading at `index` count as a fault."""
        history = self._get_history(reference)
        if self.values[index] >= SATURATED_HUMIDITY:
            return 0
        if estimate_resolution(history) > self.max_step / 20:
            return np.inf if self._is_extreme(reference, index) else 0
        changes = np.flatnonzero(np.diff(history))
        if len(changes) >= len(history) / 2:
            return np.inf
        # The logger holds its values, so the jump may have built up since the last change.
        last_change = reference - (len(history) - 2 - int(changes[-1]))
        is_gradual = abs(self.values[index] - self.values[reference]) <= self._compute_limit(last_change, index)
        return 0 if is_gradual else MAX_HELD_SECONDS

    def _is_extreme(self, reference: int, index: int) -> bool:
        """Return whether the change exceeds twice `max_step`, and twice the sensor's own largest changes."""
        change = abs(self.values[index] - self.values[reference])
        if change <= 2 * self.max_step or len(history := self._get_history(reference)) < 3:
            return False
        changes = np.abs(np.diff(history))
        return bool(np.count_nonzero(changes > change / 2) <= len(changes) // 100)

    def _has_humidity_response(self, reference: int, index: int) -> bool:
        """Cooling raises the relative humidity and warming lowers it, which a faulty thermometer does not."""
        if self.humidity is None:
            return False
        change = self.humidity[index] - self.humidity[reference]
        return bool((change if self.values[index] < self.values[reference] else -change) >= MIN_HUMIDITY_RESPONSE)

    def _get_history(self, reference: int) -> np.ndarray:
        rows = slice(max(reference - HISTORY_READINGS, 0), reference + 1)
        return self.array[rows][~self.is_spike[rows]]
