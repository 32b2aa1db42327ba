"""`ocerl episodes`."""

from typing import Annotated, Any

import typer

from ocerl.bounds.calculator.episodes import episodes_needed
from ocerl.cli.calculator import Claim, RiskOrFamily, keywords, with_parameters
from ocerl.cli.shared import AsJson, show


@with_parameters(but=("K", "U", "U_max"))
def command(
    claim: Claim,
    target: Annotated[float, typer.Option(help="The suboptimality to reach.")],
    risk: RiskOrFamily = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """The least number of episodes that reaches a target, and the number any learner needs."""
    result = episodes_needed(claim, risk, target=target, **keywords(options))
    show(result.summary(), str(result), as_json=as_json)
