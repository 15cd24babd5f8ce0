import numpy as np
import pytest

from greencast.search import OPTIMISERS, Integer, minimize
from greencast.search.swarm import PAPER_R1_R2, Swarm, compute_linear_decay_inertia


def test_swarm_follows_paper_equations():
    swarm = Swarm(2, 5, 10, seed=0, inertia=compute_linear_decay_inertia, r1_r2=PAPER_R1_R2)
    x = swarm.positions.tolist()
    v = swarm.velocities.tolist()
    personal_best = [(np.inf, None)] * 5
    for iteration in range(10):
        np.testing.assert_allclose(swarm.ask(), x, atol=1e-12)
        losses = [(a - 0.1) ** 2 + (b - 0.95) ** 2 for a, b in x]
        swarm.tell(np.array(losses))
        for i in range(5):
            if losses[i] < personal_best[i][0]:
                personal_best[i] = (losses[i], list(x[i]))
        best = min(personal_best)[1]
        w = 0.8 - (0.8 - 0.2) * iteration / 10
        for i, j in np.ndindex(5, 2):
            v[i][j] = w * v[i][j] + 1.5 * 0.8 * (personal_best[i][1][j] - x[i][j]) + 1.5 * 0.3 * (best[j] - x[i][j])
            x[i][j] += v[i][j]
            if not 0 <= x[i][j] <= 1:
                x[i][j] = min(max(x[i][j], 0), 1)
                v[i][j] = 0


@pytest.mark.parametrize("name", OPTIMISERS)
def test_optimiser_finds_off_centre_minimum_deterministically_despite_nan(name):
    def compute_loss(x, n):
        return np.nan if x < -3 else (x - 2) ** 2 + (n - 7) ** 2

    space = {"x": (-5, 5), "n": Integer(0, 9)}
    options = {"iterations": 15, "workers": 0, "progress": None}
    first, second = (minimize(compute_loss, space, optimiser=name, **options) for _ in range(2))
    assert first.best == second.best == {"x": pytest.approx(2, abs=0.6), "n": 7}
    assert len(first.trials) == 150
    assert first.trials["x"].between(-5, 5).all()
