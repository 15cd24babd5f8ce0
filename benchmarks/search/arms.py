"""One way of searching, run once in its own process: arms.py ARM PROFILE SEED OUT [GOAL BEST_EPOCH_GOAL TIMEOUT].

Writes OUT: for each completed trial, the time, its validation RMSE at its last and best epoch, and its hyperparameters.
"""

import itertools
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from greencast.datasets.public import load_greenhouse
from greencast.evaluation.tuning import tune_model
from greencast.models.lstm.architecture import PREDICTION_CHUNK_ROWS, LstmHyperparameters
from greencast.models.lstm.lstm_model import LstmModel, LstmObjective, import_trainer
from greencast.papers.ipso_lstm.one_step import Task
from greencast.papers.profiles import PROFILES, Profile
from greencast.search import COST_AWARE_RACING, Integer, Racing
from greencast.search.executors import WORKER_ENVIRONMENT
from greencast.search.space import decode_position

# One bracket, so only TPE's ten start-up trials are random. Hyperband's brackets would each start TPE afresh.
OPTUNA_PRUNER_OPTIONS = {"min_resource": 10, "reduction_factor": 3}
PYSWARMS_OPTIONS = {"c1": 1.5, "c2": 1.5, "w": 0.8}

type Events = list[dict[str, Any]]
# Workers receive this script by value, with its annotations, and a `type` alias cannot be pickled that way.
Train = Callable[[LstmObjective, LstmHyperparameters, Callable[[float], None]], None]


def load_task() -> Task:
    return Task.of(load_greenhouse("tomato"), "temperature")


def create_objective(task: Task, seed: int) -> LstmObjective:
    """The peers train on the same arrays as greencast's search."""
    model = LstmModel(seed=seed, preprocessing="paper")
    return model.create_objective(task.table, task.forecast_task, task.validation_fold)


def create_keras_model(objective: LstmObjective, hyperparameters: LstmHyperparameters) -> Any:
    import keras

    from greencast.models.lstm.keras_backend import build_keras_model

    keras.utils.clear_session()
    keras.utils.set_random_seed(objective.seed)
    _, step_count, feature_count = objective.sequences.shape
    return build_keras_model(step_count, feature_count, 1, hyperparameters)


def run_pyswarms(objective: LstmObjective, profile: Profile) -> Events:
    """The usual way: one Keras `fit` after another, each free to use every core, and no validation until its end."""
    os.chdir(tempfile.mkdtemp())  # pyswarms writes report.log wherever it is imported.
    import pyswarms

    events: Events = []

    def compute_loss(position: np.ndarray) -> float:
        candidate = LstmHyperparameters(**decode_position(profile.space, position))
        model = create_keras_model(objective, candidate)
        model.fit(objective.sequences, objective.labels, candidate.batch_size, candidate.epochs, verbose=0)
        rmse = objective.compute_rmse(model.predict(objective.validation_sequences, verbose=0))
        events.append({"at": time.time(), "loss": rmse, "settings": candidate._asdict()})
        return rmse

    np.random.seed(objective.seed)  # noqa: NPY002  pyswarms draws from the global state.
    bounds = np.zeros(len(profile.space)), np.ones(len(profile.space))
    swarm = pyswarms.single.GlobalBestPSO(profile.particles, len(profile.space), PYSWARMS_OPTIONS, bounds)
    swarm.optimize(lambda positions: np.array(list(map(compute_loss, positions))), profile.iterations, verbose=False)
    return events


def train_with_keras(objective: LstmObjective, candidate: LstmHyperparameters, report: Callable[[float], None]) -> None:
    """Call `report` with the validation RMSE after each epoch."""
    import keras

    scale = objective.output_scale.item()
    create_keras_model(objective, candidate).fit(
        objective.sequences,
        objective.labels,
        candidate.batch_size,
        candidate.epochs,
        validation_data=(objective.validation_sequences, objective.validation_labels / scale),
        validation_batch_size=PREDICTION_CHUNK_ROWS,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=lambda _, log: report(scale * log["val_loss"] ** 0.5))],
        verbose=0,
    )


def train_with_numba(objective: LstmObjective, candidate: LstmHyperparameters, report: Callable[[float], None]) -> None:
    """As `train_with_keras`, on greencast's kernels."""
    trainer = import_trainer("numba")(objective.sequences, objective.labels, candidate, objective.seed)
    for epoch in range(1, candidate.epochs + 1):
        report(objective.compute_rmse(trainer.train_to(epoch).predict(objective.validation_sequences)))


def open_optuna_study(journal: str, seed: int) -> Any:
    import optuna
    from optuna.storages.journal import JournalFileBackend

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(
        study_name="lstm",
        storage=optuna.storages.JournalStorage(JournalFileBackend(journal)),
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.SuccessiveHalvingPruner(**OPTUNA_PRUNER_OPTIONS),
        load_if_exists=True,
    )


