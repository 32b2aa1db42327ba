"""The lower bounds of docs/proofs/lower-bounds.md, held against the best possible learner."""

import math
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.catalogue import statement
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.counts import Counts
from ocerl.mdp.hard_family import HardInstance, hard_family, race_family, tail_family
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.coverage import concentrability
from ocerl.mdp.solve.evaluation import evaluate
from ocerl.mdp.solve.planning import plan
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.bayes import bayes_risk, best_learner, cell_errors, tail_bayes_risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind

PROOFS = "docs/proofs/lower-bounds.md"
MINIMAX = "Every learner, on some model with concentrability at most C*, has E SubOpt ≥ "
RISKS = (Mean(), CVaR(0.98), Entropic(-1), MeanVariance(0.2))


def _coin(risk: Risk, prize: float, chance: float) -> tuple[float, float]:
    """The OCE of a coin, and u(prize − b) − u(−b) at an optimal b."""
    value, b = risk.solve(np.array([0.0, prize]), np.array([1 - chance, chance]))
    return float(value), float(risk.u(prize - b) - risk.u(-b))


def _sizes(family: HardInstance) -> dict[str, Any]:
    """The family's true sizes, as the calculator takes them."""
    H = len(family.exits)
    return {"S": family.S + 2, "A": family.A, "H": H, "K": family.K, "c_star": family.c_star}


def _losses(family: HardInstance, policy: MarkovPolicy, risk: Risk, objective: str) -> Floats:
    best = plan(family.mdp, risk, objective=objective).value
    return np.asarray(best - evaluate(family.mdp, policy, risk, objective=objective))


def _guesses(family: HardInstance, effort: Effort) -> tuple[MarkovPolicy, Floats]:
    """Policies that guess the arms, and the share of cells that each misses at each step."""
    table = np.zeros((len(family.exits), effort.trials(30), family.S + 2), dtype=np.int64)
    shape = table[family.deciding, :, : family.S].shape
    table[family.deciding, :, : family.S] = effort.rng().integers(family.A, size=shape)
    policy = MarkovPolicy(table=tuple(table), states=family.mdp.states, actions=family.mdp.actions)
    return policy, (table != family.best[:, None]).sum(axis=-1).T / family.S


def _within(summary: str, ratios: dict[str, list[float]], *, at_most: float = math.inf) -> Finding:
    """Find for a claim if every ratio is at least 1, and none is above `at_most`."""
    ok = all(1 - 1e-7 <= r <= at_most for line in ratios.values() for r in line)
    return Finding(ok, summary, {k: f"{min(v):.4g} to {max(v):.4g}" for k, v in ratios.items()})


def _cell_error(_: Effort) -> Finding:
    ratios: dict[str, list[float]] = {"error / floor": []}
    for S, K in product((1, 3), (40, 300, 10**9)):
        for family in (
            hard_family(S=S, A=4, H=4, C=4, K=K),
            hard_family(S=S, A=2, H=2, C=2, K=K, theta=0.5),
            race_family(S=S, H=5, c_star=2, K=K),
            tail_family(S=S, H=3, c_star=3, K=K, alpha=0.5),
        ):
            for h, error in zip(family.deciding, cell_errors(family)[0], strict=True):
                exits, pulls = family.exits[h], K * family.reach[h] / family.C
                p = min(exits.good, exits.rival)
                floor = (1 - exits.tau * math.sqrt(math.log(3) * pulls / p)) / 2
                ratios["error / floor"].append(error / floor)
    return _within("The least error of any learner, in every cell of 24 families.", ratios)


def _coin_shape(effort: Effort) -> Finding:
    rng, worst = effort.rng(), 0.0
    for risk, _ in product((*RISKS, CVaR(0.3), MeanVariance(2)), range(effort.trials(10))):
        (x, far), (y, other) = np.sort(rng.uniform(0, 10, 2)), rng.random(2)
        value, slope = _coin(risk, x, y)
        larger = _coin(risk, far, y)[0]
        gaps = (
            _coin(risk, x, other)[0] - value - slope * (other - y),
            slope,
            larger - value,
            y * (far - x) - (larger - value),
            _coin(risk, (x + far) / 2, y)[0] - (value + larger) / 2,
        )
        worst = min(worst, *gaps)
    summary = "Each inequality, on random coins under six risks."
    return Finding(worst > -1e-9, summary, {"least margin": f"{worst:.2g}"})


