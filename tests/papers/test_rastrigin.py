"""The swarm experiments on test functions."""

import numpy as np
import pandas as pd
import pytest

from greencast.papers.ipso_lstm.rastrigin import FUNCTIONS, R1_R2_MODES, TOLERANCE, SwarmExperiment, describe_outcome


@pytest.mark.parametrize(("name", "optimum"), [("rastrigin", 0), ("ackley", 0), ("sphere", 0), ("rosenbrock", 1)])
def test_function_is_zero_at_optimum_and_positive_nearby(name, optimum):
    assert FUNCTIONS[name](np.full(3, optimum)) == pytest.approx(0, abs=1e-9)
    assert FUNCTIONS[name](np.full(3, optimum + 0.1)) > 0.01


def test_claims_follow_dimensions_and_mark_other_experiments_as_proxies():
    experiment = SwarmExperiment("sphere", particles=10, iterations=60, inertia=[1.1, 0.1])
    claims = experiment.build_claims(experiment.record_convergence([2, 5], seed_count=12))
    assert [claim.claim.split(" on ")[1][:10] for claim in claims] == ["2-D Sphere"] * 2 + ["5-D Sphere"] * 2
    assert claims[-1].verdict == "holds"
    assert all(claim.is_proxy_dataset for claim in claims)


def test_early_stopping_does_not_change_convergence_curves():
    experiment = SwarmExperiment()
    for (mode, dimensions, name, seed), curve in experiment.record_convergence([3, 10], seed_count=2).iterrows():
        search = experiment.iterate_search(experiment.build_swarms(R1_R2_MODES[mode])[name], dimensions, seed)
        expected = np.minimum.accumulate([values.min() for _, values in search])
        np.testing.assert_allclose(curve.clip(TOLERANCE), expected.clip(TOLERANCE), rtol=1e-9)


def test_outcome_separates_lower_values_from_success():
    unsolved = describe_outcome(pd.DataFrame({"PSO": [3.0, 4, 5], "IPSO": [1.0, 2, 3]}))
    assert unsolved.startswith("**IPSO ends lower**; IPSO − PSO is −2.00 (95% CI −2.00 to −2.00). Neither finds")
    mixed = describe_outcome(pd.DataFrame({"PSO": [0.0, 0, 1, 1], "IPSO": [1.0, 1, 0, 1]}))
    assert mixed.startswith("**no clear difference**") and mixed.endswith("in 25% of the runs and PSO in 50%.")
