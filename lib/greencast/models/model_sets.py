"""Sets of labelled models for a comparison: built-in ones by name, and the user's own beside them."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from greencast.errors import InputError, Parameter, suppress_traceback
from greencast.models.registry import DEFAULT_METHODS, MODELS, create_model

USER_SUFFIX = " (yours)"


@suppress_traceback
def create_models(
    methods: Iterable[str] = DEFAULT_METHODS,
    own_models: Mapping[str, Any] | None = None,
    seed: int = 0,
    **hyperparameters: Any,
) -> dict[str, Any]:
    """Return unfitted models by label.

    Args:
        methods: Names in the registry, which become the labels.
        own_models: scikit-learn regressors, Keras models or forecast models, by label. See `merge_models`.
        seed: Of the built-in models and the wrapped regressors.
        hyperparameters: Each is set on all of those that have it. `gru__units` is set on `gru` alone.
    """
    if not isinstance(own_models, Mapping | None):
        raise InputError(f"own_models should map labels to models, as in {{'forest': regressor}}; got {own_models!r}.")
    created = [create_model(name, seed) for name in ([methods] if isinstance(methods, str) else methods)]
    converted = {label: _to_forecast_model(model, seed) for label, model in (own_models or {}).items()}
    models = merge_models({model.name: model for model in created}, converted, MODELS)
    configurable = {
        label: model
        for label, model in models.items()
        if not any(model is own_model for own_model in (own_models or {}).values())
    }
    for key, value in sorted(hyperparameters.items(), key=lambda item: "__" in item[0]):
        method, _, name = key.rpartition("__")
        matches = [
            model
            for label, model in configurable.items()
            if name in model.get_params() and method.replace("_", "-") in ("", label)
        ]
        if not matches:
            subject = f"{method} is not compared or" if method else f"None of {', '.join(configurable)}"
            verb = "has no" if method else "has a"
            raise InputError(
                t"{subject} {verb} hyperparameter {name!r}. Check {Parameter('hyperparameters', flag='--set')}."
            )
        for model in matches:
            model.set_params(**{name: value})
    return models


def merge_models[Model](
    models: Mapping[str, Model], own_models: Mapping[str, Model], reserved_labels: Iterable[str] = ()
) -> dict[str, Model]:
    """Return `models` and `own_models`. A user's label that is taken or reserved, in any case, gets USER_SUFFIX."""
    merged = dict(models)
    taken_labels = {_normalize_label(label) for label in [*models, *reserved_labels]}
    for label, model in own_models.items():
        label = str(label)
        while _normalize_label(label) in taken_labels or label in merged:
            label += USER_SUFFIX
        merged[label] = model
    return merged


def _normalize_label(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold()))


def _to_forecast_model(model: Any, seed: int) -> Any:
    fit_parameters = inspect.signature(model.fit).parameters if hasattr(model, "fit") else ["y"]
    if "y" not in fit_parameters and not isinstance(model, type):
        return model
    from greencast.models.adapters import wrap_regressor

    return wrap_regressor(model, seed)
