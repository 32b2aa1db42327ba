"""Witnesses against the OCE paper's Lemmas B.8, B.13 and B.14, and two steps of Appendix B.4."""

from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from ocerl.algorithms.tabular.doce_pvi import doce_pvi
from ocerl.algorithms.tabular.soce_pvi import soce_pvi
from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.counts import Counts
from ocerl.risk.arithmetic import RATIONALS
from ocerl.risk.exact import certainly_less, interval
from ocerl.risk.utilities import CVaR, Mean
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import binomial_law
from ocerl.verify.evidence.exact_model import Rule, show
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.oce.bellman_errors import DELTA
from ocerl.verify.oce.models import COIN, FOLDED_HISTORY, HALF, TWO_ARMS, UNSEEN_ARM  # noqa: F401

RISK, EPISODES = CVaR(HALF), 100


def _u(t: Any) -> Any:
    return RISK.u(Fraction(t), RATIONALS)


def _coin_witness(
    integrand: Callable[[Counts], Floats], *, gap: Fraction, two_sided: bool, summary: str
) -> tuple[Evidence]:
    """On COIN, (P − P̂)f = (1/2 − n/100)·gap after n visits to x, where gap = f(x) − f(y).

    `integrand` is the learner's f at (y, x). The count leaves out logs that barely see a state.
    """

    def run(effort: Effort) -> Finding:
        errors = {n: (HALF - Fraction(n, EPISODES)) * gap for n in range(2, EPISODES - 1)}
        right = _u(1)
        failing = [n for n, error in errors.items() if (abs(error) if two_sided else error) > right]
        law = binomial_law(EPISODES, HALF)
        chance = sum(law[n] for n in failing)
        data = Counts.sample(COIN.to_mdp(), episodes=EPISODES, seed=effort.seed, trials=20)
        return Finding(
            certainly_less(DELTA, chance) and np.allclose(np.diff(integrand(data)), float(gap)),
            "H = 2, A = 1, cvar:0.5, K = 100, δ = 0.1. A fair coin decides whether step 2 pays 1, "
            f"and the log shows n wins. {summary}",
            {
                "the error at h = 1": f"(1/2 − n/100) × {gap}",
                "the right side, a multiple of u(1)": show(right),
                "the lemma fails with probability at least": show(chance),
            },
        )

    return (Evidence(Kind.WITNESS, run),)


def _dynamic_integrand(data: Counts) -> Floats:
    return np.asarray(RISK.u(doce_pvi(data, RISK, delta=DELTA).q[1][..., 0] - 1 / 4))


def _static_integrand(data: Counts) -> Floats:
    fit = soce_pvi(data, RISK, delta=DELTA, epsilon=1)
    return fit.q[1][:, 1 - fit.policy.first[1], :, 0]


def _unseen_arm(effort: Effort) -> Finding:
    model = UNSEEN_ARM
    problem = Problem(model.to_mdp(), Mean(), "static", model.to_policy(lambda *_: 0))
    fit = soce_pvi(
        problem.sample(episodes=10**9, trials=None, rng=effort.rng()), Mean(), delta=DELTA
    )
    # At H = 1 the bonus is u(0) = 0, so Q̂(b) is 1/2 − b for a1 and clip(0, −b, 1 − b) = 0 for a2.
    estimate, best = max(max(HALF, Fraction(b)) for b in (0, 1)), model.dynamic_value(Mean())
    return Finding(
        estimate > best and fit.value == estimate and problem.loss(fit.policy) == best,
        "H = S = 1, the mean, any K. a1 pays 1/2 and a2 pays 0, and the log plays only a1, so "
        "C* = 1. At the budget 1 the unseen a2 has Q̂ = 0, the top of the clip, and is deployed.",
        {"b̂₁ + V̂₁": show(estimate), "V*": show(best), "the deployed policy's value": "0"},
    )


