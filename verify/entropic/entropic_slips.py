"""Misprints in the entropic paper's proofs and boxes. None of them harms a result.

Each witness has H = h = 1, so that V̂₂ = 0.
"""

from collections.abc import Callable
from typing import Any

from ocerl.bounds.verdict import Verdict
from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import certainly_less, interval
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.exact_model import show

Exp = Callable[[Any], Any]


def _slip(
    name: str,
    *,
    title: str,
    where: str,
    statement: str,
    witness: str,
    sides: Callable[[Exp], dict[str, Any]],
    cause: str,
    repair: str,
) -> Claim:
    """A printed step that needs the first of `sides` to be at least the second, which it is not."""

    def run(_: Effort) -> Finding:
        values = {label: interval(x) for label, x in sides(intervals().exp).items()}
        shown = {label: show(x) for label, x in values.items()}
        return Finding(certainly_less(*values.values()), f"Take H = h = 1, {witness}.", shown)

    return Claim(
        id=f"ent-slip-{name}",
        title=f"misprint: {title}",
        source=f"Entropic {where}",
        statement=statement,
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, run),),
        cause=cause,
        repair=repair,
    )


CLAIMS = (
    _slip(
        "multiplier",
        title="the multiplier in the proof of Lemma B.2",
        where="Section E.2",
        statement="For β < 0, multiplying e^(βV*) − e^(βV̂) by −e^(βH) gives S_hV* − S_hV̂.",
        witness="β = −1, V* = 1 and V̂ = 0",
        sides=lambda exp: {
            "the product": -exp(-1) * (exp(-1) - exp(0)),
            "S₁V* − S₁V̂": -exp(1) * (exp(-1) - 1),
        },
        cause="The exponent has the wrong sign; equation (5) is right.",
        repair="Multiply by −e^(−βH). Then ent-B.2 follows.",
    ),
    _slip(
        "floor",
        title="the floor in the proof of Lemma B.3",
        where="Section E.3",
        statement="For β > 0, S_{h+1}V̂_{h+1} ≥ e^(βh).",
        witness="β = 1 and V̂₂ = 0",
        sides=lambda exp: {"S₂V̂₂": exp(1) * (exp(0) - 1), "e^(βh)": exp(1)},
        cause="The shift is left out.",
        repair="S_{h+1}V̂_{h+1} + e^(βh) ≥ e^(βh), which is what ent-B.3 needs.",
    ),
    _slip(
        "sign",
        title="the sign of ι in the proof of Lemma B.3",
        where="Section E.3",
        statement="For β < 0, ι_h = B_h(S_{h+1}V̂_{h+1}) − e^(β(Q̂_h − H)), which the lemma says is "
        "at least 0.",
        witness="β = −1, r = r̂ = 1 and Γ = 1/2",
        sides=lambda exp: {
            "B₁(S₂V̂₂)": exp(-1) * exp(1),
            "e^(β(Q̂ − H))": exp(-1) * exp(1) + 0.5,
        },
        cause="For β < 0 the bonus is added, and Appendix B defines ι_h with the other sign.",
        repair="ι_h = e^(β(Q̂_h − H)) − B_h(S_{h+1}V̂_{h+1}). Then ent-B.3 follows.",
    ),
    _slip(
        "exponent",
        title="the exponent in the proof of Lemma B.4",
        where="Section E.5",
        statement="For β < 0, |P_h(e^(−βH) − S_{h+1}V̂_{h+1})| ≤ e^(βH).",
        witness="β = −1 and V̂₂ = 0",
        sides=lambda exp: {"e^(βH)": exp(-1), "the left side": exp(1) + exp(1) * (exp(0) - 1)},
        cause="The exponent lacks its absolute value.",
        repair="The bound is e^(|β|H), as in the statement of ent-B.4.",
    ),
    _slip(
        "class",
        title="the function class for β < 0",
        where="equation (59)",
        statement="For β < 0, e^(β(V̂_h − H)) lies in the class of maxima over a, clipped to "
        "[e^(β(h−1)), e^(βH)].",
        witness="β = −1 and V̂₁ = 0",
        sides=lambda exp: {"the larger end of the clip": exp(0), "e^(β(V̂₁ − H))": exp(1)},
        cause="The ends of the clip are those for β > 0. For β < 0 the best action also has the "
        "least exponential, not the greatest.",
        repair="Take the minimum over a, clipped to [e^(|β|(h−1)), e^(|β|H)]. See ent-B.7.",
    ),
    _slip(
        "logarithm",
        title="the order of logarithm and clip",
        where="Algorithms 1 and 2",
        statement="Q̂_h is the clip of log(q_h)/β, which needs q_h > 0.",
        witness="β = 1, γ = 1 and a unit φ orthogonal to the data, so that r̂ = 0 and Γ = e",
        sides=lambda exp: {"q₁": exp(-1) * exp(1) - exp(1), "what the logarithm must exceed": 0},
        cause="The bonus can exceed the estimate; the theorems' γ are larger still.",
        repair="Clip q_h between 1 and e^(β(H+1−h)) first, as Section E.3 does.",
    ),
)
