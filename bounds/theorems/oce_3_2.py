"""Theorem 3.2 of the OCE paper: tabular models, the static objective."""

from sympy import Expr, Rational, Symbol, floor, log, sqrt

from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.statement import (
    DETERMINISTIC_REWARDS,
    FIXED_START,
    INDEPENDENT,
    REWARDS_ON_GRID,
    SAME_GRID,
    UNIT_REWARDS,
    Assumption,
    Statement,
)
from ocerl.bounds.symbols import (
    A,
    H,
    K,
    S,
    c_star,
    delta,
    epsilon,
    h,
    logged_step,
    n_star,
    named,
    outcomes,
    rounding,
    total,
    u,
)
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.solve.default_step import COARSE_STEP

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

ell = named("ℓ", log(2 * S * A * H / delta))
z = named("z", c_star * n_star / K)
ceiling = named("W", total(u(1 - h) - u(-H)))
grid_cost = epsilon + H * rounding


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
        expression=grid_cost + 2 * sqrt((atoms * log(2) + ell) * z) * width + 8 * z * ell * ceiling,
        rate=grid_cost + sqrt(atoms * z) * width + z * ceiling,
        assumptions=(
            *PRINTED.assumptions,
            rewards,
            REWARDS_ON_GRID,
            SAME_GRID,
            Assumption("C* is that of the optimal policy, which may depend on the budget"),
        ),
        defaults={n_star: S * A, **default},
        options={} if random_rewards else {"random_rewards": True},
        random_rewards=random_rewards,
    )


REPAIRED_RANDOM = _repair(
    "oce-3.2-repaired-random",
    atoms=outcomes,
    width=ceiling,
    rewards=Assumption(
        "the learner's radius counts O possible pairs of next state and rounded reward"
    ),
    default={epsilon: Rational(str(COARSE_STEP)), outcomes: S * (floor(1 / epsilon) + 1)},
)
REPAIRED = _repair(
    "oce-3.2-repaired",
    atoms=S,
    width=total(u(-h) - u(-H)),
    rewards=DETERMINISTIC_REWARDS,
    default={epsilon: logged_step},
    random_rewards=REPAIRED_RANDOM.id,
)

STATEMENTS = (PRINTED, REPAIRED, REPAIRED_RANDOM)
