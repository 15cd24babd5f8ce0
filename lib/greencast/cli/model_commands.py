"""The subcommands that fit, apply and score a model."""

import ast
import json
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from greencast.cli.commands import validate_paths
from greencast.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from greencast.evaluation.task import ForecastTask
    from greencast.io.inspection import Inspection

METHOD_OPTIONS = {
    "method": ("NAME", str, "ipso-lstm, lightgbm, ridge or another; without it, the outlook's forecaster"),
    "target": ("COLUMNS", list, "the columns to forecast, by name or header (default temperature)"),
    "step": ("STEP", str, "such as 10min (default 1h, or the logger's interval if that is longer)"),
    "horizon": ("N", int, "how many steps ahead (default 1); 0 estimates the target from the covariates"),
    "lookback": ("N", int, "the steps in an input window"),
    "covariates": ("COLUMNS", list, "inputs that are known up to the origin"),
    "future_covariates": ("COLUMNS", list, "inputs that are also known over the horizon"),
    "preprocessing": ("default|paper", str, "'paper' gives a paper's literal inputs"),
    "seed": ("N", int, "of the search and the training (default 0)"),
    "set": ("NAME=VALUE", list, "any other hyperparameter, such as particles=20; in compare, gru.units=16 too"),
}


def fit_model(options: Namespace) -> None:
    """Fit a model to a house, and save it."""
    from greencast.models.storage import validate_destination

    validate_destination(options.out)
    if options.method:
        return _fit_method(options)
    if names := [name for name in [*METHOD_OPTIONS, "setpoints"] if getattr(options, name) is not None]:
        raise InputError(f"--{names[0].replace('_', '-')} needs --method, such as --method ipso-lstm.")
    return _fit_forecaster(options)


def write_predictions(options: Namespace) -> None:
    """Write the forecast table of a saved model, from the file's last complete step."""
    from greencast.files import write_table
    from greencast.io.selection import inspect_with_columns
    from greencast.models.registry import load_model

    validate_paths(options, [options.out])
    model = load_model(options.model)
    inspection = inspect_with_columns(options.files, options.read_options, model.task.columns)
    forecasts = model.predict(_join_covariate_files(inspection, options, model.task))
    write_table(options.out, forecasts)
    for note in inspection.list_column_choices():
        print(f"greencast: {note}", file=sys.stderr)
    origin = forecasts["origin"].max()
    for target in model.task.targets:
        if target not in forecasts["target"].array:
            print(f"greencast: {target} has no valid reading at {origin}, and is not forecast.", file=sys.stderr)
    if not model.task.future_covariates and inspection.end >= origin + 3 * model.task.step_length:
        print(f"greencast: the origin is {origin}, since the later readings are missing or faulty.", file=sys.stderr)
    if options.json:
        times = {name: forecasts[name].map(lambda time: time.isoformat()) for name in ["origin", "time"]}
        print(forecasts.assign(**times).to_json(orient="records", indent=1, double_precision=4))
    else:
        shown = forecasts[["time", "target", "predicted", "lower", "upper"]]
        print(
            shown.to_string(index=False, na_rep="", float_format="{:.2f}".format, max_rows=50), options.out, sep="\n\n"
        )


def write_backtest(options: Namespace) -> None:
    """Forecast the last days from every hour, with a model fitted before them."""
    from greencast.evaluation.metrics import compute_scores
    from greencast.files import write_table
    from greencast.io.options import ReadOptions
    from greencast.io.reader import open_layouts
    from greencast.io.validation import load_covariates
    from greencast.models.pretrained.forecaster import Forecaster
    from greencast.services.open_meteo import Location, fetch_timezone
    from greencast.site.archived_weather import ARCHIVED_FORECAST_LABELS, fetch_archived_forecasts
    from greencast.site.house_forecasts import inspect_in_local_timezone

    validate_paths(options, [output_path := options.out / "backtest.csv"])
    location = Location.from_value(options.location) if options.location else None
    read_options = ReadOptions.from_mapping(options.read_options)
    layouts = open_layouts(options.files, read_options)
    inspection, read_options = inspect_in_local_timezone(layouts, read_options, location and fetch_timezone(location))
    weather, setpoints = load_covariates(inspection, options.weather, options.setpoints, vars(read_options))
    if location:
        weather = fetch_archived_forecasts(location, inspection, options.test_days, options.hours)
    forecaster = Forecaster(chronos=options.chronos)
    forecasts = forecaster.backtest(
        inspection, options.test_days, options.hours, weather=weather, setpoints=setpoints, tune=options.tune
    )
    if location:
        forecasts = forecasts.replace({"model": ARCHIVED_FORECAST_LABELS})
    write_table(output_path, forecasts)
    scores = compute_scores(forecasts).filter(["MAE", "RMSE", "coverage"]).round(3)
    scores = scores.sort_index(level=0, sort_remaining=False)
    if options.json:
        print(scores.reset_index().to_json(orient="records", indent=1))
        return
    description = forecaster.description
    notes = [inspection.describe_sources(description["columns"]), *inspection.list_remarks(), *description["notes"]]
    notes += ["Weather data by Open-Meteo.com (CC BY 4.0)."] if location else []
    print(scores.to_string(na_rep=""), "", *notes, "", output_path, sep="\n")


