"""The `compare` subcommand."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from greencast.cli.commands import validate_paths
from greencast.cli.model_commands import parse_hyperparameter, read_task
from greencast.errors import InputError, Parameter, require_extra

if TYPE_CHECKING:
    import pandas as pd

    from greencast.evaluation.experiments import Comparison
    from greencast.evaluation.task import ForecastTask

TABLE_NAMES = ["leaderboard", "by_horizon", "by_season", "significance", "backtest"]
TABLE_NAMES += ["covariate_gains", "covariate_backtest", "transfer", "transfer_backtest"]
FLOAT_FORMAT = "%.7g"


def write_comparison(options: Namespace) -> None:
    """Backtest several models on the same folds, and write their leaderboard."""
    with require_extra("train", "Comparing models"):
        from greencast.plots import apply_theme, render_png
        from greencast.plots.leaderboard import plot_by_horizon, plot_leaderboard
    from greencast.evaluation.experiments import build_input_sets
    from greencast.evaluation.ranking import compare_conditions, compare_models, compare_pairs
    from greencast.evaluation.ranking_text import LEGEND, format_conditions, format_leaderboard
    from greencast.files import write_atomically, write_table
    from greencast.workspace.table_export import to_latex

    paths = {name: options.out / f"{name}.csv" for name in TABLE_NAMES}
    input_files = [*options.files, *(options.transfer_from or [])]
    validate_paths(Namespace(**vars(options) | {"files": input_files}), list(paths.values()))
    comparison = _create_comparison(options)
    inspection, task, table = read_task(options)
    models = _select_models(options, task)
    baseline = _resolve_baseline(options.baseline, models, task)
    input_sets = build_input_sets(task) if options.covariate_gains else None
    sources = _read_sources(options, task)
    options.out.mkdir(parents=True, exist_ok=True)
    written_paths = []

    def write_tables(**tables: pd.DataFrame) -> None:
        for name, rows in tables.items():
            write_table(paths[name], rows.reset_index(drop=not any(rows.index.names)), FLOAT_FORMAT)
            written_paths.append(paths[name])

    def write_file(name: str, content: bytes) -> None:
        write_atomically(options.out / name, content)
        written_paths.append(options.out / name)

    forecasts = comparison.run_models(models, table, task)
    leaderboard, by_horizon, by_season = (compare_models(forecasts, by, baseline) for by in [(), "horizon", "season"])
    write_tables(leaderboard=leaderboard, by_horizon=by_horizon, by_season=by_season)
    write_tables(significance=compare_pairs(forecasts), backtest=forecasts)
    sections = [format_leaderboard(leaderboard)]
    write_file("leaderboard.tex", to_latex(sections[0].reset_index()).encode())
    apply_theme()
    write_file("leaderboard.png", render_png(plot_leaderboard(leaderboard)))
    write_file("by_horizon.png", render_png(plot_by_horizon(by_horizon, task.step_length)))
    learners = {label: model for label, model in models.items() if label not in ("persistence", "seasonal-naive")}
    if input_sets:
        rows = comparison.run_input_sets(learners or models, table, task, input_sets)
        write_tables(covariate_gains=(gains := compare_conditions(rows, "inputs")), covariate_backtest=rows)
        sections.append(format_conditions(gains))
    if sources:
        rows = comparison.run_transfer(learners or models, table, task, sources)
        write_tables(transfer=(transfer := compare_conditions(rows, "trained_on")), transfer_backtest=rows)
        sections.append(format_conditions(transfer))
    if options.json:
        print(leaderboard.reset_index().to_json(orient="records", indent=1))
        return
    period = f"{forecasts['time'].min():%Y-%m-%d} to {forecasts['time'].max():%Y-%m-%d}"
    heading = f"Horizon: {task.horizon} × {task.step}. Test folds: {forecasts['fold'].max()}, from {period}."
    notes = [inspection.describe_sources([name for name in task.columns if name in inspection.columns])]
    notes += inspection.list_remarks()
    if task.future_covariates and task.horizon:
        notes.append("Future covariates are the recorded values, so their gain is an upper bound on a forecast's.")
    texts = [heading, sections[0].to_string(), LEGEND, *(section.to_string() for section in sections[1:])]
    print(*texts, "\n".join(notes), "\n".join(map(str, written_paths)), sep="\n\n")


def _create_comparison(options: Namespace) -> Comparison:
    from greencast.evaluation.experiments import Comparison

    budget = {name: value for name in ["particles", "iterations"] if (value := getattr(options, name)) is not None}
    if budget and not options.optimiser:
        raise InputError(f"--{min(budget)} needs --optimiser, such as --optimiser IPSO.")
    shared = {name: getattr(options, name) for name in ["test_days", "origin_stride", "optimiser", "workers"]}
    options_by_field = {"spread": not options.recent, "seed": options.seed or 0, "cache_directory": options.cache}
    return Comparison(options.folds, **shared, **budget, **options_by_field)


def _select_models(options: Namespace, task: ForecastTask) -> dict[str, Any]:
    """A default method that cannot forecast any target is left out. One that the user named is an error."""
    from greencast.evaluation.experiments import list_omissions
    from greencast.io.selection import parse_names
    from greencast.models.model_sets import create_models
    from greencast.models.registry import DEFAULT_METHODS, resolve_model_name

    entries = parse_names(",".join(options.methods or ["default"]))
    if not entries:
        raise InputError("--methods should name at least one model, such as --methods ridge,lightgbm.")
    methods_parameter = Parameter("methods")
    named = [resolve_model_name(entry, methods_parameter) for entry in entries if entry.lower() != "default"]
    methods = [*DEFAULT_METHODS * (len(named) < len(entries)), *named]
    hyperparameters: dict[str, Any] = {"seed": options.seed or 0}
    hyperparameters |= {"preprocessing": options.preprocessing} if options.preprocessing else {}
    for name, value in map(parse_hyperparameter, options.set or []):
        hyperparameters[name.replace(".", "__")] = value
    models = create_models(methods, **hyperparameters)
    omissions = list_omissions(models, task)
    for label in list(models):
        targets = [target for target in task.targets if (target, label) in omissions]
        if len(targets) == len(task.targets):
            if label in named:
                raise omissions[targets[0], label]
            del models[label]
        if targets:
            reason = omissions[targets[0], label].message
            print(f"greencast: {label} is left out for {', '.join(targets)}. {reason}", file=sys.stderr)
    return models


def _resolve_baseline(name: str | None, models: dict[str, Any], task: ForecastTask) -> str | None:
    from greencast.evaluation.experiments import list_omissions
    from greencast.models.registry import resolve_model_name

    if name is None:
        return None
    omitted_labels = {label for _, label in list_omissions(models, task)}
    labels = [label for label in models if label not in omitted_labels]
    if (baseline := resolve_model_name(name, Parameter("baseline"))) not in labels:
        raise InputError(
            f"--baseline should be a method that forecasts every target: {', '.join(labels)}; got {name!r}."
        )
    return baseline


def _read_sources(options: Namespace, task: ForecastTask) -> dict[str, pd.DataFrame]:
    """Read each --transfer-from file with the same options, and give its columns the task's names."""
    sources = {}
    for path in options.transfer_from or []:
        try:
            _, source_task, table = read_task(Namespace(**vars(options) | {"files": [path]}))
        except InputError as error:
            raise InputError(t"--transfer-from {path}: {error}") from None
        names = dict(zip(source_task.columns, task.columns, strict=True))
        sources[path.name if path.name not in sources else str(path)] = table.rename(columns=names)
    return sources