def _coverage(effort: Effort) -> Finding:
    ratios: dict[str, list[float]] = {"measured / stated C*": []}
    for C, S in product((2, 3), (1, 4)):
        for family in (
            hard_family(S=S, A=4, H=6, C=C, K=20, seed=effort.seed),
            hard_family(S=S, A=4, H=6, C=C, K=20, frozen=False, start_step=True, seed=effort.seed),
            hard_family(S=S, A=4, H=6, C=C, K=40, theta=0.5, start_step=True, seed=effort.seed),
            race_family(S=S, H=7, c_star=1.5 * C, K=40, seed=effort.seed),
            tail_family(S=S, H=5, c_star=1.5 * C, K=1, alpha=1 / C, seed=effort.seed),
        ):
            measured = concentrability(family.mdp, family.optimal, family.logging)
            ratios["measured / stated C*"].append(measured / family.c_star)
    return _within("The occupancies of 20 models, with τ near its limit.", ratios, at_most=1 + 1e-9)


def _repaired_against_bayes(_: Effort) -> Finding:
    ratios: dict[str, list[float]] = {}
    risks = (Mean(), CVaR(0.5), CVaR(0.1), Entropic(-1), MeanVariance(0.2))
    sizes = (1, 2, 2, 20), (3, 7, 2, 400), (2, 10, 4, 2000), (20, 12, 3, 10**12)
    for risk, (S, H, C, K) in product(risks, sizes):
        theta = min(float(risk.alpha), 0.5) if isinstance(risk, CVaR) else 0.5
        family = hard_family(S=S, A=C, H=H, C=C, K=K, theta=theta, start_step=True)
        rho = Fraction(family.prize, H + 1)
        claimed = bound("oce-4.1-repaired", risk, rho=rho, **_sizes(family)).valid
        ratios.setdefault(str(risk), []).append(bayes_risk(family, risk).lower / claimed)
    summary = "The Bayes risk over the bound, for K from 20 to 10¹². It must be from 1 to 20."
    return _within(summary, ratios, at_most=20)


def _repaired_as_proved(effort: Effort) -> Finding:
    losses, constants = {}, {}
    family = hard_family(S=3, A=3, H=6, C=3, K=90, theta=0.25, start_step=True, seed=effort.seed)
    policy, misses = _guesses(family, effort)
    prices = family.S * family.reach * [exits.tau for exits in family.exits]
    m, tau = len(family.deciding), family.exits[1].tau
    for risk in (*RISKS, CVaR(0.3)):
        slope = _coin(risk, family.prize, 0.75)[1]
        losses[risk] = _losses(family, policy, risk, "static") - slope * misses @ prices
        # The proof's last step lowers m to H̄/2 under the root.
        proved = 0.314 * 0.632 * slope * tau * math.sqrt(m * (m + 1) / 2)
        stated = bound("oce-4.1-repaired", risk, theta=0.25, **_sizes(family)).valid
        constants[risk] = proved / stated
    margin = min(each.min() for each in losses.values())
    ok = margin > -1e-9 and all(1 <= ratio < 1.1 for ratio in constants.values())
    values = {"least margin": f"{margin:.2g}", "proved / stated": f"{constants[Mean()]:.4f}"}
    return Finding(ok, "The proof's price of a miss, against random policies' true loss.", values)


def _best_learner_attains(effort: Effort) -> Finding:
    """Ties go to the first arm, so the run averages over both places of the one best arm."""
    trials, values, ok = effort.trials(1000), {}, True
    for name, risk, objective in (("hard", CVaR(0.5), "static"), ("tail", CVaR(0.25), "dynamic")):
        members = [
            hard_family(S=1, A=2, H=2, C=2, K=12, theta=0.5, seed=seed)
            if name == "hard"
            else tail_family(S=1, H=4, c_star=3, K=500, alpha=0.25, seed=seed)
            for seed in range(8)
        ]
        rng, losses = effort.rng(), []
        for family in {member.best.sum(): member for member in members}.values():
            counts = Counts.sample(
                family.mdp, episodes=family.K, policy=family.logging, seed=rng, trials=trials
            )
            losses.append(_losses(family, best_learner(family, counts), risk, objective))
        computed = (bayes_risk(family, risk) if name == "hard" else tail_bayes_risk(family)).lower
        mean, error = np.mean(losses), np.std(losses) / math.sqrt(2 * trials)
        ok &= len(losses) == 2 and bool(abs(mean - computed) < 6 * error)
        values[f"{risk}, {objective}"] = f"{mean:.4f} ± {error:.4f} against {computed:.4f}"
    return Finding(
        ok, "The likeliest-arm learner's sampled loss is the computed Bayes risk.", values
    )