def _fit_forecaster(options: Namespace) -> None:
    from greencast.io.reader import inspect
    from greencast.io.validation import load_covariates
    from greencast.models.pretrained.forecaster import Forecaster

    inspection = inspect(options.files, **options.read_options)
    weather, _ = load_covariates(inspection, options.weather, None, options.read_options)
    forecaster = Forecaster(chronos=options.chronos).fit(inspection, weather=weather, tune=options.tune)
    forecaster.save(options.out, replace=options.replace)
    description = forecaster.description
    lines = ["Fitted on {days:g} days, from {start} to {end}.".format(**description["training"])]
    lines += [inspection.describe_sources(description["columns"]), *inspection.list_remarks(), *description["notes"]]
    for target, scores in description["record"].items():
        errors = f"{scores['mae']:.2f} against {scores['mae_same_hour_yesterday']:.2f} {description['units'][target]}"
        lines.append(f"Day-ahead MAE of {target}: {errors} for the same hour yesterday.")
    print(json.dumps(description, indent=1) if options.json else "\n".join([*lines, f"Saved in {options.out}"]))


def read_task(options: Namespace) -> tuple[Inspection, ForecastTask, pd.DataFrame]:
    """Return the files' inspection, the task that the options describe, and the table with any covariate files."""
    from greencast.evaluation.task import ForecastTask
    from greencast.io.selection import inspect_with_columns, parse_names, resolve_column
    from greencast.preprocessing.cleaning import HOUR, infer_sampling_interval
    from greencast.schema import list_variables

    arguments = options.target or ["temperature"], options.covariates or [], options.future_covariates or []
    queries = [parse_names(",".join(values)) for values in arguments]
    inspection = inspect_with_columns(
        options.files, options.read_options, [name for group in queries for name in group]
    )
    external_names = list_variables("weather") * bool(options.weather)
    external_names += list_variables("setpoint") * bool(options.setpoints)
    targets, past, future = (
        [name if name in external_names else resolve_column(name, inspection) for name in group] for group in queries
    )
    task = ForecastTask(
        targets, 1 if options.horizon is None else options.horizon, "1h", options.lookback, past, future
    )
    interval = max(infer_sampling_interval(column.dropna().index) for _, column in inspection.table[targets].items())
    task = replace(task, step=options.step or f"{max(round(interval / HOUR), 1)}h")
    return inspection, task, _join_covariate_files(inspection, options, task)


def _fit_method(options: Namespace) -> None:
    from greencast.models.registry import create_model

    hyperparameters = {
        name: value for name in ["preprocessing", "tune", "chronos"] if (value := getattr(options, name))
    }
    hyperparameters |= {"seed": options.seed or 0} | dict(map(parse_hyperparameter, options.set or []))
    model = create_model(options.method, **hyperparameters)
    inspection, task, table = read_task(options)
    model.fit(table, task)
    model.save(options.out, replace=options.replace)
    selected = getattr(model, "best_params_", {})
    if options.json:
        print(json.dumps({"method": model.name, "task": asdict(task), "hyperparameters": selected}, indent=1))
        return
    lines = [f"Fitted {model.name} for {', '.join(task.targets)}, with a horizon of {task.horizon} × {task.step}."]
    lines.append(inspection.describe_sources([name for name in task.columns if name in inspection.columns]))
    for target, values in selected.items():
        lines.append(f"Selected for {target}: {', '.join(f'{name}={value:.3g}' for name, value in values.items())}.")
    print(*lines, *inspection.list_remarks(), f"Saved in {options.out}", sep="\n")


def _join_covariate_files(inspection: Inspection, options: Namespace, task: ForecastTask) -> pd.DataFrame:
    """Return the logger's table, continued by the task's columns from --weather and --setpoints."""
    from greencast.io.validation import load_covariates
    from greencast.preprocessing.resampling import extend_table

    table = inspection.table
    covariates = load_covariates(inspection, options.weather, options.setpoints, options.read_options)
    for flag, extension in zip(["--weather", "--setpoints"], covariates, strict=True):
        if extension is not None:
            if (extension := extension.filter(task.columns)).columns.empty:
                raise InputError(f"The model uses no column of {flag}. Name one in --future-covariates when fitting.")
            table = extend_table(table, extension, task.step_length, task.horizon, flag == "--setpoints")
    table.attrs = inspection.table.attrs
    return table


def parse_hyperparameter(assignment: str) -> tuple[str, Any]:
    name, separator, text = (part.strip() for part in assignment.partition("="))
    if not separator:
        raise InputError(f"--set should be NAME=VALUE, such as units=32; got {assignment!r}.")
    with suppress(ValueError, SyntaxError):
        return name, ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    return name, text
