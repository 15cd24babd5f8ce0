import json

import numpy as np
import pandas as pd
import pytest

from greencast.datasets import corpus
from greencast.models.pretrained import inference, network_inputs, runtime
from greencast.models.pretrained.hourly import MEAN
from greencast.simulation import houses, physics
from training import batches, pretrain, simulated
from training.config import TrainingConfig
from training.network import compute_quantile_loss
from training.trainer import Pretrainer

SMALL_CONFIG = {
    "steps": 40,
    "houses": 2,
    "origins": 12,
    "width": 8,
    "depth": 1,
    "decoder_width": 16,
    "learning_rate": 0.01,
}


@pytest.fixture(autouse=True)
def no_corpus(monkeypatch):
    monkeypatch.delenv("GREENCAST_CORPUS", raising=False)
    corpus.load_weather_records.cache_clear()
    batches._simulate_cached_house.cache_clear()


def compute_total_loss(network, validation_batches):
    return sum(float(compute_quantile_loss(targets, network(arrays))) for arrays, targets in validation_batches)


def test_resumed_run_exports_same_network_as_uninterrupted_run(tmp_path, capsys):
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL_CONFIG.items()]
    arguments.append(f"--runs={tmp_path / 'runs'}")
    pretrain.main([*arguments, "--until=15"])
    assert "simulator alone" in capsys.readouterr().out
    assert not list(tmp_path.rglob("*.onnx"))
    pretrain.main(arguments)
    assert "Resuming from step 15" in capsys.readouterr().out
    (weights_path,) = tmp_path.rglob("weights.onnx")
    assert json.loads(weights_path.with_suffix(".json").read_text())["real_sites"] == []

    config = TrainingConfig(**SMALL_CONFIG, real_share=0, recorded_share=0)
    trainer = Pretrainer(config, tmp_path / "uninterrupted.npz")
    validation_batches = [batches.build_batch(config._replace(seed=9, houses=1), step) for step in range(10)]
    initial_loss = compute_total_loss(trainer.network, validation_batches)
    trainer.train_until(config.steps)
    assert compute_total_loss(trainer.network, validation_batches) < 0.97 * initial_loss
    session = runtime.create_session(weights_path.read_bytes())
    for arrays, _ in validation_batches[3:5]:  # Horizons of 24 and 72 hours.
        np.testing.assert_allclose(session.run(None, arrays)[0], trainer.network(arrays), atol=2e-3, rtol=2e-3)


def test_run_name_matches_existing_checkpoint_directories():
    config = TrainingConfig(steps=6, houses=2, origins=12, width=8, depth=1, decoder_width=16)
    assert pretrain.compute_run_name(config) == "3398f4bedcae"


def test_quantile_loss_is_minimal_at_empirical_quantiles():
    samples = np.random.default_rng(0).exponential(size=(4000, 1)).astype(np.float32)
    targets = np.c_[samples, np.ones_like(samples)]
    quantiles = np.quantile(samples, network_inputs.QUANTILE_LEVELS).astype(np.float32)
    for direction in np.r_[np.eye(9), -np.eye(9)].astype(np.float32):
        assert compute_quantile_loss(targets, quantiles) < compute_quantile_loss(targets, quantiles + 0.2 * direction)


def test_every_house_kind_is_sampled_and_has_plausible_climate():
    samples = [simulated.simulate_house(seed, 10, 0) for seed in range(120)]
    assert {kind for kind, _ in samples} == set(houses.KIND_PROBABILITIES)
    rows = [(kind, *np.mean(log.targets[:, :, MEAN], axis=0)) for kind, log in samples]
    medians = pd.DataFrame(rows, columns=["kind", "temperature", "humidity"]).groupby("kind").median()
    assert medians["temperature"].between(10, 30).all()
    assert medians["humidity"].between(45, 90).all()


def test_compiled_physics_matches_python_and_steady_state_heat_balance():
    conditions = physics.BoundaryConditions(
        np.full(3000, 5.0), 5, 100, 3.75, 0, 0, 90, leaf_area=0, wetness=0, humidity_limit=200
    )
    house = physics.HouseParameters(heating_power=0, leakage=0, cover_loss=5, storage_capacity=1e5)
    python_states = physics.simulate_climate(house, conditions, 300.0)
    compiled_states = physics.simulate_climate(house, conditions, 300.0, simulated.compile_physics())
    np.testing.assert_allclose(compiled_states, python_states, atol=1e-6)
    assert python_states[-1, 0] == pytest.approx(5 + 100 / 5, abs=0.01)


def test_shipped_weights_use_default_config_and_no_test_site(root):
    metadata = json.loads((root / "lib/greencast/models/pretrained/weights.json").read_text())
    assert metadata["recipe"] == TrainingConfig()._asdict()
    assert not any(site.startswith(corpus.TEST_SITES) for site in metadata["real_sites"])


def test_stored_benchmark_matches_shipped_weights(root):
    benchmark = json.loads((root / "outputs/benchmarks/forecast.json").read_text())
    assert benchmark["network"] == inference.get_weights_digest()
