"""The command-line options that settle how a file is read, for `greencast` and for make's READ variable."""

import argparse
import shlex

from greencast.errors import InputError

READ_OPTIONS = {
    "time": ("COLUMN", "the time column, or 'DATE,TIME' for two"),
    "temperature": ("COLUMN", "the air temperature inside"),
    "humidity": ("COLUMN", "the relative humidity inside, or 'none'"),
    "unit": ("C|F|K", "the unit of the temperatures"),
    "date_order": ("dmy|mdy|ymd", "how to read a date such as 01/02/24"),
    "timezone": ("ZONE", "the greenhouse's time zone, such as Europe/Amsterdam or +01:00"),
    "sensor": ("NAME", "which of several sensors, greenhouses or sheets"),
    "encoding": ("NAME", "the text's encoding, such as gbk or cp949"),
}


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("to settle what the file leaves open")
    for name, (metavar, description) in READ_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=description)


def parse_read_options(text: str) -> dict[str, str]:
    """Return the options in a string such as "--unit F --date-order=dmy" as keyword arguments of `read`."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    add_read_options(parser)
    try:
        options = parser.parse_args(shlex.split(text))
    except (ValueError, argparse.ArgumentError) as error:
        raise InputError(f"READ should hold options and their values, as in READ='--unit F'; {error}.") from None
    return {name: value for name, value in vars(options).items() if value is not None}
