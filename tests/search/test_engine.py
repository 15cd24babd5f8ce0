import numpy as np
import pytest

from greencast.errors import InputError
from greencast.search import COST_AWARE_RACING, OPTIMISERS, Categorical, Integer, Racing, minimize
from greencast.search.successive_halving import select_promoted

IN_PROCESS = {"workers": 0, "progress": None}


def create_recording_swarm(scores):
    """Return an IPSO factory whose swarm appends the losses that it is told to `scores`."""

    def create_swarm(*arguments):
        swarm = OPTIMISERS["IPSO"](*arguments)
        tell = swarm.tell
        swarm.tell = lambda losses: (scores.extend(losses), tell(losses))
        return swarm

    return create_swarm


def test_promotion_rounds_up_and_skips_diverged_trials():
    scores = np.array([5.0, 1, 3, 2, np.inf, 4])
    assert select_promoted(scores, 0.5).tolist() == [1, 3, 2]
    assert select_promoted(scores, 0.01).tolist() == [1]
    assert select_promoted(scores, 1).tolist() == [1, 3, 2, 5, 0]
    assert select_promoted(np.array([np.inf]), 0.5).tolist() == []


@pytest.mark.parametrize(("racing", "expected_count"), [(Racing(), 1), (COST_AWARE_RACING, 2)])
def test_every_round_completes_trials_despite_better_earlier_rounds(toy, racing, expected_count):
    trials = minimize(toy.QuadraticObjective(), toy.SPACE, optimiser="random", racing=racing, **IN_PROCESS).trials
    assert trials.groupby("round")["finished"].sum().tolist() == [expected_count] * 10


def test_optimiser_receives_lowest_loss_of_pruned_and_completed_trials(toy):
    class OscillatingObjective(toy.QuadraticObjective):
        def advance(self, parameters, state, steps):
            losses, _ = super().advance(parameters, state, steps)
            return [loss + step % 2 for step, loss in enumerate(losses)], None

    scores = []
    trials = minimize(OscillatingObjective(), toy.SPACE, optimiser=create_recording_swarm(scores), **IN_PROCESS).trials
    last_odd_step = trials["steps"] - (trials["steps"] + 1) % 2
    assert scores == pytest.approx(1 + (trials["x"] - 1) ** 2 + trials["y"] ** 2 + 1 / last_odd_step)
    assert (trials["last_loss"] > trials["loss"]).any()


def test_swarm_optimises_parameter_that_only_affects_late_steps(toy):
    class LateObjective(toy.QuadraticObjective):
        def advance(self, parameters, state, steps):
            return [9.0 if step < 50 else (parameters["x"] - 1) ** 2 for step in range(steps)], None

    space = {"epochs": Integer(100, 100), "x": (-2, 2)}
    options = {"particles": 10, "racing": COST_AWARE_RACING, **IN_PROCESS}
    results = [minimize(LateObjective(), space, seed=seed, **options) for seed in range(5)]
    assert np.median([abs(result.best["x"] - 1) for result in results]) < 0.02


def test_equal_cost_divides_rung_by_relative_cost(toy):
    class CostlyObjective(toy.QuadraticObjective):
        def cost(self, parameters):
            return 7 * parameters["y"]

    def run_search(costs, equal_cost=True):
        space = {"epochs": Categorical([100]), "x": Categorical([1]), "y": Categorical(costs)}
        racing = Racing((0.2,), (0.01,), finalists=1, equal_cost=equal_cost)
        return minimize(CostlyObjective(), space, optimiser="grid", racing=racing, **IN_PROCESS)

    assert run_search([1, 2, 4, 1000]).trials["steps"].tolist() == [100, 10, 5, 1]
    assert run_search([1, 2, 4, 1000], equal_cost=False).trials["steps"].tolist() == [100, 20, 20, 20]
    with pytest.raises(InputError, match="positive, finite cost; got 0"):
        run_search([0, 1])


