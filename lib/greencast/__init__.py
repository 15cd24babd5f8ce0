"""Greenhouse climate prediction.

    table = greencast.read("logger.csv")
    greencast.create_model("ipso-lstm").fit(table, greencast.ForecastTask()).predict(table)

Names are imported on first use, so that the command line starts quickly.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from greencast.errors import InputError as InputError
    from greencast.evaluation.backtest import run_backtest as run_backtest
    from greencast.evaluation.experiments import Comparison as Comparison
    from greencast.evaluation.metrics import compute_scores as compute_scores
    from greencast.evaluation.ranking import compare_conditions as compare_conditions
    from greencast.evaluation.ranking import compare_models as compare_models
    from greencast.evaluation.ranking import compare_pairs as compare_pairs
    from greencast.evaluation.task import ForecastModel as ForecastModel
    from greencast.evaluation.task import ForecastTask as ForecastTask
    from greencast.evaluation.tuning import tune_model as tune_model
    from greencast.io.reader import inspect as inspect
    from greencast.io.reader import read as read
    from greencast.io.reader import read_setpoints as read_setpoints
    from greencast.io.reader import read_weather as read_weather
    from greencast.models.adapters import wrap_regressor as wrap_regressor
    from greencast.models.model_sets import create_models as create_models
    from greencast.models.pretrained.forecaster import Forecaster as Forecaster
    from greencast.models.registry import create_model as create_model
    from greencast.models.registry import load_model as load_model
    from greencast.outlook.builder import forecast as forecast
    from greencast.outlook.crops import thresholds as thresholds
    from greencast.simulation.sample import simulate as simulate
    from greencast.site.runner import run as run

# These libraries send telemetry unless told not to, and read the variables on import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_NAMES_BY_MODULE = {
    "errors": ["InputError"],
    "evaluation.backtest": ["run_backtest"],
    "evaluation.experiments": ["Comparison"],
    "evaluation.metrics": ["compute_scores"],
    "evaluation.ranking": ["compare_conditions", "compare_models", "compare_pairs"],
    "evaluation.task": ["ForecastModel", "ForecastTask"],
    "evaluation.tuning": ["tune_model"],
    "io.reader": ["inspect", "read", "read_setpoints", "read_weather"],
    "models.adapters": ["wrap_regressor"],
    "models.model_sets": ["create_models"],
    "models.pretrained.forecaster": ["Forecaster"],
    "models.registry": ["create_model", "load_model"],
    "outlook.builder": ["forecast"],
    "outlook.crops": ["thresholds"],
    "simulation.sample": ["simulate"],
    "site.runner": ["run"],
}
__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"greencast.{module}"), name)
    raise AttributeError(f"module 'greencast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
