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
    """Turn the spelling of a risk measure into its object.

    Args:
        risk: Text like "mean", "cvar:0.1", "entropic:-1", "mean-variance:0.2" or
            "utility:min(2*t, t/2)". A risk object is returned as it is.

    Returns:
        The risk measure. `str` gives its spelling back.

    Raises:
        InputError: The name is unknown, or the parameter is out of its range.

    Examples:
        >>> import ocerl
        >>> ocerl.parse_risk("cvar:0.05").describe()
        'mean of the worst 5%'
    """
    if isinstance(risk, Risk):
        return risk
    name, _, parameter = str(risk).replace("−", "-").partition(":")
    name = name.strip().lower().replace("_", "-")
    if name == "mean" and not parameter:
        return Mean()
    if name in _FAMILIES and parameter:
        return _FAMILIES[name](parameter.strip())
    raise InputError(f"unknown risk {risk!r}; pass one like {SPELLINGS}")
