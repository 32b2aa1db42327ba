"""Theorem 3.2 of the OCE paper: tabular models, the static objective."""

from sympy import Expr, Integer, Symbol, floor, log, sqrt

from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.statement import (
    DETERMINISTIC_REWARDS,
    FIXED_START,
    INDEPENDENT,
    REWARDS_ON_GRID,
    UNIT_REWARDS,
    Assumption,
    Statement,
)
from ocerl.bounds.symbols import A, H, K, S, c_star, delta, epsilon, h, n_star, outcomes, total, u
from ocerl.bounds.verdict import Verdict

PRINTED = Statement(
    id="oce-3.2",
    name="Theorem 3.2",
    paper=OCE_PAPER,
    verdict=Verdict.REFUTED,
    reason="The bonus scales with u(H − h), which ignores the range of u below 0; under CVaR both "
    "the bonus and the bound are 0.",
    algorithm="soce-pvi",
    objective="static",
    expression=2 * sqrt(2 * c_star * S * log(S * A * H * K / delta) / K) * total(u(H - h)),
    rate=sqrt(c_star * S / K) * total(u(H - h)),
    assumptions=(INDEPENDENT, FIXED_START, UNIT_REWARDS),
    repair="oce-3.2-repaired",
)

ell = log(2 * S * A * H / delta)
z = c_star * n_star / K
ceiling = total(u(1 - h) - u(-H))


def _repair(
    name: str,
    *,
    atoms: Expr,
    width: Expr,
    rewards: Assumption,
    default: dict[Symbol, Expr],
    random_rewards: str | None = None,
) -> Statement:
    """The repair where a backed-up law has `atoms` outcomes, whose values span `width` in all."""
    return Statement(
        id=name,
        name=PRINTED.name,
        paper=OCE_PAPER,
        revision="repaired" if random_rewards else "repaired for random rewards",
        verdict=Verdict.HOLDS,
        reason="The bonus scales with the range of u at the current budget, and a total-variation "
        "radius covers every budget at once.",
        algorithm="soce-pvi-repaired",
        objective="static",
        expression=epsilon + 2 * sqrt((atoms * log(2) + ell) * z) * width + 8 * z * ell * ceiling,
        rate=epsilon + sqrt(atoms * z) * width + z * ceiling,
        assumptions=(
            *PRINTED.assumptions,
            rewards,
            REWARDS_ON_GRID,
            Assumption("the learner is run with this ε; its own default is 0.01 or more"),
            Assumption("C* is that of the optimal policy, which may depend on the budget"),
        ),
        defaults=default,
        random_rewards=random_rewards,
    )


REPAIRED_RANDOM = _repair(
    "oce-3.2-repaired-random",
    atoms=outcomes,
    width=ceiling,
    rewards=Assumption(
        "the learner is run with random_rewards, and its radius counts `outcomes` possible pairs "
        "of next state and reward"
    ),
    default={outcomes: S * (floor(1 / epsilon) + 1)},
)
REPAIRED = _repair(
    "oce-3.2-repaired",
    atoms=S,
    width=total(u(-h) - u(-H)),
    rewards=DETERMINISTIC_REWARDS,
    default={epsilon: Integer(0)},
    random_rewards=REPAIRED_RANDOM.id,
)

STATEMENTS = (PRINTED, REPAIRED, REPAIRED_RANDOM)
