"""Theorem B under the dynamic entropic objective, which favours a random policy."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

import ocerl


def family_and_eta(beta, H, m, surplus):
    """The vote family on two bandit states, at `surplus` times the fewest episodes allowed."""
    least = 2 * 2 * m * math.exp(-beta * (H - 1))
    K, risk = math.ceil(surplus * least / 5), ocerl.parse_risk(f"entropic:{beta}")
    family = ocerl.instances.vote_family(S=2, H=H, c_star=2, K=K, m=m, risk=risk)
    return family, risk, math.sqrt(math.pi * least / (16 * K))


def loss(family, risk, misses):
    """The suboptimality of the policy that misses each cell with the chance misses[m, S]."""
    table, cells = np.eye(2)[family.best], (family.deciding, slice(family.S))
    table[cells] = abs(table[cells] - misses[..., None])
    policy = ocerl.MarkovPolicy.from_probabilities(family.mdp, table)
    best = ocerl.plan(family.mdp, risk, objective="dynamic").value
    return best - ocerl.evaluate(family.mdp, policy, risk, objective="dynamic")


@pytest.mark.parametrize(("beta", "surplus"), [*itertools.product([-0.1, -1, -4], [1.5, 5, 500])])
def test_a_miss_costs_at_least_one_less_eta_of_what_the_proof_charges(beta, surplus):
    family, risk, eta = family_and_eta(beta, H=5, m=2, surplus=surplus)
    charge = eta * float(risk.u(np.array(2.0))) / 2
    for misses in np.random.default_rng(0).random((5, 2, 2)):
        assert loss(family, risk, misses) >= (1 - eta) * charge * misses.mean()


def test_splitting_ties_beats_the_bound_for_deterministic_policies():
    family, risk, eta = family_and_eta(-6, H=3, m=1, surplus=1)
    votes, right = np.arange(20), (1 + eta) / 2
    chance = binom.pmf(votes, family.K, math.pi / (8 * eta**2 * family.K))
    wrong = chance @ binom.cdf((votes - 1) // 2, votes, right)
    tied = chance @ binom.pmf(votes / 2, votes, right)
    law = {0: 1 - tied - wrong, 0.5: tied, 1: wrong}
    # The two cells' votes are independent to within 1/K.
    mean = sum(law[a] * law[b] * loss(family, risk, np.array([[a, b]])) for a in law for b in law)
    bound = ocerl.bound("static-lower", risk, S=4, A=2, H=3, K=family.K, c_star=2).printed
    assert (1 - eta) * bound < mean < bound / 2