def _rate_against_bayes(effort: Effort) -> Finding:
    ratios: dict[str, list[float]] = {}
    margin = math.inf
    for S, H, c_star, K in (1, 3, 2, 5), (3, 6, 7.5, 60), (2, 11, 2, 10**6):
        family = race_family(S=S, H=H, c_star=c_star, K=K, seed=effort.seed)
        policy, misses = _guesses(family, effort)
        errors, kept = cell_errors(family)[0], (1 - 1.5 / H) ** (len(family.deciding) - 1)
        for risk in RISKS:
            slope = _coin(risk, 0.9 * H, 1 / (2 * H))[1] * family.prize / (2 * H)
            price = family.exits[1].tau * kept * slope
            for objective in ("static", "dynamic"):
                excess = _losses(family, policy, risk, objective) - price * misses.sum(axis=1)
                margin = min(margin, excess.min())
            claimed = bound("oce-4.1-rate", risk, rho=0.9, **_sizes(family)).valid
            ratios.setdefault(str(risk), []).append(price * errors.sum() / claimed)
    summary = (
        "The proof's price of a miss is at most random policies' true loss, under both objectives. "
        "That price times the best learner's misses, over the bound, must be from 1 to 2."
    )
    found = _within(summary, ratios, at_most=2)
    return Finding(found.ok and margin > -1e-9, summary, found.values)


def _short_horizons(_: Effort) -> Finding:
    def share(H: int) -> Fraction:
        m = (H - 1) // 2
        return Fraction(m * (H - 1 - m), H * H) * (1 - Fraction(3, 2 * H)) ** (m - 1)

    least = min(map(share, range(3, 35)))
    return Finding(least >= Fraction(1, 9), "mRγ^(m−1)/H² for 3 ≤ H < 35.", {"least": str(least)})


def _tail_against_bayes(effort: Effort) -> Finding:
    ratios: dict[str, list[float]] = {}
    mismatch = 0.0
    for alpha, (S, H, c_star) in product((1, 0.5, 0.1), ((1, 3, 2), (4, 6, 5.5), (2, 12, 3))):
        risk, needed = CVaR(alpha), c_star * S / alpha ** (H - 1)
        for K in (1, round(needed), round(30 * needed), round(10**4 * needed)):
            family = tail_family(S=S, H=H, c_star=c_star, K=K, alpha=alpha, seed=effort.seed)
            claimed = bound("oce-iterated-cvar-lower", risk, **_sizes(family)).valid
            ratios.setdefault(str(risk), []).append(tail_bayes_risk(family).lower / claimed)
        policy, misses = _guesses(family, effort)
        share = _losses(family, policy, risk, "dynamic") * alpha / family.exits[-2].tau
        mismatch = max(mismatch, abs(share - misses[:, -2]).max())
    summary = (
        "Random policies lose exactly τ/α times their share of misses. The Bayes risk over the "
        "bound, for H up to 12 and K from 1 to over 10¹⁵, must be from 1 to 2.4."
    )
    found = _within(summary, ratios, at_most=2.4)
    return Finding(found.ok and mismatch < 1e-6, summary, found.values)


def _tail_meets_upper_bound(_: Effort) -> Finding:
    ratios = []
    for H in (20, 40, 80, 160):
        sizes: dict[str, Any] = {"S": 5, "A": 2, "H": H, "K": 2.0**H * 1e12, "c_star": 2}
        upper = bound("oce-3.1-repaired", CVaR(0.5), delta=0.1, **sizes).valid
        lower = bound("oce-iterated-cvar-lower", CVaR(0.5), **sizes).valid
        ratios.append(upper / lower / math.sqrt(math.log(100 * H * sizes["K"])))
    summary = (
        "Under cvar:0.5 the repaired Theorem 3.1 over this bound, less the factor √log(SAHK/δ), "
        "stays within 10% as H goes from 20 to 160 at S = 5. In S they differ by √S."
    )
    return _within(summary, {"relative": [r / min(ratios) for r in ratios]}, at_most=1.1)


