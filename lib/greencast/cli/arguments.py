"""The command line's options."""

import argparse
from pathlib import Path
from typing import Any

from greencast.cli import commands, compare_command, model_commands
from greencast.io.option_parser import add_read_options

COMMANDS = {
    "inspect": commands.inspect_files,
    "forecast": commands.write_outlook,
    "init": commands.create_site_file,
    "run": commands.run_site_file,
    "fit": model_commands.fit_model,
    "predict": model_commands.write_predictions,
    "backtest": model_commands.write_backtest,
    "compare": compare_command.write_comparison,
    "sample": commands.write_sample_file,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="greencast", description="Forecast a greenhouse's climate from its logger.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    subparsers = {}
    for name, command in COMMANDS.items():
        subparsers[name] = subcommands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparsers[name].set_defaults(command=command)

    def add(command_names: str, *flags: str, **options: Any) -> None:
        for name in command_names.split():
            subparsers[name].add_argument(*flags, **options)

    add("sample", "file", type=Path, metavar="FILE", help="the CSV file to write")
    add("sample", "--days", type=int, default=60, help="how many days (default 60)")
    add("init", "files", nargs="+", metavar="FILE", help="logger files, or the address of Home Assistant")
    add("init", "--out", type=Path, default=Path("site.toml"), metavar="FILE", help="the site file (default site.toml)")
    add("run", "site", type=Path, metavar="SITE_FILE", help="as written by init")
    add("inspect forecast fit predict backtest", "files", type=Path, nargs="+", metavar="FILE", help="logger exports")
    add("inspect forecast fit predict backtest run", "--json", action="store_true", help="print JSON")
    add("forecast fit backtest", "--out", type=Path, required=True, metavar="DIR", help="the output directory")
    add("forecast", "--all", action="store_true", help="every house in the files, with an index page")
    add("forecast fit predict backtest", "--weather", type=Path, metavar="FILE", help="past and forecast weather")
    add("forecast backtest", "--location", metavar="LAT,LON", help="fetch the weather from Open-Meteo")
    add("forecast fit predict backtest", "--setpoints", type=Path, metavar="FILE", help="planned setpoints")
    add("forecast", "--what-if", action="append", default=[], metavar="heating=-2", help="a second forecast")
    add("forecast backtest", "--hours", type=int, default=24, help="how far ahead, up to 72 (default 24)")
    add("forecast fit backtest", "--chronos", action="store_true", help="average with Chronos-2 (an extra; slow)")
    add("fit backtest", "--tune", action="store_true", help="adapt the network to this house, if that helps")
    add("fit", "--replace", action="store_true", help="replace a saved model even if it is of far more days")
    add("backtest", "--test-days", type=int, default=14, metavar="N", help="days to test (default 14)")
    add("forecast", "--model", type=Path, metavar="DIR", help="a saved model; without one, fit first")
    add("forecast", "--crop", default="tomato", help="tomato (default), cucumber, pepper, lettuce, strawberry or frost")
    add("forecast", "--heat", type=float, metavar="DEGREES", help="warn above this temperature")
    add("forecast", "--cold", type=float, metavar="DEGREES", help="warn below this temperature")
    add("forecast", "--humid", type=float, metavar="PERCENT", help="warn of hours above this humidity (default 90)")
    add("forecast", "--fahrenheit", action="store_true", default=None, help="°F on the page and in the options")
    add("forecast", "--celsius", action="store_false", dest="fahrenheit", default=None, help="a °C page from a °F file")
    add("forecast", "--notify", metavar="URL", help="post new alerts to an ntfy topic or a webhook")
    add(
        "forecast run", "--fail-on", choices=["now", "likely", "possible"], help="exit with 3 at such an alert or worse"
    )
    add("predict", "--model", type=Path, required=True, metavar="DIR", help="a saved model of any method")
    add("predict", "--out", type=Path, required=True, metavar="FILE", help="the CSV file to write")
    _add_method_options(subparsers["fit"], "to fit a model of your choice, for predict")
    _add_compare_options(subparsers["compare"])
    for name in ["inspect", "forecast", "init", "fit", "predict", "backtest"]:
        add_read_options(subparsers[name])
    return parser


def _add_method_options(parser: argparse.ArgumentParser, title: str, omitted_names: tuple[str, ...] = ()) -> None:
    group = parser.add_argument_group(title)
    for name, (metavar, value_type, description) in model_commands.METHOD_OPTIONS.items():
        if name not in omitted_names:
            action: Any = "append" if value_type is list else "store"
            flag, value_type = f"--{name.replace('_', '-')}", str if value_type is list else value_type
            group.add_argument(flag, metavar=metavar, type=value_type, action=action, help=description)


def _add_compare_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="logger exports of one house")
    add("--out", type=Path, required=True, metavar="DIR", help="the output directory")
    add("--json", action="store_true", help="print JSON")
    add("--methods", action="append", metavar="A,B", help="the models, such as ridge,tcn,chronos; 'default' is seven")
    add("--baseline", metavar="NAME", help="the method that ratios and p-values refer to (default the best)")
    add("--weather", type=Path, metavar="FILE", help="outside weather, for covariates")
    add("--setpoints", type=Path, metavar="FILE", help="setpoints, for covariates")
    add("--folds", type=int, default=8, metavar="N", help="test folds, spread over the record (default 8)")
    add("--test-days", type=int, default=6, metavar="N", help="days in a fold (default 6)")
    add("--recent", action="store_true", help="consecutive folds at the end of the record")
    add("--origin-stride", type=int, default=1, metavar="N", help="forecast from every Nth step, for slow models")
    add("--optimiser", metavar="NAME", help="tune every model with IPSO, PSO, SSA, TPE or random")
    add("--particles", type=int, metavar="N", help="each model's candidates per round of tuning (default 5)")
    add("--iterations", type=int, metavar="N", help="rounds of tuning (default 4)")
    add("--covariate-gains", action="store_true", help="also run without the covariates, and report their gain")
    add("--transfer-from", type=Path, action="append", metavar="FILE", help="also train on this other house")
    add("--cache", type=Path, metavar="DIR", help="store finished folds and trials there, and resume from them")
    add("--workers", type=int, metavar="N", help="worker processes (default one per core)")
    _add_method_options(parser, "the task and the models' hyperparameters", ("method",))
    add_read_options(parser)
