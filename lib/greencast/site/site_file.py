"""Parses `site.toml`. Every error names its key, and none repeats a value that could be a secret."""

import glob
import os
import tomllib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greencast.errors import InputError
from greencast.io.options import ReadOptions
from greencast.io.time_columns import parse_timezone_name
from greencast.models.pretrained.forecast_tables import validate_horizon_hours
from greencast.outlook import crops, what_if
from greencast.services import http
from greencast.services.home_assistant import ENTITY_PATTERN
from greencast.services.notifications import Channel
from greencast.services.open_meteo import Location
from greencast.site.configuration import HouseConfig, SiteConfig
from greencast.site.site_recovery import find_values

if TYPE_CHECKING:
    from greencast.site.site_schema import HouseTable, SiteTable

FORMAT = 1
DEFAULT_OUTPUT_DIRECTORY = "outlook"


def load_minimal_config(path: Path) -> SiteConfig:
    """Return a configuration of only `out` and `notify`, as far as they can be read. It never raises."""
    content = b""
    with suppress(OSError):
        content = path.read_bytes()
    site = SiteConfig(path.parent / DEFAULT_OUTPUT_DIRECTORY, [])
    # In reverse, so that the first valid value is the one that remains.
    for value in reversed(find_values(content, "out")):
        with suppress(InputError):
            site = replace(site, output_directory=_resolve_path(path, value))
    for value in reversed(find_values(content, "notify")):
        with suppress(InputError):
            site = replace(site, channel=Channel.from_address(_expand_variable(value)))
    return site


def parse_site_config(path: Path, site: SiteConfig) -> SiteConfig:
    """Validate the site file at `path`, and return the minimal `site` completed with it."""
    from greencast.site.site_schema import HouseTable, validate_document

    document = _load_document(path)
    with _label_errors(path, "format"):
        if isinstance(version := document.get("format"), int) and version > FORMAT:
            raise InputError(f"It is newer than this greencast reads ({FORMAT}). Upgrade greencast.")
    table = validate_document(document, path.name)
    with _label_errors(path, "out"):
        output_directory = _resolve_path(path, DEFAULT_OUTPUT_DIRECTORY if table.out is None else table.out)
    with _label_errors(path, "notify"):
        channel = None if table.notify is None else Channel.from_address(_expand_variable(table.notify))
    with _label_errors(path, "hours"):
        validate_horizon_hours(table.hours)
    with _label_errors(path, "location"):
        location = None if table.location is None else Location.from_value(table.location)
    with _label_errors(path, "home_assistant.url"):
        has_server = bool(table.home_assistant.model_fields_set)
        url = http.validate_url(_expand_variable(table.home_assistant.url), "It") if has_server else None
    with _label_errors(path, "weather"):
        weather = None if table.weather is None else _resolve_path(path, table.weather)
        if location and weather:
            raise InputError("Give a weather file or a location, not both.")
    has_house_list = "house" in document
    houses = [
        _parse_house(path, f"house[{number}]." if has_house_list else "", entry, table)
        for number, entry in enumerate(table.house or [HouseTable()], 1)
    ]
    names = [house.name for house in houses]
    for number, house in enumerate(houses, 1):
        with _label_errors(path, f"house[{number}].name"):
            if has_house_list and (not house.name or names.count(house.name) > 1):
                raise InputError("Each house needs a name of its own.")
        with _label_errors(path, f"house[{number}].entities"):
            if house.entities and not url:
                raise InputError("They need a [home_assistant] section with a url.")
    return replace(
        site,
        output_directory=output_directory,
        houses=houses,
        detect_houses=not has_house_list,
        hours=table.hours,
        fahrenheit=table.fahrenheit,
        chronos=table.chronos,
        weather=weather,
        location=location,
        channel=channel,
        home_assistant_url=url,
        publish=table.home_assistant.publish,
    )


