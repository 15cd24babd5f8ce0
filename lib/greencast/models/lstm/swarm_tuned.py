"""The IPSO-LSTM paper's model: an LSTM whose hyperparameters a particle swarm searches in `fit`, per target."""

import os
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

from greencast.errors import require_extra
from greencast.evaluation.splits import MAX_HOLDOUT_DAYS, find_scorable_origins, split_holdout
from greencast.evaluation.tuning import tune_model
from greencast.models.base import State
from greencast.models.lstm.lstm_model import LstmModel, LstmPredictor
from greencast.models.samples import Steps
from greencast.models.search_spaces import NETWORK_SPACE
from greencast.models.storage import Manifest
from greencast.search import COST_AWARE_RACING, Categorical, Integer, Racing, Real
from greencast.search.space import Space, validate_space

# The paper bounds the units and the learning rate; the other bounds hold the values of its Table 3.
PAPER_SPACE: dict[str, Integer | Real] = {
    "epochs": Integer(10, 100),
    "batch_size": Integer(32, 192),
    "units": Integer(10, 200),
    "dense_units": Integer(5, 50),
    "learning_rate": Real(0.001, 0.01),
}
DEFAULT_SPACE: Space = {**NETWORK_SPACE, "learning_rate": Real(0.0005, 0.005, log=True)}
PAPER_VALIDATION_DAYS = 6


@dataclass(kw_only=True, eq=False)
class IpsoLstm(LstmPredictor):
    """The swarm's inertia falls linearly. `best_params_` holds each target's hyperparameters after `fit`.

    Args:
        particles, iterations: The search tries their product of candidates, with successive halving.
        space: Dimensions that replace those of the default search space, by hyperparameter.
        log, workers, progress: The trial log's directory, the worker count, and whether to show a progress bar.
    """

    name: ClassVar[str] = "ipso-lstm"
    optimiser: ClassVar[str] = "IPSO"

    particles: int = 10
    iterations: int = 10
    space: Space | None = None
    log: str | os.PathLike[str] | None = field(default=None, compare=False)
    workers: int | None = field(default=None, compare=False)
    progress: bool = field(default=True, compare=False)

    @property
    def best_params_(self) -> dict[str, dict[str, Any]]:
        return {target: self.states_[target]["hyperparameters"] for target in self.task.targets}

    def fit_target(self, steps: Steps, target: str) -> State:
        with require_extra("train", "Training an LSTM"):
            import loky  # noqa: F401
        self.validate_counts("particles", "iterations")
        self.select_origins(steps, target)
        is_paper, task = self.preprocessing == "paper", replace(steps.task, targets=[target], clean=False)
        validation_size = (PAPER_VALIDATION_DAYS if is_paper else MAX_HOLDOUT_DAYS) * task.steps_per_day
        result = tune_model(
            LstmModel(**{shared.name: getattr(self, shared.name) for shared in fields(LstmPredictor)}),
            {**(PAPER_SPACE if is_paper else DEFAULT_SPACE), **(self.space or {})},
            steps.readings,
            task,
            self.optimiser,
            folds=[split_holdout(find_scorable_origins(steps.readings, task), validation_size)],
            refit=False,
            racing=COST_AWARE_RACING if is_paper or self.space else Racing(),  # DEFAULT_SPACE has no costly network.
            progress=f"{self.optimiser} search for {target}" if self.progress else None,
            **{name: getattr(self, name) for name in ["particles", "iterations", "log", "workers"]},
        )
        return result.model.fit_target(steps, target) | {"hyperparameters": result.best, "validation_rmse": result.loss}

    def export_hyperparameters(self) -> dict[str, Any]:
        dimensions = validate_space(self.space) if self.space else {}
        space = {name: [type(dimension).__name__, asdict(dimension)] for name, dimension in dimensions.items()}
        return super().export_hyperparameters() | {"space": space or None}

    @classmethod
    def restore(cls, manifest: Manifest, parts: dict[str, bytes]) -> Self:
        model = super().restore(manifest, parts)
        kinds = {kind.__name__: kind for kind in (Categorical, Integer, Real)}
        stored = manifest["hyperparameters"]["space"]
        model.space = stored and {name: kinds[kind](**arguments) for name, (kind, arguments) in stored.items()}
        return model


@dataclass(kw_only=True, eq=False)
class PsoLstm(IpsoLstm):
    """The same with constant inertia."""

    name: ClassVar[str] = "pso-lstm"
    optimiser: ClassVar[str] = "PSO"
