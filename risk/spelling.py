"""Risks as they are typed: `mean`, `cvar:0.1`, `entropic:-1`, `mean-variance:0.2`."""

from collections.abc import Callable

from ocerl.base.errors import InputError
from ocerl.risk.custom import Utility
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk

SPELLINGS = "mean, cvar:0.1, entropic:-1, mean-variance:0.2 or 'utility:min(2*t, t/2)'"
_FAMILIES: dict[str, Callable[[str], Risk]] = {
    "cvar": CVaR,
    "entropic": Entropic,
    "mean-variance": MeanVariance,
    "utility": Utility,
}


def parse_risk(risk: Risk | str) -> Risk:
    """Return the risk that the text spells; a Risk is returned as it is."""
    if isinstance(risk, Risk):
        return risk
    name, _, parameter = str(risk).replace("−", "-").partition(":")
    name = name.strip().lower().replace("_", "-")
    if name == "mean" and not parameter:
        return Mean()
    if name in _FAMILIES and parameter:
        return _FAMILIES[name](parameter.strip())
    raise InputError(f"unknown risk {risk!r}; pass one like {SPELLINGS}")
