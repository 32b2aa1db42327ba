"""`ocerl evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ocerl.cli import file_options as options
from ocerl.cli.shared import AsJson, show
from ocerl.risk.spelling import parse_risk


def command(
    policy_file: Annotated[
        Path, typer.Argument(metavar="POLICY", help="A policy saved by solve or fit.")
    ],
    model: options.ModelFile,
    start: options.Starts,
    risk: Annotated[str | None, typer.Option(help="By default the policy's own.")] = None,
    objective: Annotated[str | None, typer.Option(help="By default the policy's own.")] = None,
    column: options.Columns = None,
    as_json: AsJson = False,
) -> None:
    """Find a policy's exact value on a model, matching states and actions by label."""
    from ocerl.files.models import read_model
    from ocerl.files.policies import load_policy
    from ocerl.mdp.model import positions
    from ocerl.mdp.solve.evaluation import evaluate
    from ocerl.mdp.solve.induction import checked_objective

    policy = load_policy(policy_file)
    measure = parse_risk(options.given("--risk", risk, policy.risk))
    objective = checked_objective(options.given("--objective", objective, policy.objective))
    mdp = read_model(
        model,
        horizon=policy.horizon,
        start=options.start_law(start),
        columns=options.column_names(column),
    )
    value = evaluate(mdp, policy, measure, objective=objective)
    summary, lines = options.valuation("Value", value, value.upper, mdp, measure, objective)
    covered = positions([*policy.states, *mdp.terminal_states])
    unknown = [state for state in mdp.states if str(state) not in covered]
    if unknown:
        lines.append(
            f"States new to the policy, where it takes its fallback: {options.some(unknown)}"
        )
    show({**summary, "fallback_states": unknown}, "\n".join(lines), as_json=as_json)
