"""The comparisons that the entropic paper makes in prose."""

from typing import Any

import sympy as sp
from sympy import exp, log, sqrt

from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.symbols import H, K, R, U, beta, d, h, kappa, sigma
from ocerl.bounds.tables.growth import aversion, rate
from ocerl.bounds.tables.prior_work import FEI, JIN, LIANG_LUO, XIONG, XIONG_WEIGHTED
from ocerl.bounds.verdict import Verdict
from ocerl.risk.utilities import Entropic
from ocerl.verify.claim import Claim, Kind
from ocerl.verify.evidence.limits import Results, at_unit_norms, decided, growing

SEEKING, AVERSE = Entropic(aversion), Entropic(-aversion)
_THEOREMS = ("ent-5.1", "ent-5.2", "ent-5.3")


def _neutral(claim: str, prior: sp.Expr, *, norm: sp.Expr | int = 1) -> Results:
    """The limit of the ratio to a risk-neutral rate, with U_h `norm` times as large as there."""
    return {
        f"{claim} / the risk-neutral rate as β → {side}": (
            sp.limit(at_unit_norms(rate(claim, risk) * norm / prior), aversion, 0),
            1,
        )
        for side, risk in (("0+", SEEKING), ("0−", AVERSE))
    }


def _xiong() -> Results:
    # S_h V/|β| tends to V, so the norm under Σ* tends to |β| times the risk-neutral one.
    weighted = _neutral("ent-5.3", XIONG_WEIGHTED.upper, norm=aversion)
    return {**_neutral("ent-5.2", XIONG.upper), **weighted}


def _dimension() -> Results:
    return {"ent-5.2 / ent-5.1": (rate("ent-5.2", AVERSE) / rate("ent-5.1", AVERSE), 1 / sqrt(d))}


def _never_worse() -> Results:
    rates = [rate(claim, AVERSE, kappa=kappa) for claim in ("ent-5.3", "ent-5.2")]
    sizes: dict[str, Any] = {"H": 2, "d": 2, "kappa": 0.25, "delta": 0.1}
    plain, weighted = (bound(claim, Entropic(-1), **sizes).printed for claim in _THEOREMS[1:])
    explicit = growing(sp.nsimplify(weighted / plain, rational=True) / log(K), K)
    return {
        "ent-5.3 / ent-5.2, as rates": (rates[0] / rates[1], 1),
        "their explicit ratio over log K, as K → ∞": (explicit, 0),
    }


def _factor() -> Results:
    def left(claim: str) -> int:
        return int(sp.cancel(rate(claim, AVERSE, kappa=kappa) / LIANG_LUO.upper).has(aversion))

    found: Results = {
        f"whether β is left in {each} / their upper bound": (left(each), 0) for each in _THEOREMS
    }
    exponent = growing(log(LIANG_LUO.lower) / H, H)
    return {**found, "log(their lower bound) / H as H → ∞": (exponent, aversion / 6)}


def _small_variances() -> Results:
    # With every variance at the floor, Σ* = Λ/σ² apart from λ.
    weighted = rate("ent-5.3", AVERSE).xreplace({U[h]: sigma * U[h]})
    ratio = at_unit_norms(weighted / rate("ent-5.2", AVERSE))
    return {"ent-5.3 / ent-5.2": (ratio, sigma / R.subs(beta, -aversion))}


def _exponent() -> Results:
    ours = at_unit_norms(rate("ent-5.1", SEEKING))
    return {
        "log(ent-5.1) / H as H → ∞": (growing(log(ours) / H, H), aversion),
        "log(Fei et al. 2020) / H² as H → ∞": (growing(log(FEI.upper) / H**2, H), 3 * aversion),
    }


def _shifting() -> Results:
    unshifted = d * H * exp(aversion * H) / aversion
    ratio = at_unit_norms(rate("ent-5.1", SEEKING)) / unshifted
    return {
        "ent-5.1 / the unshifted bound": (ratio, 1 - exp(-aversion * H)),
        "its limit as β → 0": (sp.limit(ratio, aversion, 0), 0),
    }


