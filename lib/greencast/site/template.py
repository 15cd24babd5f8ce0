"""`greencast init`: a commented site file with the detected houses."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from greencast.errors import InputError, Parameter
from greencast.io import columns, house_detection, reader
from greencast.io.options import ReadOptions
from greencast.outlook.crops import CROPS
from greencast.services import http
from greencast.services.home_assistant import HomeAssistant
from greencast.site import site_file

HEADER = f"""\
# Paths are relative to this file. docs/unattended.md explains every key.
format = {site_file.FORMAT}
out = "{site_file.DEFAULT_OUTPUT_DIRECTORY}"    # index.html, and a directory for each house
crop = "tomato"    # {", ".join(CROPS)}; a house may name its own

# Tomorrow's weather is the largest gain in accuracy. Open-Meteo's free service is for non-commercial use;
# put a subscriber's key in GREENCAST_WEATHER_KEY.
# location = {{location}}

# An ntfy topic or any webhook. "$NAME" reads the address from that environment variable.
# notify = "https://ntfy.sh/a-topic-nobody-can-guess"

# hours = 24          # up to 72
# fahrenheit = true   # for the pages, and for heat, cold and what_if below
"""
HOUSE_EXAMPLES = [
    "cold = 10           # and heat and humid, in place of the crop's limits",
    "what_if = { heating = -2 }",
]
LOCATION_EXAMPLE = "[52.03, 4.53]   # latitude, longitude"


def write_site_file(sources: list[str], options: ReadOptions, path: Path) -> list[str]:
    """Write a new site file at `path` from logger files or a Home Assistant URL, and return the houses' names.

    Its mode is 0600, since it is where the location and the address to notify are written.
    """
    if path.exists():
        advice = t"Edit it, or choose another name with {Parameter('out')}."
        raise InputError(t"{path} exists, and is left as it is. {advice}")
    if sources[0].startswith(("http://", "https://")):
        location, entries = _scan_home_assistant(sources[0])
        document = _build_document(path.name, location, sources[0], entries)
    else:
        entries = _scan_files(sources, options, path)
        document = _build_document(path.name, LOCATION_EXAMPLE, None, entries)
    try:
        content = tomlkit.dumps(document).encode()
    except UnicodeEncodeError:
        raise InputError("A file's name is not valid UTF-8, which a site file requires. Rename the file.") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
    return [str(entry["name"]) for entry in entries]


def _build_document(
    file_name: str, location: str, url: str | None, entries: list[dict[str, Any]]
) -> tomlkit.TOMLDocument:
    usage = f"# Run this with: greencast run {tomlkit.string(file_name).as_string()[1:-1]}\n"
    document = tomlkit.parse(usage + HEADER.format(location=location))
    if url:
        section = tomlkit.table().add("url", url).add(tomlkit.comment("publish = true      # the forecast as sensors"))
        document["home_assistant"] = section.comment("The token is read from GREENCAST_HA_TOKEN.")
        advice = "Delete the sensors that are not in a greenhouse."
    else:
        advice = 'In files, a pattern such as "logs/*.csv" takes in rotated logs.'
    document.add(tomlkit.nl()).add(tomlkit.comment(advice))
    tables = [_build_house_table(entry) for entry in entries]
    for example in HOUSE_EXAMPLES:
        tables[0].add(tomlkit.comment(example))
    document["house"] = houses = tomlkit.aot()
    houses.extend(tables)
    return document


def _build_house_table(entry: dict[str, Any]) -> Table:
    table = tomlkit.table()
    for key, value in entry.items():
        if isinstance(value, dict):
            inline_table = tomlkit.inline_table()
            inline_table.update(value)
            table[key] = inline_table
        elif value:
            table[key] = value
    return table


def _scan_files(sources: list[str], options: ReadOptions, path: Path) -> list[dict[str, Any]]:
    relative_paths = {
        layout: os.path.relpath(Path(source).expanduser().resolve(), path.parent.resolve())
        for source in sources
        for layout in reader.open_layouts(source, options)
    }
    entries: list[dict[str, Any]] = []
    for house in house_detection.find_houses(list(relative_paths), options):
        if not house.options.temperature and not house.options.sensor:
            reader.assemble_inspection(house.layouts, house.options)  # Raises now if the file is ambiguous.
        files = list(dict.fromkeys(relative_paths[layout] for layout in house.layouts))
        sheet = house.layouts[0].title if house.layouts[0].sheet.name.endswith("]") else None
        sensor = house.options.sensor or sheet
        entries.append({"name": house.name, "files": files, **asdict(house.options), "sensor": sensor})
    return entries


def _scan_home_assistant(url: str) -> tuple[str, list[dict[str, Any]]]:
    """Return the server's location, and a house entry for each inside air-temperature sensor and its humidity."""
    client = HomeAssistant(http.validate_url(url, "Home Assistant's address"))
    entity_ids = {}
    for entity, state in client.states.items():
        device_class = state["attributes"].get("device_class")
        if device_class in ("temperature", "humidity") and "sensor.greencast_" not in entity:
            entity_ids[f"{entity} {device_class}"] = entity
    roles = ["temperature", "humidity", "outside_temperature"]
    temperatures, humidities, outside = (columns.find_measuring_headers(list(entity_ids), role) for role in roles)
    entries: list[dict[str, Any]] = []
    for header in temperatures:
        candidates = [[header], columns.select_same_house_headers(humidities, header, temperatures), outside]
        matches = zip(roles, candidates, strict=True)
        entities = {role: entity_ids[headers[0]] for role, headers in matches if len(headers) == 1}
        name = house_detection.extract_house_name(entity_ids[header]) or entity_ids[header]
        entries.append({"name": name, "entities": entities})
    if not entries:
        raise InputError("Home Assistant has no sensor of air temperature inside.")
    coordinates = f"[{client.config['latitude']:.2f}, {client.config['longitude']:.2f}]"
    return f"{coordinates}   # Home Assistant's", entries
