"""The Numba, Keras and NumPy implementations of the LSTM, compared with one another."""

import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from greencast.models.lstm import kernels, matmul
from greencast.models.lstm.architecture import LstmHyperparameters, Weights, pack_weights, predict_with_weights
from greencast.models.lstm.keras_backend import KerasTrainer, build_keras_model, keras, tf, to_keras_model
from greencast.models.lstm.numba_backend import NumbaTrainer

RNG = np.random.default_rng(0)
WINDOWS = RNG.normal(size=(90, 12, 3)).astype(np.float32)
TARGETS = RNG.normal(size=(90, 2)).astype(np.float32)
HYPERPARAMETERS = LstmHyperparameters(epochs=3, batch_size=16, units=7, dense_units=5, learning_rate=0.01)
BACKENDS = [NumbaTrainer, KerasTrainer]


def create_trainer(backend=NumbaTrainer, seed=0, checkpoint=None, **changes):
    return backend(WINDOWS, TARGETS, HYPERPARAMETERS._replace(**changes), seed, checkpoint)


def get_parameters(trainer):
    return pack_weights(trainer.get_weights())


@pytest.fixture(scope="module")
def trainer():
    return create_trainer().train_to(3)


def test_saved_keras_model_predicts_like_trainer(trainer, tmp_path):
    to_keras_model(trainer.get_weights(), step_count=12).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(model(WINDOWS), trainer.predict(WINDOWS), atol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("row_count", [0, 1, 1100])
def test_predictions_match_numpy_forward_pass(trainer, backend, row_count):
    windows = np.random.default_rng(1).normal(size=(row_count, 11, 3))
    predictions = create_trainer(backend, checkpoint=trainer.get_checkpoint()).predict(windows)
    assert predictions.shape == (row_count, 2)
    np.testing.assert_allclose(predictions, predict_with_weights(trainer.get_weights(), windows), atol=2e-6)


@pytest.mark.parametrize(
    ("row_count", "step_count", "sizes"), [(90, 12, (3, 7, 5, 2)), (203, 4, (1, 57, 70, 1)), (5, 1, (19, 16, 3, 1))]
)
def test_gradient_matches_keras(row_count, step_count, sizes):
    feature_count, units, dense_units, output_count = sizes
    rng = np.random.default_rng(0)
    windows = rng.normal(size=(row_count, step_count, feature_count)).astype(np.float32)
    targets = rng.normal(size=(row_count, output_count)).astype(np.float32)
    weights = (
        NumbaTrainer(windows, targets, LstmHyperparameters(1, 16, units, dense_units), 0).train_to(1).get_weights()
    )
    model = to_keras_model(weights, step_count)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(windows) - targets))
    expected = Weights(*tape.gradient(loss, model.trainable_weights))
    assert sum(np.abs(array).max() < 1e-4 for array in expected) == (step_count == 1)  # One step has no recurrence.
    gradient = kernels.compute_gradient(pack_weights(weights), sizes, windows, targets, np.arange(row_count))
    np.testing.assert_allclose(gradient, pack_weights(expected), atol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_training_matches_keras_fit_with_partial_last_batch(backend):
    model = build_keras_model(12, 3, 2, HYPERPARAMETERS)
    model.set_weights(create_trainer().get_weights())
    shuffle_rng = np.random.default_rng(0).spawn(2)[1]
    for _ in range(2):
        order = shuffle_rng.permutation(len(WINDOWS))
        model.fit(WINDOWS[order], TARGETS[order], batch_size=16, shuffle=False, verbose=0)
    expected = pack_weights(Weights(*model.get_weights()))
    np.testing.assert_allclose(get_parameters(create_trainer(backend).train_to(2)), expected, atol=2e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_resumed_run_equals_uninterrupted_run(backend):
    uninterrupted = create_trainer(backend).train_to(1)
    checkpoint = uninterrupted.get_checkpoint()
    expected = get_parameters(uninterrupted.train_to(3))
    for saved in (checkpoint, checkpoint, pickle.loads(pickle.dumps(checkpoint))):  # Resuming must not mutate it.
        resumed = create_trainer(backend, checkpoint=saved)
        assert resumed.epoch_count == 1
        np.testing.assert_array_equal(get_parameters(resumed.train_to(3)), expected)


def test_numba_resumes_keras_checkpoint(trainer):
    resumed = create_trainer(checkpoint=create_trainer(KerasTrainer).train_to(2).get_checkpoint()).train_to(3)
    np.testing.assert_allclose(get_parameters(resumed), get_parameters(trainer), atol=2e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_match_sequential_runs_silently(backend, capfd):
    def train_and_predict(seed):
        return create_trainer(backend, seed, learning_rate=0.01 * (seed + 1)).train_to(3).predict(WINDOWS)

    with ThreadPoolExecutor(4) as executor:
        predictions = list(executor.map(train_and_predict, range(4)))
    np.testing.assert_array_equal(predictions, [train_and_predict(seed) for seed in range(4)])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("backend", BACKENDS)
def test_divergence_gives_non_finite_predictions(backend):
    assert not np.isfinite(create_trainer(backend, learning_rate=1e30).train_to(3).predict(WINDOWS)).any()


def test_trainer_rejects_mismatched_shapes(trainer):
    with pytest.raises(ValueError, match="Cannot train"):
        NumbaTrainer(WINDOWS, TARGETS[:5], HYPERPARAMETERS, seed=0)
    with pytest.raises(ValueError, match="3 features"):
        trainer.predict(WINDOWS[..., :2])
    with pytest.raises(ValueError, match="checkpoint has 360 parameters"):
        create_trainer(checkpoint=trainer.get_checkpoint(), units=8)


@pytest.mark.parametrize(
    ("row_count", "depth", "vector_count"),
    [(1, 1, 1), (7, 5, 2), (19, 33, 3), (49, 209, 4), (40, 8, 5), (101, 450, 13)],
)
def test_multiply_matches_numpy_within_bounds(row_count, depth, vector_count):
    rng = np.random.default_rng(row_count)
    width = vector_count * matmul.LANES
    left, right = rng.random((row_count, depth), np.float32), rng.random((depth, width), np.float32)
    out = np.full((row_count + 1, width + 1), np.nan, np.float32)
    for factor, add in [(1, False), (2, True)]:
        matmul.multiply_matrices(left, right, out[:, :-1], add)
        np.testing.assert_allclose(out[:-1, :-1], factor * left @ right, rtol=1e-5)
    assert np.isnan(out[-1]).all() and np.isnan(out[:, -1]).all()


def test_transpose_matches_numpy_within_bounds():
    matrix = np.arange(80, dtype=np.float32).reshape(10, 8)
    out = np.full((9, 13), np.nan, np.float32)
    matmul.transpose_matrix(matrix, out)
    np.testing.assert_array_equal(out[:8, :10], matrix.T)
    assert np.isnan(out[-1]).all() and np.isnan(out[:, -1]).all()


def test_tanh_matches_numpy():
    x = np.linspace(-12, 12, 2001, dtype=np.float32)
    np.testing.assert_allclose([kernels.tanh(value) for value in x], np.tanh(x), atol=6e-7)
    assert np.isnan(kernels.tanh(np.float32("nan")))


@pytest.fixture
def package_copy(tmp_path):
    """A copy of the kernels, importable as `lstm` from its parent directory, without a Numba cache."""
    directory = tmp_path / "lstm"
    directory.mkdir()
    (directory / "__init__.py").touch()
    for name in ("architecture.py", "kernels.py", "matmul.py", "numba_backend.py"):
        source = Path(kernels.__file__).with_name(name).read_text("utf-8")
        (directory / name).write_text(source.replace("greencast.models.lstm", "lstm"), "utf-8")
    return directory


def run_python(package_directory, code, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | variables
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package_directory.parent, env=environment, text=True).strip()


def test_kernels_compile_without_writable_cache_directory(package_copy):
    regular_file = package_copy / "__pycache__"  # Unlike file permissions, this also stops root.
    regular_file.touch()
    code = "from lstm.kernels import f32, tanh; print(tanh.stats.cache_path, f'{tanh(f32(1)):.4f}')"
    assert run_python(package_copy, code, HOME=str(regular_file), XDG_CACHE_HOME=str(regular_file)) == "None 0.7616"


def test_editing_matmul_invalidates_kernel_cache(package_copy):
    code = "from lstm.kernels import f32, tanh; tanh(f32(1)); print(tanh.stats.cache_hits.total())"
    assert [run_python(package_copy, code) for _ in range(2)] == ["0", "1"]
    with (package_copy / "matmul.py").open("a") as file:
        file.write("# edited\n")
    assert run_python(package_copy, code) == "0"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="The CPU names are x86 ones.")
@pytest.mark.parametrize(("cpu_name", "features", "expected"), [("generic", "", "8"), ("x86-64-v4", "+avx512f", "16")])
def test_vector_width_follows_target_cpu(package_copy, cpu_name, features, expected):
    code = "from lstm.matmul import LANES; print(LANES)"
    assert run_python(package_copy, code, NUMBA_CPU_NAME=cpu_name, NUMBA_CPU_FEATURES=features) == expected


def test_results_are_independent_of_vector_width(package_copy):
    path = package_copy / "matmul.py"
    source = path.read_text("utf-8")
    path.write_text(source.replace('"+avx512f" in', '"+avx512f" not in'), "utf-8")
    trainer = create_trainer(units=57, batch_size=41)
    (package_copy / "inputs.pickle").write_bytes(pickle.dumps((WINDOWS, TARGETS, trainer.hyperparameters, 0)))
    code = """import pickle; from lstm.matmul import LANES; from lstm.numba_backend import NumbaTrainer
arguments = pickle.load(open("lstm/inputs.pickle", "rb"))
print(LANES, NumbaTrainer(*arguments).train_to(2).predict(arguments[0]).tobytes().hex())"""
    lanes, predictions = run_python(package_copy, code).split()
    assert int(lanes) != matmul.LANES
    assert predictions == trainer.train_to(2).predict(WINDOWS).tobytes().hex()
