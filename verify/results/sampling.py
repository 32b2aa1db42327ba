"""The facts about sampling that both repaired tabular theorems use."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ocerl.bounds.verdict import Verdict
from ocerl.mdp.solve.coverage import occupancy
from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import certainly_less, interval
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Form, Kind, Proof
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE, binomial_law
from ocerl.verify.evidence.exact_model import show
from ocerl.verify.evidence.properties import for_all
from ocerl.verify.evidence.trials import DELTA
from ocerl.verify.oce.symbols import TABULAR
from ocerl.verify.oce.tabular_runs import PROOFS, A, AnalysedRun, H, S, ball_radius, in_most_runs


def _outside_the_ball(run: AnalysedRun) -> Any:
    distance = abs(run.P[:, None] - run.P_hat).sum(axis=-1) / 2
    excess = distance * np.sqrt(run.visits) - ball_radius(atoms=S, pairs=S * A * H)
    return excess.max(axis=(0, 2, 3))


def _too_few_visits(run: AnalysedRun) -> Any:
    expected = run.data.episodes * occupancy(run.mdp, run.logging)[:, None]
    covered = expected >= 8 * math.log(2 * S * A * H / DELTA)
    return ((expected / 2 - run.visits) * covered).max(axis=(0, 2, 3))


def _exact_lower_tails(_: Effort) -> Finding:
    values, ok = {}, True
    for episodes, chance in ((40, Fraction(1, 2)), (200, Fraction(1, 10)), (200, Fraction(1, 50))):
        expected = episodes * chance
        tail = sum(binomial_law(episodes, chance)[: math.ceil(expected / 2)])
        limit = intervals().exp(-interval(expected) / 8)
        ok &= certainly_less(tail, limit)
        values[f"K = {episodes}, d = {chance}"] = f"{show(tail)} ≤ {show(limit)}"
    return Finding(ok, "The exact chance that N < Kd/2, against exp(−Kd/8).", values)


def _weights() -> Any:
    from hypothesis import strategies as st

    pairs = st.lists(st.tuples(st.integers(1, 99), st.integers(0, 6)), min_size=1, max_size=6)
    return st.tuples(pairs, st.integers(0, 8))


def _sums_are_bounded(case: tuple[list[tuple[int, int]], int]) -> bool:
    """ω in proportion to the first numbers, d to 10 to the minus the second, and ℓ = 1."""
    weights, rarities = np.array(case[0], dtype=np.float64).T
    omega, expected = weights / weights.sum(), 10.0 ** (case[1] - rarities)
    z, covered = len(omega) * (omega / expected).max(), expected >= 8
    spread = (omega / np.sqrt(expected / 2))[covered].sum()
    return bool(spread <= math.sqrt(2 * z) + FLOAT_TOLERANCE and omega[~covered].sum() <= 8 * z)


CLAIMS = (
    Claim(
        id="oce-total-variation",
        title="Sampling lemma: every estimated law is near the true one",
        form=Form.LEMMA,
        statement="With probability 1 − δ/2, every visited pair has TV(P̂, P) ≤ √(M/(2N)), where "
        "M = S log 2 + log(2SAH/δ).",
        assumptions="The episodes are independent, from one logging policy.",
        symbols=TABULAR,
        verdict=Verdict.HOLDS,
        evidence=(in_most_runs(AnalysedRun, _outside_the_ball, "A log fails if any pair does."),),
        proof=Proof(PROOFS, "Three facts about sampling"),
    ),
    Claim(
        id="oce-visit-counts",
        title="Sampling lemma: likely pairs get half their mean visits",
        form=Form.LEMMA,
        statement="A pair of logging occupancy d has N < Kd/2 with probability at most exp(−Kd/8). "
        "So with probability 1 − δ/2, every pair with Kd ≥ 8 log(2SAH/δ) has N ≥ Kd/2.",
        assumptions="The episodes are independent, from one logging policy.",
        symbols=TABULAR | {"d": "the chance that the log has the pair"},
        verdict=Verdict.HOLDS,
        evidence=(
            Evidence(Kind.EXACT, _exact_lower_tails),
            in_most_runs(AnalysedRun, _too_few_visits, "A log fails if any pair does."),
        ),
        proof=Proof(PROOFS, "Three facts about sampling"),
    ),
    Claim(
        id="oce-coverage-sum",
        title="Sampling lemma: the sum of bonuses under coverage",
        form=Form.LEMMA,
        statement="Let a law ω on n pairs have ω ≤ C·d, and z = Cn/K. The pairs with Kd ≥ 8ℓ have "
        "Σ ω/√(Kd/2) ≤ √(2z), and the others have mass at most 8zℓ.",
        symbols=TABULAR
        | {
            "d": "the chance that the log has a pair",
            "C": "a constant",
            "ℓ": "any positive number",
        },
        verdict=Verdict.HOLDS,
        evidence=(
            for_all(
                _weights,
                _sums_are_bounded,
                examples=30,
                summary="Laws on up to six pairs, logged with chances down to 10⁻⁶; K ≤ 10⁸.",
            ),
        ),
        proof=Proof(PROOFS, "Three facts about sampling"),
    ),
)