CLAIMS = (
    Claim(
        id="oce-lower-cell-error",
        title="No learner finds a cell's best arm",
        source=PROOFS,
        statement="Any learner misses the best arm with probability at least ½ − ½√(Nτ² log 3/p).",
        assumptions="The best arm is uniform among C ≥ 2 arms, each logged N times on average. "
        "It moves τ ≤ p/2 between two outcomes that have probability at least p.",
        verdict=Verdict.HOLDS,
        evidence=(
            Evidence(Kind.EXACT, _cell_error),
            Evidence(Kind.MONTE_CARLO, _best_learner_attains),
        ),
    ),
    Claim(
        id="oce-lower-coin",
        title="The shape of a coin's OCE",
        source=PROOFS,
        statement="The OCE of x·Bernoulli(y) is non-decreasing and convex in y, with subgradient "
        "u(x − b) − u(−b) at an optimal b. It is concave in x, with slope in [0, y].",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.PROPERTY, _coin_shape),),
    ),
    Claim(
        id="oce-C.2-repaired",
        title="The hard families' concentrability",
        source=PROOFS,
        statement="The concentrability of the hard family is exactly C. With a start step that "
        "the log enters with probability 2/C*, and C = 2, it is exactly C*.",
        assumptions="Where the actions do not differ, the log plays as π* does.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.EXACT, _coverage),),
    ),
    Claim(
        id="oce-4.1-repaired",
        title="Static lower bound, repaired",
        source=PROOFS,
        statement=MINIMAX + "(Δ/22)√(θC(S − 2)H̄/K), where Δ = u(R − b) − u(−b) and b is the "
        "largest optimum for R·Bernoulli(1 − θ).",
        assumptions="Static objective; fixed start; H = H̄ + R with H̄ ≥ 2 and R ≥ 1; "
        "C = min(⌊C*⌋, A) ≥ 2; θ ≤ ½; K ≥ C(S − 2)H̄/(2θ).",
        verdict=statement("oce-4.1-repaired").verdict,
        evidence=(
            Evidence(Kind.EXACT, _repaired_against_bayes),
            Evidence(Kind.PROPERTY, _repaired_as_proved),
        ),
        rests_on=("oce-lower-cell-error", "oce-lower-coin", "oce-C.2-repaired"),
    ),
    Claim(
        id="oce-4.1-rate",
        title="Theorem 4.1's rate, for H ≥ 3",
        source=PROOFS,
        statement=MINIMAX + "(Δ/244)√(C*(S − 2)H/K), with the Δ of Theorem 4.1.",
        assumptions="Either objective; fixed start; S ≥ 3, H ≥ 3, A ≥ 2, C* ≥ 2, K > C*SH/4.",
        verdict=statement("oce-4.1-rate").verdict,
        evidence=(
            Evidence(Kind.PROPERTY, _rate_against_bayes),
            Evidence(Kind.EXACT, _short_horizons),
        ),
        rests_on=("oce-lower-cell-error", "oce-lower-coin", "oce-C.2-repaired"),
    ),
    Claim(
        id="oce-iterated-cvar-lower",
        title="Iterated CVaR needs α^−(H−1) episodes",
        source=PROOFS,
        statement=MINIMAX + "(1/19)·min(1, √(C*(S − 2)/(α^(H−1)·K))). So the exponential factor "
        "in the repaired Theorem 3.1 is necessary.",
        assumptions="Dynamic objective under CVaR; fixed start; S ≥ 3, H ≥ 3, A ≥ 2, C* ≥ 2.",
        verdict=statement("oce-iterated-cvar-lower").verdict,
        evidence=(
            Evidence(Kind.EXACT, _tail_against_bayes),
            Evidence(Kind.EXACT, _tail_meets_upper_bound),
        ),
        rests_on=("oce-lower-cell-error", "oce-C.2-repaired"),
    ),
)
