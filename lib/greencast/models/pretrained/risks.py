"""The risks that have a probability. Each is defined on the hourly extreme, since a mean hides a peak."""

from typing import NamedTuple

from greencast.models.pretrained.hourly import HIGH, LOW


class Thresholds(NamedTuple):
    """An infinite threshold disables its risk."""

    heat: float  # °C
    cold: float  # °C
    humid: float = 90.0  # %
    crop: str = ""


class Risk(NamedTuple):
    target: str
    extreme: int  # HIGH rises above its threshold, LOW falls below it.


RISKS = {"heat": Risk("temperature", HIGH), "cold": Risk("temperature", LOW), "humid": Risk("humidity", HIGH)}
