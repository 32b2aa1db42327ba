"""`valid` is true of the run that a result names, which by default is the learner's default."""

import numpy as np
import pytest

import ocerl
from ocerl.bounds.catalogue import statements

GIVEN = {"K": 10**13, "delta": 0.05}


def bandit(*rewards, horizon=5):
    """One state, in which each action pays its own sure reward."""
    stay = np.ones((1, len(rewards), 1))
    return ocerl.MDP.from_arrays(stay, [rewards], horizon=horizon, start=0)


def shortfall(result, model, risk, episodes):
    """The most by which the policies, or their certified values, fall below the optimum."""
    options = result.learner_options
    parts = {"parts": (0.25, 0.75)} if "bernstein" in result.algorithm else {}
    counts = ocerl.Counts.sample(model, episodes=episodes, trials=20, seed=0, **parts)
    fit = ocerl.learn(counts, risk, algorithm=result.algorithm, **options)
    value = ocerl.evaluate(model, fit.policy, risk, objective=options["objective"])
    best = model.horizon * model.step(1).mean_reward.max()
    return best - np.min([value, fit.certified_value])


@pytest.mark.parametrize("known", [True, False], ids=["model", "sizes"])
@pytest.mark.parametrize("risk", ["cvar:0.5", "mean-variance:2"])
@pytest.mark.parametrize("rewards", [(0.5001, 0.5099), (0.25, 0.75)], ids=str)
@pytest.mark.parametrize("claim", ["oce-3.2", "oce-5.2", "static-bernstein", "best"])
def test_the_bound_holds_for_a_default_run(claim, rewards, risk, known):
    model = bandit(*rewards)
    sizes = {"model": model} if known else {"H": 5, "S": 1, "A": 2, "c_star": 2, "one_hot": True}
    result = ocerl.bound(claim, risk, objective="static", **sizes, **GIVEN)
    assert "epsilon" not in result.learner_options
    assert shortfall(result, model, risk, GIVEN["K"]) <= result.valid < 1.5


def test_a_target_below_the_cost_of_the_default_grid_needs_a_finer_one():
    model, given = bandit(0.5001, 0.5099), {"target": 0.001, "delta": 0.05}
    default = ocerl.episodes_needed("oce-3.2", "cvar:0.5", model=model, **given)
    assert default.episodes is None and "default budget grid alone can cost 0.06" in str(default)
    finer = ocerl.episodes_needed("oce-3.2", "cvar:0.5", model=model, epsilon=1e-4, **given)
    assert finer.learner_options["epsilon"] == 1e-4
    assert shortfall(finer, model, "cvar:0.5", finer.episodes) <= 0.001


def test_rewards_off_a_chosen_grid_are_charged_at_every_step():
    def valid(*rewards):
        return ocerl.bound("oce-3.2", "mean", model=bandit(*rewards), epsilon=0.2, **GIVEN).valid

    assert valid(0.2, 0.75) - valid(0.2, 0.6) == pytest.approx(5 * 0.15)


def test_a_grid_that_holds_every_return_costs_cvar_nothing():
    given = {"model": bandit(0.25, 0.75), **GIVEN}
    default = ocerl.bound("oce-3.2", "cvar:0.5", **given).valid
    assert default == ocerl.bound("oce-3.2", "cvar:0.5", epsilon=0, **given).valid


@pytest.mark.parametrize("given", [{}, {"c0": 40, "sigma": 0.5, "xi": 3}], ids=["usual", "chosen"])
@pytest.mark.parametrize("claim", [x.id for x in statements() if x.risk_seeking])
def test_the_named_run_has_the_bonus_of_the_bound(claim, given):
    model = ocerl.LinearMDP.one_hot(bandit(0.25, 0.75, horizon=2))
    result = ocerl.bound(claim, "entropic:1", model=model, **GIVEN, **given)
    counts, more = (ocerl.Counts.sample(model, episodes=GIVEN["K"], seed=n) for n in range(2))
    options = result.learner_options | ({"auxiliary": more} if claim == "ent-5.3" else {})
    fit = ocerl.learn(counts, "entropic:1", algorithm=result.algorithm, **options)
    np.testing.assert_allclose(fit.bonus, result.relied.bonuses, rtol=1e-6)


@pytest.mark.parametrize("objective", ["dynamic", "static"])
def test_the_bound_on_shares_has_its_learners_bonus_and_no_s(objective):
    model = ocerl.instances.low_rank(states=9, actions=2, dimension=2, horizon=3, seed=0)
    sizes = {"H": 3, "d": 2, "K": 200, "kappa": 0.5, "delta": 0.1}
    result = ocerl.bound("oce-linear-shares", "cvar:0.5", objective=objective, **sizes)
    log, features = ocerl.Log.sample(model, episodes=200, seed=0), model.features.__getitem__
    options = {"algorithm": result.algorithm, "features": features, **result.learner_options}
    bonus = ocerl.learn(log, "cvar:0.5", **options).bonus
    np.testing.assert_allclose(bonus, result.relied.bonuses)
    # The proof's sums, where each step reads 66 of the episodes, u′ = 2 and the default ε is 0.05.
    norm, static = 2 / (66 * 0.5) ** 0.5, objective == "static"
    proved = 2 * norm * (bonus + static * 2 * 2**0.5).sum() + static * (2 * 3 + 1) * 0.05
    assert result.valid == pytest.approx(proved)
