"""The subcommands for growers. Each prints its result, and may return an exit status."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from greencast.errors import InputError

if TYPE_CHECKING:
    from greencast.site.runner import SiteRunResult

FAILED, ALERT, UNDELIVERED = 2, 3, 4


def inspect_files(options: Namespace) -> None:
    """Say how a file is read, and what cleaning removes."""
    from greencast.io.reader import inspect

    inspection = inspect(options.files, **options.read_options)
    print(json.dumps(inspection.summary(), indent=1) if options.json else inspection)


def write_outlook(options: Namespace) -> int:
    """Write the next hours' forecast and a report."""
    import pandas as pd

    from greencast.io.options import ReadOptions
    from greencast.models.pretrained.forecast_tables import validate_horizon_hours
    from greencast.outlook import builder, crops, what_if
    from greencast.services.notifications import Channel
    from greencast.services.open_meteo import Location
    from greencast.site.configuration import HouseConfig, SiteConfig
    from greencast.site.runner import report_failure, run_site

    validate_paths(options, [options.out / name for name in [*builder.FILES, "index.html"]])
    now = pd.Timestamp.now("UTC")
    fahrenheit = bool(options.fahrenheit)
    channel = Channel.from_address(options.notify) if options.notify else None
    # Enough to name the house in a failure message, should the other options be invalid.
    naming_options = ReadOptions(sensor=options.sensor, temperature=options.temperature)
    house = HouseConfig(None, crops.thresholds(), options.files, naming_options)
    with report_failure(SiteConfig(options.out, [house], options.all, channel=channel), now):
        validate_horizon_hours(options.hours)
        if options.all and (options.model or options.setpoints or options.sensor):
            raise InputError(
                "A model, setpoints or a sensor belong to one house. With --all, name them in a site file."
            )
        limits = {name: getattr(options, name) for name in ["heat", "cold", "humid"]}
        thresholds = crops.thresholds(options.crop, **limits, fahrenheit=fahrenheit)
        changes = what_if.parse_changes(options.what_if, fahrenheit)
        read_options = ReadOptions.from_mapping(options.read_options)
        location = Location.from_value(options.location) if options.location else None
    house = HouseConfig(None, thresholds, options.files, read_options, {}, options.model, options.setpoints, changes)
    shared = {name: getattr(options, name) for name in ["hours", "fahrenheit", "chronos", "weather"]}
    site = SiteConfig(options.out, [house], options.all, options.all, location=location, channel=channel, **shared)
    return _report_result(run_site(site, now), options)


def create_site_file(options: Namespace) -> None:
    """Write a site file with the houses in some logger files."""
    from greencast.io.options import ReadOptions
    from greencast.site.template import write_site_file

    names = write_site_file(options.files, ReadOptions.from_mapping(options.read_options), options.out)
    print(f"Found: {', '.join(names)}.\nSet the crop and location in {options.out}, then: greencast run {options.out}")


def run_site_file(options: Namespace) -> int:
    """Do all that a site file describes: every house, the weather, the alerts."""
    from greencast.site.runner import run

    return _report_result(run(options.site), options)


def write_sample_file(options: Namespace) -> None:
    """Write a simulated logger file to try."""
    from greencast.simulation.sample import write_sample

    write_sample(options.file, options.days)
    print(f"Wrote {options.days} days of simulated readings to {options.file}")


def validate_paths(options: Namespace, output_paths: list[Path]) -> None:
    """Reject two sources of weather, and an output that is also an input."""
    if options.weather and getattr(options, "location", None):
        raise InputError("Give a weather file or a location, not both.")
    for path in filter(None, [*options.files, options.weather, options.setpoints]):
        if path.expanduser().resolve() in map(Path.resolve, output_paths):
            raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")


def _report_result(result: SiteRunResult, options: Namespace) -> int:
    from greencast.outlook.alerts import LEVELS
    from greencast.outlook.overview import Failure
    from greencast.outlook.text import format_brief_summary

    failures = {slug: house for slug, house in result.houses.items() if isinstance(house, Failure)}
    outlooks = {slug: house for slug, house in result.houses.items() if not isinstance(house, Failure)}
    if "" in outlooks:
        print(json.dumps(outlooks[""].summary(), indent=1) if options.json else f"{outlooks['']}\n\n{result.page}")
    elif options.json:
        failed = {slug: {"house": item.house, "failed": {"message": item.reason}} for slug, item in failures.items()}
        print(json.dumps([failed.get(slug) or outlooks[slug].summary() for slug in result.houses], indent=1))
    else:
        print(*(line for outlook in outlooks.values() for line in format_brief_summary(outlook)), result.page, sep="\n")
    problems = [f"{failure.house}: {failure.reason}" for failure in failures.values()] + result.unsaved
    for problem in problems + result.undelivered:
        print(f"greencast: {problem}", file=sys.stderr)
    ranks = [LEVELS.index(alert.level) for outlook in outlooks.values() for alert in outlook.alerts]
    if options.fail_on and min(ranks, default=len(LEVELS)) <= LEVELS.index(options.fail_on):
        return ALERT
    return FAILED if problems else UNDELIVERED if result.undelivered else 0
