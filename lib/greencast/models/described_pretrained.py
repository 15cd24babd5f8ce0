"""The pretrained network's entry in the registry: the model, with what a leaderboard asks of it."""

from dataclasses import dataclass
from importlib.resources import files

from greencast.evaluation.task import ForecastTask, ModelSize
from greencast.models.pretrained import inference, pretrained_model


@dataclass(kw_only=True, eq=False)
class DescribedPretrainedModel(pretrained_model.PretrainedModel):
    def validate_task(self, task: ForecastTask) -> None:
        pretrained_model._validate_task(task)

    def list_required_columns(self) -> list[str]:
        return ["temperature"]

    def measure_size(self, target: str) -> ModelSize:
        content = (files("greencast.models.pretrained") / "weights.onnx").read_bytes()
        return ModelSize(inference.load_provenance()["weights"], len(content))

    def list_extra_inputs(self, target: str) -> list[str]:
        shared_columns = [target, *self.task.list_covariates(target)]
        return [
            "pretraining",
            *(name for name in self.forecaster_.description["columns"] if name not in shared_columns),
        ]
