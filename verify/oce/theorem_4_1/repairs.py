"""The repairs of Theorem 4.1, held against the best possible learner."""

import math
from fractions import Fraction
from itertools import product

from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.catalogue import statement
from ocerl.mdp.hard_family import hard_family, race_family
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance
from ocerl.verify.bayes import bayes_risk, cell_errors
from ocerl.verify.claim import (
    Claim,
    Effort,
    Evidence,
    Finding,
    Form,
    Kind,
    Proof,
)
from ocerl.verify.oce.theorem_4_1.losses import (
    MINIMAX,
    PROOFS,
    RISKS,
    coin_oce,
    guesses,
    losses_of,
    sizes_of,
    within,
)


def _repaired_against_bayes(_: Effort) -> Finding:
    ratios: dict[str, list[float]] = {}
    risks = (Mean(), CVaR(0.5), CVaR(0.1), Entropic(-1), MeanVariance(0.2))
    sizes = (1, 2, 2, 20), (3, 7, 2, 400), (2, 10, 4, 2000), (20, 12, 3, 10**12)
    for risk, (S, H, C, K) in product(risks, sizes):
        theta = min(float(risk.alpha), 0.5) if isinstance(risk, CVaR) else 0.5
        family = hard_family(S=S, A=C, H=H, C=C, K=K, theta=theta, start_step=True)
        rho = Fraction(family.prize, H + 1)
        claimed = bound("oce-4.1-repaired", risk, rho=rho, **sizes_of(family)).valid
        ratios.setdefault(str(risk), []).append(bayes_risk(family, risk).lower / claimed)
    summary = "The Bayes risk over the bound, for K from 20 to 10¹². It must be from 1 to 20."
    return within(summary, ratios, at_most=20)


def _repaired_as_proved(effort: Effort) -> Finding:
    losses, constants = {}, {}
    family = hard_family(S=3, A=3, H=6, C=3, K=90, theta=0.25, start_step=True, seed=effort.seed)
    policy, misses = guesses(family, effort)
    prices = family.S * family.reach * [exits.tau for exits in family.exits]
    m, tau = len(family.deciding), family.exits[1].tau
    for risk in (*RISKS, CVaR(0.3)):
        slope = coin_oce(risk, family.prize, 0.75)[1]
        losses[risk] = losses_of(family, policy, risk, "static") - slope * misses @ prices
        # The proof's last step lowers m to H̄/2 under the root.
        proved = 0.314 * 0.632 * slope * tau * math.sqrt(m * (m + 1) / 2)
        stated = bound("oce-4.1-repaired", risk, theta=0.25, **sizes_of(family)).valid
        constants[risk] = proved / stated
    margin = min(each.min() for each in losses.values())
    ok = margin > -1e-9 and all(1 <= ratio < 1.1 for ratio in constants.values())
    values = {"least margin": f"{margin:.2g}", "proved / stated": f"{constants[Mean()]:.4f}"}
    return Finding(ok, "The proof's price of a miss, against random policies' true loss.", values)


def _rate_against_bayes(effort: Effort) -> Finding:
    ratios: dict[str, list[float]] = {}
    margin = math.inf
    for S, H, c_star, K in (1, 3, 2, 5), (3, 6, 7.5, 60), (2, 11, 2, 10**6):
        family = race_family(S=S, H=H, c_star=c_star, K=K, seed=effort.seed)
        policy, misses = guesses(family, effort)
        errors, kept = cell_errors(family)[0], (1 - 1.5 / H) ** (len(family.deciding) - 1)
        for risk in RISKS:
            slope = coin_oce(risk, 0.9 * H, 1 / (2 * H))[1] * family.prize / (2 * H)
            price = family.exits[1].tau * kept * slope
            for objective in ("static", "dynamic"):
                excess = losses_of(family, policy, risk, objective) - price * misses.sum(axis=1)
                margin = min(margin, excess.min())
            claimed = bound("oce-4.1-rate", risk, rho=0.9, **sizes_of(family)).valid
            ratios.setdefault(str(risk), []).append(price * errors.sum() / claimed)
    summary = (
        "The proof's price of a miss is at most random policies' true loss, under both objectives. "
        "That price times the best learner's misses, over the bound, must be from 1 to 2."
    )
    found = within(summary, ratios, at_most=2)
    return Finding(found.ok and margin > -1e-9, summary, found.values)


def _short_horizons(_: Effort) -> Finding:
    def share(H: int) -> Fraction:
        m = (H - 1) // 2
        return Fraction(m * (H - 1 - m), H * H) * (1 - Fraction(3, 2 * H)) ** (m - 1)

    least = min(map(share, range(3, 35)))
    return Finding(least >= Fraction(1, 9), "mRγ^(m−1)/H² for 3 ≤ H < 35.", {"least": str(least)})


CLAIMS = (
    Claim(
        id="oce-4.1-repaired",
        title="Theorem 4.1, repaired: a static bound that is never 0",
        form=Form.THEOREM,
        statement=MINIMAX + "(Δ/22)√(θC(S − 2)H̄/K), where Δ = u(R − b) − u(−b) and b is the "
        "largest optimum for R·Bernoulli(1 − θ).",
        assumptions="Static objective; fixed start; H = H̄ + R with H̄ ≥ 2 and R ≥ 1; "
        "C = min(⌊C*⌋, A) ≥ 2; θ ≤ ½; K ≥ C(S − 2)H̄/(2θ).",
        verdict=statement("oce-4.1-repaired").verdict,
        evidence=(
            Evidence(Kind.EXACT, _repaired_against_bayes),
            Evidence(Kind.PROPERTY, _repaired_as_proved),
        ),
        proof=Proof(PROOFS, "The repaired Theorem 4.1"),
        rests_on=("oce-lower-cell-error", "oce-lower-coin", "oce-C.2-repaired"),
        repairs="oce-4.1",
    ),
    Claim(
        id="oce-4.1-rate",
        title="Theorem 4.1's rate, proved for H ≥ 3",
        form=Form.THEOREM,
        statement=MINIMAX + "(Δ/244)√(C*(S − 2)H/K), with the Δ of Theorem 4.1.",
        assumptions="Either objective; fixed start; S ≥ 3, H ≥ 3, A ≥ 2, C* ≥ 2, K > C*SH/4.",
        verdict=statement("oce-4.1-rate").verdict,
        evidence=(
            Evidence(Kind.PROPERTY, _rate_against_bayes),
            Evidence(Kind.EXACT, _short_horizons),
        ),
        proof=Proof(PROOFS, "Theorem 4.1 holds from three steps on"),
        rests_on=("oce-lower-cell-error", "oce-lower-coin", "oce-C.2-repaired"),
        repairs="oce-4.1",
    ),
)
