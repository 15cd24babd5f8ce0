"""`make pretrain`: train the forecaster's network and write its weights. Run it again to resume."""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np

from greencast.datasets import corpus
from greencast.files import write_atomically
from greencast.models.pretrained.network_inputs import CONTEXT_DAYS
from training.batches import HOUSE_POOL_SIZE, build_batch
from training.checkpoint_scoring import score_sites, summarise_scores
from training.config import TrainingConfig
from training.onnx_conversion import convert_to_onnx
from training.trainer import Pretrainer

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "lib/greencast/models/pretrained/weights.onnx"


def parse_options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="default: the package's weights, unless a hyperparameter is changed")
    parser.add_argument("--runs", type=Path, default=Path("outputs/runs/pretrain"), help="the checkpoint directory")
    parser.add_argument("--until", type=int, metavar="STEP", help="stop at this step, to resume later")
    for name, default in TrainingConfig()._asdict().items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default, help="%(default)s")
    return parser.parse_args(arguments)


def compute_run_name(config: TrainingConfig) -> str:
    """Return the name of the run's directory. Existing checkpoints are stored under it, so its format is fixed."""
    fields = ", ".join(f"{name}={value!r}" for name, value in config._asdict().items())
    return hashlib.sha256(f"Recipe({fields})".encode()).hexdigest()[:12]


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    config = TrainingConfig(*(getattr(options, name) for name in TrainingConfig._fields))
    if config.real_sites not in ("training", *corpus.FOLDS):
        sys.exit(f"--real-sites should be training, {' or '.join(corpus.FOLDS)}; got {config.real_sites!r}.")
    is_default = config == TrainingConfig()
    if corpus.get_corpus_directory() is None:
        print("There is no corpus at $GREENCAST_CORPUS, so this trains on the simulator alone, in generated weather.")
        config = config._replace(real_share=0.0, recorded_share=0.0)
    run_directory = options.runs / compute_run_name(config)
    trainer = Pretrainer(config, run_directory / "checkpoint.npz")
    action = "Resuming from" if trainer.step else "Starting at"
    print(f"{action} step {trainer.step} of {config.steps}, in {run_directory}")
    trainer.train_until(min(options.until or config.steps, config.steps))
    if trainer.step < config.steps:
        return
    training_sites = list(corpus.list_sites(config.real_sites)) if config.real_share and config.real_steps else []
    if validation_sites := [site for site in corpus.list_sites("training") if site not in training_sites]:
        print(f"On {len(validation_sites)} held-out sites, with errors relative to the seasonal naive forecast:")
        print(summarise_scores(score_sites(trainer.predict, validation_sites)).round(4))
    output_path = options.out or (SHIPPED_WEIGHTS if is_default else run_directory / SHIPPED_WEIGHTS.name)
    export_weights(trainer, output_path, training_sites)
    print(f"Wrote {output_path}")


def export_weights(trainer: Pretrainer, output_path: Path, training_sites: list[str]) -> None:
    """Write the ONNX graph to `output_path`, and its training metadata to a JSON file with the same stem."""
    config = trainer.config
    # The dynamic axis is identified by its length, so the origin count must differ from every other axis length.
    arrays, _ = build_batch(config._replace(houses=1, origins=2 * CONTEXT_DAYS + 1), 0)
    write_atomically(output_path, convert_to_onnx(trainer.network, arrays))
    metadata = {
        "recipe": config._asdict(),
        "weights": sum(int(np.prod(variable.shape)) for variable in trainer.network.trainable_variables),
        "simulated_houses": config.steps + HOUSE_POOL_SIZE,
        "weather_records": len(corpus.load_weather_records()) if config.recorded_share else 0,
        "real_sites": training_sites,
    }
    write_atomically(output_path.with_suffix(".json"), json.dumps(metadata, indent=1).encode() + b"\n")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes from the last checkpoint.")
