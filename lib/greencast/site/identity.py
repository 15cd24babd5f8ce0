"""Which houses a site has had, so that each keeps its name and directory until the user removes it."""

from typing import NamedTuple

from greencast.io.house_detection import DetectedHouse
from greencast.outlook import failure
from greencast.outlook.overview import Failure
from greencast.site.configuration import SiteConfig


class KnownHouse(NamedTuple):
    slug: str
    temperature_header: str | None  # None if the house has never been forecast.


def load_known_houses(site: SiteConfig) -> dict[str, KnownHouse]:
    """Return the houses that have a directory, by name. Deleting its directory is how a user removes a house."""
    paths = sorted(site.output_directory.glob("*/outlook.json")) if site.has_overview else []
    summaries = {
        path.parent.name: summary
        for path in paths
        if not (path.parent / site.state_directory.name).exists()  # The output of another command.
        if (summary := failure.load_summary(path))
    }
    return {
        summary["house"]: KnownHouse(slug, summary.get("columns", {}).get("temperature"))
        for slug, summary in sorted(summaries.items(), key=lambda item: item[1].get("written", ""))
    }


def restore_names(detected: list[DetectedHouse], known_houses: dict[str, KnownHouse]) -> list[DetectedHouse]:
    """Give a new house the name of a missing one, if it differs only by other houses having left or joined its file."""
    names = {house.name for house in detected}
    missing = {name: house.temperature_header for name, house in known_houses.items() if name not in names}
    restored = []
    for house in detected:
        header = house.options.temperature
        file_names = [layout.title for layout in house.layouts if header and missing.get(layout.title) == header]
        aliases = [name for name in [*house.aliases, *file_names] if name in missing]
        if aliases and house.name not in known_houses:
            del missing[aliases[0]]
            house = house._replace(name=aliases[0])
        restored.append(house)
    return restored


def find_missing_houses(known_houses: dict[str, KnownHouse], names: set[str]) -> list[Failure]:
    """Return a Failure for each house that has had a forecast and is not in `names`."""
    return [
        Failure(name, f"It is no longer in the files. If it is gone for good, delete its directory, “{house.slug}”.")
        for name, house in known_houses.items()
        if name not in names and house.temperature_header
    ]