CLAIMS = (
    Claim(
        id="ent-neutral-vs-jin",
        title="As β → 0, Theorem 5.1 is the risk-neutral bound",
        source="Entropic, after Theorem 5.1",
        statement="As β → 0 the bound tends to dH·ΣU_h, that of Jin et al.",
        verdict=Verdict.HOLDS,
        evidence=(
            decided(Kind.IDENTITY, "From both sides.", lambda: _neutral("ent-5.1", JIN.upper)),
        ),
    ),
    Claim(
        id="ent-neutral-vs-xiong",
        title="As β → 0, Theorems 5.2 and 5.3 are the sharpest risk-neutral bounds",
        source="Entropic Sections 1 and 5",
        statement="As β → 0 they tend to the two bounds of Xiong et al., so they match those in d.",
        assumptions="The floor on standard deviations shrinks like |β|. We could confirm their "
        "upper bounds, but not the form of their lower bound.",
        verdict=Verdict.HOLDS,
        evidence=(decided(Kind.IDENTITY, "From both sides.", _xiong),),
    ),
    Claim(
        id="ent-coverage-vs-none",
        title="Coverage improves d to √d",
        source="Entropic, after Theorem 5.2",
        statement="Theorem 5.2 is smaller than Theorem 5.1 by a factor √d.",
        verdict=Verdict.HOLDS,
        evidence=(decided(Kind.IDENTITY, "The ratio of the rates.", _dimension),),
    ),
    Claim(
        id="ent-weighted-vs-plain",
        title="VA-RSPVI's bound is never worse than RSPVI's",
        source="Entropic, after Theorem 5.3",
        statement="Theorem 5.3's bound is at most Theorem 5.2's, and equals it when the variance "
        "floor is R².",
        assumptions="Up to constants and logarithms, and past both burn-ins. With the proofs' "
        "constants, Theorem 5.3's worst case is the larger, by a factor that grows like √(log K).",
        verdict=Verdict.HOLDS,
        evidence=(decided(Kind.IDENTITY, "At the largest variances, R².", _never_worse),),
        rests_on=("ent-variance-estimate",),
    ),
    Claim(
        id="ent-variance-vs-factor",
        title="Variances sharpen the risk factor",
        source="Entropic abstract and Section 6.3",
        statement="Theorem 5.3 improves Theorem 5.2's factor (e^(|β|H) − 1)/|β|.",
        assumptions="The variances are small. The gain is at most m = (e^(|β|H) − 1)/σ, and it "
        "multiplies the burn-in by m⁴. At the paper's suggested floor m is √d, so the exponential "
        "factor remains.",
        verdict=Verdict.HOLDS,
        evidence=(
            decided(Kind.IDENTITY, "With every variance at the floor σ².", _small_variances),
        ),
        rests_on=("ent-5.2", "ent-5.3"),
    ),
    Claim(
        id="ent-offline-vs-online",
        title="The risk factor is that of the online bounds",
        source="Entropic Section 5",
        statement="All three bounds depend on β through (e^(|β|H) − 1)/|β|, as online bounds do.",
        assumptions="The online upper bounds have this very factor. The paper says that the online "
        "lower bound has “such a factor”, which we read as an exponential: it has H/6 in the "
        "exponent, and is for β > 0. For the offline case see oce-lower-vs-entropic-repaired.",
        verdict=Verdict.HOLDS,
        evidence=(decided(Kind.IDENTITY, "Against Liang and Luo's bounds.", _factor),),
    ),
    Claim(
        id="ent-exponent-vs-fei",
        title="The bounds have no factor e^(|β|H²)",
        source="Entropic Sections 3 and 5",
        statement="The exponent is linear in H, where earlier online bounds have e^(|β|H²).",
        assumptions="The paper compares with Fei, Yang and Wang 2021, also in d. We could not "
        "confirm that rate, and use Fei et al. 2020.",
        verdict=Verdict.HOLDS,
        evidence=(decided(Kind.IDENTITY, "The growth of the logarithms.", _exponent),),
    ),
    Claim(
        id="ent-shifted-vs-unshifted",
        title="Shifting improves the bound, most of all near β = 0",
        source="Entropic Section 3",
        statement="Shifting the regression's target gains a factor (e^(βH) − 1)/e^(βH).",
        verdict=Verdict.HOLDS,
        evidence=(decided(Kind.IDENTITY, "For β > 0.", _shifting),),
    ),
)