def test_cost_aware_search_is_independent_of_workers_and_resumption(toy, tmp_path):
    def run_search(**options):
        options = IN_PROCESS | {"racing": COST_AWARE_RACING} | options
        return minimize(toy.CostlyObjective(), toy.SPACE, **options)

    expected = toy.summarise_result(run_search())
    assert toy.summarise_result(run_search(workers=2, log=tmp_path)) == expected
    (log_path,) = tmp_path.glob("*.jsonl")
    log_path.write_bytes(log_path.read_bytes()[: log_path.stat().st_size // 2])
    resumed = run_search(log=tmp_path)
    assert toy.summarise_result(resumed) == expected
    assert 0 < resumed.steps_run < run_search().steps_run


def test_best_round_is_first_round_that_proposed_best_parameters():
    class ScriptedOptimiser:
        def __init__(self, *arguments):
            self.positions = iter([0.9, 0.5, 0.1, 0.1, 0.7])

        def ask(self):
            return np.array([[next(self.positions)]])

        def tell(self, losses):
            return

    result = minimize(lambda x: x, {"x": (0, 1)}, optimiser=ScriptedOptimiser, particles=1, iterations=5, **IN_PROCESS)
    assert (result.best, result.best_round) == ({"x": 0.1}, 3)


def test_successive_halving_reaches_same_loss_in_fewer_steps(toy):
    pruned = minimize(toy.QuadraticObjective(), toy.SPACE, **IN_PROCESS)
    unpruned = minimize(toy.QuadraticObjective(), toy.SPACE, racing=None, **IN_PROCESS)
    assert max(pruned.loss, unpruned.loss) < 1.05
    assert pruned.steps_run < unpruned.steps_run / 3


def test_cost_moves_optimum_only_with_cost_exponent(toy):
    class CostlyObjective(toy.QuadraticObjective):
        def cost(self, parameters):
            return 1000 ** parameters["x"]

    assert minimize(CostlyObjective(), toy.SPACE, **IN_PROCESS).best["x"] == pytest.approx(1, abs=0.08)
    scores = []
    options = {"optimiser": create_recording_swarm(scores), "racing": Racing(thrift=0.06), **IN_PROCESS}
    trials = minimize(CostlyObjective(), toy.SPACE, **options).trials
    expected_x = 0.78  # The minimum of (1 + (x − 1)²) × 1000^(0.06 x).
    assert trials["x"][np.argmin(scores)] == pytest.approx(expected_x, abs=0.08)


def test_pace_prevents_pruning_of_slowly_converging_trial(toy):
    class SlowObjective(toy.QuadraticObjective):
        def compute_rate(self, parameters):
            return 2 ** -parameters["x"]

        def advance(self, parameters, state, steps):
            rate = self.compute_rate(parameters)
            return [2 - parameters["x"] / 20 + np.exp(-rate * step / 4) for step in range(steps)], None

    class PacedObjective(SlowObjective):
        pace = SlowObjective.compute_rate

    space = {"epochs": Integer(100, 100), "x": (-2, 2)}
    assert minimize(SlowObjective(), space, **IN_PROCESS).best["x"] < 0.5
    assert minimize(PacedObjective(), space, **IN_PROCESS).best["x"] > 1.5


def test_resumed_search_reports_logged_trial_count(toy, tmp_path, capfd, monkeypatch):
    monkeypatch.delenv("GREENCAST_PROGRESS", raising=False)
    minimize(toy.QuadraticObjective(), toy.SPACE, optimiser="PSO", iterations=4, log=tmp_path, workers=0)
    assert "resumed" not in capfd.readouterr().err
    minimize(toy.QuadraticObjective(), toy.SPACE, optimiser="PSO", log=tmp_path, workers=0)
    assert capfd.readouterr().err.endswith("search (resumed; 40 trials were in the log): 100/100\n")


def test_best_pruned_trials_complete_up_to_finalist_count(toy):
    class MisleadingObjective(toy.QuadraticObjective):
        def advance(self, parameters, state, steps):
            x = parameters["x"]
            return [0.0 if x == first_x and step < 50 else 2 + x for step in range(steps)], None

    space = {"epochs": Integer(100, 100), "x": (0, 1)}
    options = {"optimiser": "random", "particles": 3, **IN_PROCESS}
    first_x = minimize(toy.QuadraticObjective(), space | {"y": (0, 1)}, iterations=1, **options).trials["x"][0]
    trials = minimize(MisleadingObjective(), space, iterations=2, **options).trials
    assert trials["finished"].sum() == 3
    assert trials["finished"][trials["x"].idxmin()]


def test_global_best_is_always_completed_trial(toy):
    scores = []
    result = minimize(toy.QuadraticObjective(), toy.SPACE, optimiser=create_recording_swarm(scores), **IN_PROCESS)
    is_complete = result.trials["finished"]
    assert not is_complete.all()
    assert all(is_complete[np.argmin(scores[:end])] for end in range(10, 101, 10))


@pytest.mark.parametrize("options", [{}, {"racing": None}])
def test_diverged_trial_has_infinite_loss(toy, options):
    result = minimize(toy.QuadraticObjective(max_y=-0.5), toy.SPACE, **options, **IN_PROCESS)
    assert result.best["y"] <= -0.5
    assert np.isinf(result.trials["loss"]).any()
    with pytest.raises(RuntimeError, match="finite loss"):
        minimize(toy.QuadraticObjective(max_y=-3), toy.SPACE, **options, **IN_PROCESS)


def test_objective_exception_propagates():
    with pytest.raises(KeyError):
        minimize(lambda x: {}[x], {"x": (0, 1)}, **IN_PROCESS)
