"""`ocerl solve`."""

from ocerl.cli import file_options as options
from ocerl.cli.shared import AsJson, Horizon, ObjectiveOption, RiskOption, show
from ocerl.risk.spelling import parse_risk


def command(
    model: options.ModelFile,
    horizon: Horizon,
    start: options.Starts,
    risk: RiskOption,
    objective: ObjectiveOption,
    epsilon: options.Epsilon = None,
    column: options.Columns = None,
    output: options.PolicyOutput = None,
    as_json: AsJson = False,
) -> None:
    """Find the optimal value and policy of a known model."""
    from ocerl.files.models import read_model
    from ocerl.files.policies import save_policy
    from ocerl.mdp.solve.induction import checked_objective
    from ocerl.mdp.solve.planning import plan

    measure, objective = parse_risk(risk), checked_objective(objective)
    options.check_policy_output(output, model)
    mdp = read_model(
        model, horizon=horizon, start=options.start_law(start), columns=options.column_names(column)
    )
    best = plan(mdp, measure, objective=objective, epsilon=epsilon)
    summary, lines = options.valuation(
        "Optimal value", best.value, best.upper, mdp, measure, objective
    )
    if not best.exact:
        lines.append(
            "Rewards were rounded down and up to a grid; a smaller --epsilon narrows the range. "
            "The policy is worth at least the lower value."
        )
    if output:
        save_policy(best.policy, output)
        lines.append(f"Saved the policy to {output}")
    show(summary, "\n".join(lines), as_json=as_json)
