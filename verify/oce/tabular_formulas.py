"""The tabular proofs' sums and their bonus for random rewards, written apart from the code."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ocerl.algorithms.tabular.soce_pvi import soce_pvi_repaired
from ocerl.base.arrays import Floats
from ocerl.bounds.calculator.bound import bound
from ocerl.mdp.counts import Counts
from ocerl.mdp.model import MDP
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk
from ocerl.verify.claim import Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE
from ocerl.verify.oce.bellman_errors import DELTA, ball_radius, dynamic_bonus

# Under a lower α, every policy of the hard family has the CVaR 0, and no bound could fail.
RISKS = ("mean", "cvar:0.9", "entropic:-1", "mean-variance:0.5", "utility:min(1.1*t, t/2)")


def random_model(rng: np.random.Generator, *, levels: int, payouts: int) -> MDP:
    """Each pair pays one of `payouts` multiples of 1/`levels`, jointly with its next state."""
    h, s, a, to, payout = np.indices((3, 3, 2, 3, payouts)).reshape(5, -1)
    p = rng.dirichlet(np.ones(3 * payouts), size=(3, 3, 2)).ravel()
    reward = rng.integers(levels + 1, size=(3, 3, 2, payouts))[h, s, a, payout] / levels
    labels: dict[str, Any] = {"start": 0, "states": range(3), "actions": range(2)}
    return MDP.from_outcomes(s, a, to, p, reward, step=h + 1, horizon=3, **labels)


def follows_the_random_box(effort: Effort) -> Finding:
    """Hold the repaired Algorithm 2 for random rewards against a plain recursion."""
    rng, risk, H, levels = effort.rng(), parse_risk("entropic:-1"), 3, 2
    data = Counts.sample(random_model(rng, levels=levels, payouts=2), episodes=10**4, seed=rng)
    fit = soce_pvi_repaired(data, risk, delta=DELTA, epsilon=1 / levels, random_rewards=True)
    radius = ball_radius(atoms=3 * (levels + 1), pairs=3 * 2 * H)
    errors: list[float] = []

    @cache
    def value(h: int, state: int, j: int) -> float:
        """V̂_h at the budget j/`levels`, from the box."""
        b = j / levels
        floor, ceiling = risk.u(-b), risk.u(H - h + 1 - b)
        if h > H:
            return float(floor)
        step, Q = data.step(h), np.full(2, floor)
        row, outcome, count = step.laws.entries
        for action in np.flatnonzero(data.visits(h)[state]):
            own = row == 2 * state + action
            seen = zip(step.next_state[outcome[own]], step.rewards[own], strict=True)
            later = [value(h + 1, to, j - round(r * levels)) for to, r in seen]
            N = count[own].sum()
            Q[action] = count[own] @ later / N - (ceiling - floor) * radius / math.sqrt(N)
        Q = Q.clip(floor, ceiling)
        errors.append(abs(Q - fit.q[h - 1][j - fit.policy.first[h - 1], state]).max())
        return float(Q.max())

    estimate = max(j / levels + value(1, 0, j) for j in range(H * levels + 1))
    worst = np.max([*errors, abs(estimate - fit.value)])
    return Finding(
        bool(worst < FLOAT_TOLERANCE),
        "On one such model, Q̂ and V̂ were recomputed from the joint law and the bonus of the proof.",
        {"states and budgets": str(len(errors)), "largest difference": f"{worst:.1e}"},
    )


def printed_dynamic_sum(risk: Risk, h: Floats, *, c_star: float, **sizes: int) -> Any:
    """The terms of Theorem 3.1: 2Γ_h at N = K/(C*S)."""
    visits = sizes["K"] / (c_star * sizes["S"])
    return 2 * dynamic_bonus(risk, visits, h=h, repaired=False, **sizes)


def dynamic_sum(risk: Risk, h: Floats, *, c_star: float, **sizes: int) -> Any:
    """The terms of step 6 in the proof of the repaired 3.1."""
    S, H, K = (sizes[name] for name in "SHK")
    z = np.cumprod([1, *risk.slope(h[:-1] - H)]) * c_star * S / K
    covered = 2 * dynamic_bonus(risk, 1 / (2 * z), h=h, repaired=True, **sizes)
    return covered + (H - h + 1) * 8 * z * math.log(2 * S * H / DELTA)


def printed_static_sum(risk: Risk, h: Floats, *, c_star: float, **sizes: int) -> Any:
    """The terms of Theorem 3.2: 2Γ_h at N = K/(C*S)."""
    S, A, H, K = (sizes[name] for name in "SAHK")
    return 2 * risk.u(H - h) * math.sqrt(2 * math.log(S * A * H * K / DELTA) / (K / (c_star * S)))


def static_sum(
    risk: Risk, h: Floats, *, c_star: float, epsilon: float, random: bool = False, **sizes: int
) -> Any:
    """The terms of step 6 in the proof of the repaired 3.2, for fixed or random rewards."""
    S, A, H, K = (sizes[name] for name in "SAHK")
    z, ceiling = c_star * S * A / K, risk.u(1 - h) - risk.u(-H)
    span = ceiling if random else risk.u(-h) - risk.u(-H)
    atoms = S * round(1 / epsilon + 1) if random else S
    covered = 2 * span * ball_radius(atoms=atoms, pairs=S * A * H) * math.sqrt(2 * z)
    return epsilon / H + covered + ceiling * 8 * z * math.log(2 * S * A * H / DELTA)


def assembled(claim: str, terms: Callable[..., Any], **more: float) -> Evidence:
    """Evidence that the calculator's formula is what the proof's steps add up to."""

    def run(_: Effort) -> Finding:
        errors = []
        for risk, (S, A, H, K) in product(
            map(parse_risk, RISKS), ((3, 2, 4, 50), (400, 5, 7, 10**9))
        ):
            sizes: dict[str, Any] = {"S": S, "A": A, "H": H, "K": K, "c_star": 2.5, **more}
            total = terms(risk, np.arange(1.0, H + 1), **sizes).sum()
            errors.append(
                abs(bound(claim, risk, delta=DELTA, **sizes).printed - total) / (1 + total)
            )
        return Finding(
            bool(np.max(errors) < 1e-12),
            "The calculator's formula equals the sum of the proof's terms, built from the bonus "
            "that the learner was checked against, for five utilities at two sizes.",
            {"largest relative difference": f"{np.max(errors):.1e}"},
        )

    return Evidence(Kind.EXACT, run)
