"""The LightGBM paper's six models, each with the grid of hyperparameters that cross-validation searches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from greencast.errors import InputError
from greencast.evaluation.task import clone_model
from greencast.models.adapters import wrap_regressor
from greencast.models.base import BaseModel
from greencast.models.registry import create_model
from greencast.models.tabular import TabularModel
from greencast.papers.own_models import label_user_models

PAPER_OPTIONS: dict[str, Any] = {"preprocessing": "paper", "interval": False}
ENSEMBLE_LABELS = "mean of all", "weighted mean"


class Candidate(NamedTuple):
    """A tabular model from `create_model`, a scikit-learn regressor or a Keras model, and its hyperparameter grid.

    The grid is searched on a subsample of the training rows. Unless `uses_all_rows`, so is the final fit: an SVM's `C`
    or a network's epoch count that suits the subsample overfits ten times as many near-duplicate rows.
    """

    estimator: Any
    grid: dict[str, list[Any]]
    uses_all_rows: bool = True


def create_lightgbm(**hyperparameters: Any) -> Any:
    """Return the study's untuned LightGBM, with `hyperparameters` changed."""
    untuned: dict[str, Any] = {"learning_rate": 0.05, "num_leaves": 31, "colsample_bytree": 1.0, "extra_trees": False}
    return create_model("lightgbm", **PAPER_OPTIONS | untuned | hyperparameters)


def create_paper_models(own_models: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the six candidates by the paper's labels, each with up to six grid points, and then `own_models`."""
    bp_grid: dict[str, list[Any]] = {"hidden_layer_sizes": [(8,), (24,)], "max_updates": [400, 1_100, 3_000]}
    bp = create_model("bp", learning_rate_init=0.1, alpha=0.1)
    models = {
        "LightGBM": Candidate(create_lightgbm(), {"min_child_samples": [5, 20], "num_leaves": [4, 7, 31]}),
        "BP": Candidate(bp, bp_grid, uses_all_rows=False),
        "SVM": Candidate(create_model("svm"), {"C": [0.3, 3, 30], "gamma": [0.002, 0.03]}, uses_all_rows=False),
        "linear": Candidate(create_model("ridge"), {"alpha": [0, 3, 30, 300]}),
        "RBF": Candidate(create_model("rbf", centres=90), {"width": [1, 2, 6], "alpha": [0.0001, 0.01]}),
        "MLP": Candidate(
            create_model("mlp"), {"alpha": [0.3, 1, 3], "hidden_layer_sizes": [(32,), (100,)]}, uses_all_rows=False
        ),
    }
    return models | label_user_models(own_models or {}, [*models, *ENSEMBLE_LABELS, "persistence"])


def to_paper_candidate(entry: Any) -> Candidate:
    """Return a Candidate, or a bare estimator, as a forecast model with the paper's preprocessing and its grid."""
    candidate = entry if isinstance(entry, Candidate) else Candidate(entry, {})
    if isinstance(model := candidate.estimator, BaseModel) and not isinstance(model, TabularModel):
        raise InputError(
            f"This study's models take flat rows of features, which {model.name!r} does not. Pass a scikit-learn "
            "regressor, a Keras model, or one of lightgbm, linear, ridge, svm, rbf, bp and mlp."
        )
    prefix = "" if isinstance(model, TabularModel) else "regressor__"
    model = clone_model(wrap_regressor(model) if prefix else model, **PAPER_OPTIONS)
    return candidate._replace(estimator=model, grid={prefix + name: values for name, values in candidate.grid.items()})