def _load_document(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not valid TOML: it should be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.") from None


def _parse_house(path: Path, prefix: str, entry: HouseTable, site: SiteTable) -> HouseConfig:
    """Validate the values of `entry`, whose keys start with `prefix`, with those of `site` as defaults."""
    own_keys = entry.model_fields_set
    inherited_keys = (site.model_fields_set & set(type(entry).model_fields)) - own_keys
    house = entry.model_copy(update={key: getattr(site, key) for key in inherited_keys})
    fahrenheit = bool(site.fahrenheit)

    def label_errors(*keys: str) -> AbstractContextManager[None]:
        labels = [(prefix if key in own_keys else "") + key for key in keys if key in own_keys | inherited_keys]
        return _label_errors(path, " or ".join(labels) or prefix + keys[0])

    with label_errors("crop"):
        crops.thresholds(house.crop)
    with label_errors("heat", "cold", "humid"):
        limits = {"heat": house.heat, "cold": house.cold, "humid": house.humid}
        thresholds = crops.thresholds(house.crop, fahrenheit=fahrenheit, **limits)
    read_options = {field.name: getattr(house, field.name) for field in fields(ReadOptions)}
    for key, value in read_options.items():
        with label_errors(key):
            ReadOptions.from_mapping({key: value})
    with label_errors("timezone"):
        if house.timezone is not None:
            parse_timezone_name(house.timezone)
    with label_errors("what_if"):
        changes = what_if.validate_changes(house.what_if, fahrenheit)
    with label_errors("entities"):
        entities = house.model_dump(include={"entities"}, exclude_none=True)["entities"]
        if entities and not ("temperature" in entities and all(map(ENTITY_PATTERN.fullmatch, entities.values()))):
            raise InputError('They should be like { temperature = "sensor.greenhouse_temperature" }.')
    with label_errors("files"):
        if not entities and not house.files:
            raise InputError('It should name the logger files, such as "logs/*.csv".')
        patterns = [] if entities else [house.files] if isinstance(house.files, str) else house.files
        files = [file for pattern in patterns for file in _expand_pattern(_resolve_path(path, pattern))]
    with label_errors("model"):
        model = None if house.model is None else _resolve_path(path, house.model)
    with label_errors("setpoints"):
        setpoints = None if house.setpoints is None else _resolve_path(path, house.setpoints)
    options = ReadOptions.from_mapping(read_options)
    return HouseConfig(house.name, thresholds, files, options, entities, model, setpoints, changes)


def _expand_pattern(pattern: Path) -> list[Path]:
    """Return the sorted matches of `pattern`, or itself if there are none. An existing name is never a pattern."""
    matches = [Path()]
    for part in pattern.parts:
        matches = [directory / name for directory in matches for name in _match_names(directory, part)]
    return sorted(matches) or [pattern]


def _match_names(directory: Path, pattern: str) -> list[str]:
    """Match one path component. If brackets match nothing as a character class, they are literal."""
    if (directory / pattern).exists():
        return [pattern]
    return glob.glob(pattern, root_dir=directory) or glob.glob(pattern.replace("[", "[[]"), root_dir=directory)


@contextmanager
def _label_errors(path: Path, key: str) -> Iterator[None]:
    """Prefix an InputError with the file and `key`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}, key {key}: {error.format_for_site_file()}") from None


def _resolve_path(site_file: Path, value: str) -> Path:
    """Resolve `value` relative to `site_file`, so that cron's working directory does not matter."""
    if "\0" in value:
        raise InputError("A path cannot contain a null character.")
    try:
        return site_file.parent / Path(value).expanduser()
    except RuntimeError:
        raise InputError("It starts with ~, but there is no such home directory.") from None


def _expand_variable(value: str) -> str:
    """Replace a `value` of the form "$NAME" with that environment variable."""
    if not value.startswith("$"):
        return value
    name = value[1:].strip("{}")
    if expanded := os.environ.get(name):
        return expanded
    raise InputError(
        f"The variable {name} is not set." if name.isidentifier() else "A $ should precede a variable's name."
    )