def run_optuna_worker(objective: LstmObjective, profile: Profile, train: Train, journal: str, index: int) -> None:
    """Like greencast's search, the pruner and the sampler receive a trial's lowest loss so far."""
    import optuna

    def compute_loss(trial: optuna.Trial) -> float:
        losses: list[float] = []

        def report_loss(loss: float) -> None:
            losses.append(loss if math.isfinite(loss) else math.inf)
            trial.report(min(losses), len(losses))
            if len(losses) < candidate.epochs and trial.should_prune():
                raise optuna.TrialPruned

        values: dict[str, Any] = {}
        for name, bounds in profile.space.items():
            suggest: Any = trial.suggest_int if isinstance(bounds, Integer) else trial.suggest_float
            values[name] = suggest(name, bounds.low, bounds.high, log=bounds.log)
        candidate = LstmHyperparameters(**values)
        train(objective, candidate, report_loss)
        trial.set_user_attr("last_loss", losses[-1])
        return min(losses[int(profile.space["epochs"].low) - 1 :])

    trial_limit = optuna.study.MaxTrialsCallback(profile.particles * profile.iterations, states=None)
    open_optuna_study(journal, 1000 * objective.seed + index).optimize(compute_loss, callbacks=[trial_limit])


def run_optuna(objective: LstmObjective, profile: Profile, train: Train) -> Events:
    """TPE with asynchronous successive halving, in a process per core set up as greencast's are."""
    import loky

    core_count = loky.cpu_count()
    with (
        tempfile.TemporaryDirectory() as directory,
        loky.ProcessPoolExecutor(core_count, env=WORKER_ENVIRONMENT) as pool,
    ):
        journal = f"{directory}/journal"
        study = open_optuna_study(journal, objective.seed)
        jobs = [pool.submit(run_optuna_worker, objective, profile, train, journal, k) for k in range(core_count)]
        for job in jobs:
            job.result()
        return [
            {
                "at": trial.datetime_complete.timestamp(),
                "loss": trial.user_attrs["last_loss"],
                "best_epoch_loss": trial.value,
                "settings": trial.params,
            }
            for trial in study.trials
            if trial.state.name == "COMPLETE"
        ]


def run_greencast(task: Task, profile: Profile, racing: Racing | None, model_seed: int, search_seed: int) -> Events:
    trials = tune_model(
        LstmModel(seed=model_seed, preprocessing="paper"),
        profile.space,
        task.table,
        task.forecast_task,
        folds=[task.validation_fold],
        refit=False,
        particles=profile.particles,
        iterations=profile.iterations,
        seed=search_seed,
        racing=racing,
        progress=None,
    ).trials
    start = time.time() - trials["seconds"].max()  # Counting back from the end includes the search's set-up.
    return [
        {
            "at": start + row.seconds,
            "loss": row.last_loss,
            "best_epoch_loss": row.loss,
            "round": row.round,
            "settings": {name: getattr(row, name) for name in profile.space},
        }
        for row in trials[trials["finished"]].itertuples()
    ]


def run_arm(arm: str, task: Task, profile: Profile, seed: int) -> Events:
    if arm in ("raced", "unraced"):
        return run_greencast(task, profile, COST_AWARE_RACING if arm == "raced" else None, seed, seed)
    objective = create_objective(task, seed)
    if arm == "pyswarms":
        return run_pyswarms(objective, profile)
    return run_optuna(objective, profile, {"optuna": train_with_keras, "optuna-numba": train_with_numba}[arm])


def main(arm: str, profile_name: str, seed: str, out: str, *restart_limits: str) -> None:
    """With GOAL, BEST_EPOCH_GOAL and TIMEOUT, the search restarts until it reaches both or TIMEOUT seconds pass."""
    start = time.time()
    output_path = Path(out).resolve()
    profile = PROFILES[profile_name]
    task = load_task()
    events = run_arm(arm, task, profile, int(seed))
    end = time.time()
    later: Events = []
    if restart_limits:
        goal, best_epoch_goal, timeout_seconds = map(float, restart_limits)
        goals = {"loss": goal, "best_epoch_loss": best_epoch_goal}
        for restart in itertools.count(1):
            is_reached = all(min(event[name] for event in events + later) <= goals[name] for name in goals)
            if is_reached or time.time() - start > timeout_seconds:
                break
            later += run_greencast(task, profile, COST_AWARE_RACING, int(seed), int(seed) + 1000 * restart)
    output_path.write_text(json.dumps({"end": end, "events": events, "later": later}))


if __name__ == "__main__":
    main(*sys.argv[1:])
