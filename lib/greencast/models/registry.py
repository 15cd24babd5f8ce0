"""The models by name. Each module is imported on first use, so the plain install can list and load all of them."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.models import storage

MODELS = {
    "persistence": "naive.Persistence",
    "seasonal-naive": "naive.SeasonalNaive",
    "ridge": "linear.RidgeModel",
    "lstm": "lstm.lstm_model.LstmModel",
    "pso-lstm": "lstm.swarm_tuned.PsoLstm",
    "ipso-lstm": "lstm.swarm_tuned.IpsoLstm",
    "lightgbm": "boosting.LightGbmModel",
    "linear": "linear.LinearModel",
    "svm": "kernel_machines.SvmModel",
    "rbf": "kernel_machines.RbfNetwork",
    "bp": "perceptrons.BpNetwork",
    "mlp": "perceptrons.MlpNetwork",
    "gru": "sequence_networks.GruModel",
    "tcn": "sequence_networks.TcnModel",
    "transformer": "sequence_networks.TransformerModel",
    "pretrained": "described_pretrained.DescribedPretrainedModel",
    "chronos": "chronos_model.ChronosModel",
    "nhits": "neuralforecast_adapter.NhitsModel",
    "patchtst": "neuralforecast_adapter.PatchTstModel",
    "neuralforecast": "neuralforecast_adapter.NeuralForecastModel",
}
UNTUNED_NAMES = {"pso-lstm": "lstm", "ipso-lstm": "lstm"}
DEFAULT_METHODS = ("persistence", "seasonal-naive", "ridge", "ipso-lstm", "lightgbm", "gru", "pretrained")


@suppress_traceback
def create_model(name: str, seed: int = 0, **hyperparameters: Any) -> Any:
    """Return an unfitted ForecastModel. `name` is a key of MODELS; docs/models.md lists each one's hyperparameters."""
    return _import_model_class(name)(seed=seed).set_params(**hyperparameters)


@suppress_traceback
def load_model(directory: str | os.PathLike[str]) -> Any:
    """Return the fitted ForecastModel that `save` or `greencast fit` wrote into `directory`, in any format."""

    def restore_model(manifest: storage.Manifest, parts: dict[str, bytes]) -> Any:
        if manifest["format"] < 3:
            return _import_model_class("pretrained").load(directory)
        return _import_model_class(manifest["method"]).restore(manifest, parts)

    return storage.read_model(Path(directory).expanduser(), restore_model)


def resolve_model_name(name: str, parameter: Parameter) -> str:
    """Return the key of MODELS that `name` spells in any case. An error names `parameter`."""
    if (key := str(name).strip().lower().replace("_", "-")) not in MODELS:
        raise InputError(t"{parameter} should be one of {', '.join(MODELS)}; got {name!r}.")
    return key


def _import_model_class(name: str) -> Any:
    module, _, class_name = MODELS[resolve_model_name(name, Parameter("name", flag="--method"))].rpartition(".")
    return getattr(import_module(f"greencast.models.{module}"), class_name)