def _support_exceeds_states(_: Effort) -> Finding:
    model, risk = FOLDED_HISTORY, CVaR(0.25)
    cases = list(product("xy", (False, True)))

    def rule(actions: tuple[int, ...]) -> Rule:
        choice = dict(zip(cases, actions, strict=True))
        return lambda h, state, earned: choice[state, earned > 0] if h == 3 else 0

    rules = [rule(actions) for actions in product((0, 1), repeat=len(cases))]
    values = [model.static_value(risk, each) for each in rules]
    sums = [
        sum(interval(d) ** 0.5 for (h, _, _), d in model.occupancy(each).items() if h == 3)
        for each, value in zip(rules, values, strict=True)
        if value == max(values)
    ]
    root = interval(len(model.states)) ** 0.5
    return Finding(
        len(sums) == 1 and certainly_less(root, sums[0]),
        "The example of Appendix A.2, folded into S = 2 states, under cvar:0.25. At step 3 the one "
        "optimal policy gambles if it has earned nothing, and otherwise takes a sure 1/3. So each "
        "of the four pairs has d* = 1/4.",
        {"Σ √d*": show(sums[0]), "√S": show(root)},
    )


_AT_BUDGET_ONE = "At b = 1, Algorithm 2 has V̂₂ = 0 after a win and −2 after a loss."

CLAIMS = (
    Claim(
        id="oce-B.8",
        title="Concentration of the utility",
        source="OCE Lemma B.8",
        statement="With probability 1 − δ, (P − P̂)u(V̂ − b*) ≤ u(H − h)·√(2 log(SAHK/δ)/N).",
        assumptions="b* is in [0, H − h]; the witness takes a maximiser of the OCE.",
        verdict=Verdict.REFUTED,
        evidence=_coin_witness(
            _dynamic_integrand,
            gap=_u(0) - _u(-0.25),
            two_sided=False,
            summary="Algorithm 1 has V̂₂ = 1 − 1/√n after a win and 0 after a loss, and b* = 1/4.",
        ),
        cause="The proof ends with the factor u(H − h − b*) − u(−b*), which is at least u(H − h), "
        "not at most. This may be a slip in the statement alone, since Appendix B.2 uses the "
        "proof's factor, and our witness does not refute that form. It is unproved, because V̂ "
        "depends on the transitions, and the two-sided form that is needed is false (oce-B.7).",
        repair="oce-B.8-repaired keeps that factor, with a total-variation radius.",
    ),
    Claim(
        id="oce-B.13",
        title="Static suboptimality is a sum of errors",
        source="OCE Lemma B.13",
        statement="With probability 1 − δ, |E V̂ − Ê V̂| ≤ Γ_h everywhere, and then "
        "SubOpt ≤ Σ_h E_π* ι_h.",
        verdict=Verdict.REFUTED,
        evidence=_coin_witness(
            _static_integrand, gap=_u(0) - _u(-1), two_sided=True, summary=_AT_BUDGET_ONE
        ),
        rests_on=("oce-B.10", "oce-B.11", "oce-B.12", "oce-B.14"),
        cause="The implication is right, but Algorithm 2's bonus does not make the event likely.",
        repair="oce-B.13-repaired proves both parts for a bonus that scales with the span of V̂.",
    ),
    Claim(
        id="oce-B.14",
        title="Concentration of the static value",
        source="OCE Lemma B.14",
        statement="With probability 1 − δ, E V̂ − Ê V̂ ≤ u(H − h − b)·√(2 log(SAHK/δ)/N).",
        assumptions="The larger factor u(H − h) of Algorithm 2 is tried in place of u(H − h − b).",
        verdict=Verdict.REFUTED,
        evidence=_coin_witness(
            _static_integrand, gap=_u(0) - _u(-1), two_sided=False, summary=_AT_BUDGET_ONE
        ),
        cause="The proof takes V̂ to be at least 0, but it falls to u(−b).",
        repair="oce-B.14-repaired uses the span u(H − h − b′) − u(−b′), where b′ = b − r.",
    ),
    Claim(
        id="oce-unvisited-pairs",
        title="Algorithm 2 is pessimistic where it has no data",
        source="OCE Algorithm 2 and Lemma B.13",
        statement="The bonus covers the error at a pair with N = 0, where P̂ = r̂ = 0.",
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _unseen_arm),),
        cause="Values with a positive budget are negative, so an estimate of 0 is optimistic.",
        repair="Give an unvisited pair the bottom of the clip, u(−b), as oce-3.2-repaired does.",
    ),
    Claim(
        id="oce-static-support",
        title="The static optimum plays one action in a state",
        source="OCE Appendix B.4",
        statement="Σ_{s,a} √d*_h(s, a) ≤ √S for the optimal policy of the static objective.",
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _support_exceeds_states),),
        cause="The optimal action depends on the budget as well as the state.",
        repair="oce-3.2-repaired replaces S by the number n ≤ SA of pairs that π* plays at a step.",
    ),
)
