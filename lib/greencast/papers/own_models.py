"""A user's models in the studies. `Keras` has the import path that the manual gives for the notebooks."""

from collections.abc import Iterable, Mapping
from typing import Any

from greencast.errors import InputError
from greencast.models.adapters import Keras, wrap_regressor
from greencast.models.base import BaseModel
from greencast.models.model_sets import merge_models

__all__ = ["Keras", "label_user_models", "wrap_user_models"]


def label_user_models(own_models: Mapping[str, Any], study_labels: Iterable[str]) -> dict[str, Any]:
    """Return `own_models`, with " (yours)" after any label that would be confused with one of `study_labels`."""
    if not isinstance(own_models, Mapping):
        raise InputError(f"own_models should map labels to models, as in {{'forest': regressor}}; got {own_models!r}.")
    return merge_models({}, own_models, [*study_labels, "observed"])


def wrap_user_models(
    own_models: Mapping[str, Any], study_labels: Iterable[str], preprocessing: str = "paper"
) -> dict[str, Any]:
    """Return `own_models` as forecast models, labelled by `label_user_models`.

    scikit-learn and Keras regressors get `preprocessing`. A model from `create_model` keeps its own.
    """
    options: dict[str, Any] = {"preprocessing": preprocessing, "interval": False}
    return {
        label: model if isinstance(model, BaseModel) else wrap_regressor(model, **options)
        for label, model in label_user_models(own_models, study_labels).items()
    }
