"""The configuration of a run, from a site file or the command line."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from greencast.errors import InputError
from greencast.io.house_detection import extract_house_name, strip_date
from greencast.io.options import ReadOptions
from greencast.models.pretrained.risks import Thresholds
from greencast.outlook.formatting import format_timestamps
from greencast.services.notifications import Channel
from greencast.services.open_meteo import Location


@dataclass(frozen=True)
class HouseConfig:
    name: str | None  # None uses the sensor's or the file's name.
    thresholds: Thresholds
    files: list[Path] = field(default_factory=list)
    options: ReadOptions = field(default_factory=ReadOptions)
    entities: dict[str, str] = field(default_factory=dict)  # Home Assistant entity IDs, by column name.
    model: Path | None = None
    setpoints: Path | None = None
    what_if: dict[str, float] = field(default_factory=dict)

    @property
    def title(self) -> str:
        """The house's key in the archive. It depends on neither the file's content nor a date in its name."""
        column = extract_house_name(self.options.temperature or "")
        return self.name or self.options.sensor or column or strip_date(self.files[0].stem) or "Greenhouse"


@dataclass(frozen=True)
class SiteConfig:
    output_directory: Path
    houses: list[HouseConfig]
    has_overview: bool = True  # An index page and a subdirectory per house, rather than one house's files.
    detect_houses: bool = False  # Whether the single entry of `houses` expands to every house in its files.
    hours: int = 24
    fahrenheit: bool | None = None
    chronos: bool = False
    weather: Path | None = None
    location: Location | None = None
    channel: Channel | None = None
    home_assistant_url: str | None = field(default=None, repr=False)
    publish: bool = False
    has_site_file: bool = False

    @property
    def title(self) -> str:
        """The name under which a failure of the whole run is reported."""
        return "All houses" if self.has_overview or not self.houses else self.houses[0].title

    def describe_error(self, error: Exception) -> str:
        """Return the reason of a failure for a grower, with options spelled as they are set for this site."""
        if isinstance(error, InputError):
            return format_timestamps(error.format_for_site_file() if self.has_site_file else error.message)
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename} cannot be used: {error.strerror}."
        return f"greencast met an error of its own ({type(error).__name__}: {error})."

    @property
    def state_directory(self) -> Path:
        """Holds the archive and the weather cache."""
        return self.output_directory / ".greencast"


def make_slugs(names: list[str], character_class: str = r"\w", known: Mapping[str, str] | None = None) -> list[str]:
    """Return a unique slug of `character_class` and hyphens per name. Empty or colliding slugs get a hash suffix.

    A name in `known` keeps the slug that it has there.
    """
    known = known or {}
    slugs = {name: re.sub(rf"[^{character_class}]+", "-", name.lower()).strip("-")[:50] for name in names}
    counts = Counter([*known.values(), *(slug for name, slug in slugs.items() if name not in known)])
    for name, slug in slugs.items():
        if not slug or counts[slug] > 1:
            slugs[name] = f"{slug or 'house'}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"
    return [known.get(name, slugs[name]) for name in names]
