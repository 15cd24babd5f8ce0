"""Gradient-boosted trees: LightGBM (Ke et al., 2017)."""

import re
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from greencast.errors import InputError
from greencast.evaluation.task import ModelSize
from greencast.models.samples import Steps
from greencast.models.tabular import Arrays, TabularModel, train_booster


@dataclass(kw_only=True, eq=False)
class LightGbmModel(TabularModel):
    """The hyperparameters have LightGBM's names and meanings."""

    name: ClassVar[str] = "lightgbm"

    n_estimators: int = 200
    learning_rate: float = 0.03
    num_leaves: int = 15
    min_child_samples: int = 20
    colsample_bytree: float = 0.5
    reg_lambda: float = 0.0
    extra_trees: bool = True

    def fit_rows(self, x: np.ndarray, y: np.ndarray) -> Arrays:
        from lightgbm.basic import LightGBMError

        self.validate_counts("n_estimators", "num_leaves", "min_child_samples")
        parameters = {field.name: getattr(self, field.name) for field in fields(self)[len(fields(TabularModel)) :]}
        try:
            booster = train_booster(x, y, seed=self.seed, **parameters)
        except LightGBMError as error:
            raise InputError(f"LightGBM rejects the hyperparameters {parameters}: {error}") from None
        return {"trees": np.frombuffer(booster.model_to_string().encode(), np.uint8)}

    def predict_rows(self, x: np.ndarray, arrays: Arrays, **options: Any) -> np.ndarray:
        from lightgbm import Booster

        # Rounded readings can equal a split's threshold. The margin sends them left, whatever their last bit.
        booster = Booster(model_str=arrays["trees"].tobytes().decode())
        return np.asarray(booster.predict(x - 1e-9, num_threads=1, **options))

    def measure_size(self, target: str) -> ModelSize:
        """A tree's parameters are its thresholds and leaf values. Its bytes are those of LightGBM's model text."""
        size = super().measure_size(target)
        text = b"".join(array.tobytes() for name, array in self.states_[target]["arrays"].items() if name != "skip")
        node_count = sum(2 * int(leaf_count) - 1 for leaf_count in re.findall(rb"\nnum_leaves=(\d+)", text))
        return size._replace(parameter_count=size.parameter_count - len(text) + node_count)

    def compute_shap_values(self, table: pd.DataFrame, origins: pd.DatetimeIndex, target: str) -> pd.DataFrame:
        """Return what each of the paper's features adds to the first horizon at `origins`, in the target's unit."""
        steps, state = Steps.from_table(table, self.task), self.states_[target]
        samples = self.scale_samples(self.build_samples(steps, target, steps.means.index.get_indexer(origins)), state)
        if not samples.feature_names:
            raise InputError("SHAP values need preprocessing='paper', whose features have names.")
        values = self.predict_rows(samples.flatten(0), {"trees": state["arrays"]["0.trees"]}, pred_contrib=True)
        scale = state["scalers"]["target"]["scale"][0]
        return pd.DataFrame(scale * values[:, : len(samples.feature_names)], origins, samples.feature_names)
