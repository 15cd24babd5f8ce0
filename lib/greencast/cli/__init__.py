"""The `greencast` command. Each subcommand imports what it needs when it runs, so that start-up is quick."""

import io
import sys
from collections.abc import Sequence

from greencast.cli.arguments import build_parser
from greencast.errors import InputError
from greencast.io.option_parser import READ_OPTIONS


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status; 2 means that the input needs attention."""
    options = build_parser().parse_args(arguments)
    options.read_options = {name: getattr(options, name, None) for name in READ_OPTIONS}
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return int(options.command(options) or 0)
    except (InputError, OSError) as error:
        print(f"greencast: {error.message if isinstance(error, InputError) else error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
