"""A lower bound for iterated CVaR: the exponential factor in the repaired 3.1 is necessary."""

from sympy import Min, sqrt

from ocerl.bounds.statement import Statement
from ocerl.bounds.symbols import H, K, S, alpha, c_star
from ocerl.bounds.theorems.oce_4_1 import SIZES, THREE_STEPS
from ocerl.bounds.verdict import Verdict
from ocerl.risk.utilities import CVaR

rate = sqrt(c_star * (S - 2) / (alpha ** (H - 1) * K))

LOWER = Statement(
    id="oce-iterated-cvar-lower",
    name="Iterated CVaR lower bound",
    side="lower",
    verdict=Verdict.HOLDS,
    reason="Iterated CVaR gives full weight to a path of probability α^(H − 1), which the log "
    "seldom shows.",
    algorithm="any",
    objective="dynamic",
    family=CVaR,
    expression=Min(1, rate, evaluate=False) / 13,
    rate=rate,
    assumptions=(*SIZES, THREE_STEPS),
)

STATEMENTS = (LOWER,)
