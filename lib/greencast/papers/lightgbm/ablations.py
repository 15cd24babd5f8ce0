"""Other interpretations of the LightGBM paper, and its features' effects. All use a problem's primary stage."""

from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from greencast.evaluation.backtest import run_backtest
from greencast.evaluation.splits import Fold
from greencast.evaluation.task import clone_model
from greencast.models.registry import create_model
from greencast.papers.lightgbm.comparison import PAPER_OPTIONS, create_lightgbm
from greencast.papers.lightgbm.lightgbm_study import Results, backtest_stage, rank_stage_features, select_features
from greencast.papers.lightgbm.problems import Problem, Stage, select_first_per_step
from greencast.preprocessing.features import FAMILY_PATTERNS, build_features
from greencast.preprocessing.resampling import floor_to_step


def backtest_interpretations(problem: Problem, results: Results, top: int, max_rows: int) -> pd.DataFrame:
    """Return each tuned model's forecast table after `max_rows` training rows, by `reading` and `features`."""
    stage = problem.primary
    literal = select_features(stage, rank_stage_features(stage, problem.reference, max_rows, "literal"), top)
    sensors = [name for name in [problem.reference, f"outside_{stage.target}"] if name in stage.sensors]
    references = {f"less {name}" if name else "the level": name for name in [*sensors, None]}
    labels, models = dict.fromkeys(label for _, label, _ in results), {}
    for label, reading, variant in product(labels, references, ["without", "with", "literal"]):
        model = results[stage.name, label, variant.replace("literal", "with")].model
        changes = {"features": literal, "window": "literal"} if variant == "literal" else {}
        models[label, reading, variant] = clone_model(model, reference=references[reading], **changes)
    return _backtest_variants(models, ["model", "reading", "features"], stage, max_rows)


def backtest_feature_families(problem: Problem, max_rows: int) -> pd.DataFrame:
    """Return an untuned LightGBM's forecast table by `features`: the sensors alone, with each family, and with all."""
    stage = problem.primary
    table = stage.build_features(stage.table.index[:1])
    families = {f"+ {name}": list(table.filter(regex=pattern)) for name, pattern in FAMILY_PATTERNS.items()}
    models = {
        ("LightGBM", label): create_lightgbm(
            features=list(dict.fromkeys([*stage.sensors, *names])), reference=problem.reference
        )
        for label, names in {"sensors only": [], **families, "all families": list(table)}.items()
    }
    return _backtest_variants(models, ["model", "features"], stage, max_rows)


def compute_shap_values(model: Any, stage: Stage) -> pd.DataFrame:
    """Fit a copy of a LightGBM `model`, and return its SHAP values (test rows, features) in the target's unit."""
    training = Fold(stage.test_origins).select_training_rows(stage.subsample_labels(model.max_rows).table, stage.task)
    fitted = clone_model(model).fit(training, stage.task)
    return fitted.compute_shap_values(stage.table, stage.test_origins, stage.target)


def forecast_next_step(stage: Stage) -> pd.DataFrame:
    """Return the forecast table one `feature_step` ahead, from each step's first reading of the sensors and target."""
    step = stage.feature_step
    task = replace(stage.task, horizon=1, step=f"{step.total_seconds():.0f}s")
    table = stage.table.loc[select_first_per_step(stage.table[stage.target].dropna().index, step)]
    table = table.set_axis(floor_to_step(table.index, step))
    origins = table.index[table.index >= stage.test_origins[0]] - step
    names = list(build_features(table[task.columns], table.index[:1], step))
    models = {
        "persistence": create_model("persistence"),
        "linear": create_model("ridge", alpha=100, features=names, **PAPER_OPTIONS),
        "LightGBM": create_lightgbm(num_leaves=15, features=names),
    }
    forecasts = run_backtest(models, table, task, folds=[Fold(origins)], progress=None)
    return forecasts.assign(fold=1 + origins.get_indexer(forecasts["origin"]) * stage.test_days // len(origins))


def _backtest_variants(models: dict[Any, Any], key_names: list[str], stage: Stage, max_rows: int) -> pd.DataFrame:
    """`models` has tuples as keys, whose parts become the columns `key_names`."""
    forecasts = backtest_stage({str(key): model for key, model in models.items()}, stage, max_rows)
    keys = pd.DataFrame(list(models), list(map(str, models)), key_names).loc[forecasts["model"]]
    return forecasts.assign(**{name: keys[name].to_numpy() for name in key_names})
