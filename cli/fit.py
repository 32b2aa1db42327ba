"""`ocerl fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ocerl.base.errors import InputError
from ocerl.cli import file_options as options
from ocerl.cli.shared import AsJson, count_option, show
from ocerl.risk.spelling import SPELLINGS, parse_risk


def command(
    log_file: Annotated[
        Path,
        typer.Argument(
            metavar="LOG",
            help="CSV or Parquet: episode, step, state, action, reward. Or a Minari folder.",
        ),
    ],
    horizon: Annotated[
        int | None, count_option("--horizon", "-H", text="The steps in an episode.")
    ] = None,
    risk: Annotated[str | None, typer.Option(help=f"One like {SPELLINGS}.")] = None,
    objective: Annotated[
        str | None,
        typer.Option(help="static: the risk of the total return. dynamic: at every step."),
    ] = None,
    reward_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LO HI", help="The least and the most that one step can ever pay."),
    ] = None,
    delta: Annotated[float, typer.Option(help="The chance that the certificate fails.")] = 0.05,
    stationary: Annotated[
        bool, typer.Option("--stationary", help="Every step has the same law, so pool them.")
    ] = False,
    algorithm: Annotated[
        str, typer.Option(help="certified, or one from the papers, such as doce-pvi-repaired.")
    ] = "certified",
    epsilon: options.Epsilon = None,
    policy_file: Annotated[
        Path | None,
        typer.Option(
            "--policy",
            help="Certify this policy; it gives the default horizon, risk and objective.",
        ),
    ] = None,
    column: options.Columns = None,
    short_episodes: Annotated[
        str | None,
        typer.Option(help="terminated or truncated: for short episodes that do not say which."),
    ] = None,
    trim: Annotated[
        bool, typer.Option("--trim", help="Use the first steps of episodes past the horizon.")
    ] = False,
    output: options.PolicyOutput = None,
    as_json: AsJson = False,
) -> None:
    """Learn a policy from a log, or take a given one, and certify its value."""
    import ocerl
    from ocerl.mdp.solve.induction import checked_objective

    policy = ocerl.load_policy(policy_file) if policy_file else None
    if policy and (algorithm.lower() != "certified" or epsilon is not None):
        raise InputError("--policy is certified as it is; drop --algorithm and --epsilon")
    horizon = options.given("--horizon", horizon, policy.horizon if policy else None)
    measure = parse_risk(options.given("--risk", risk, policy.risk if policy else None))
    objective = options.given("--objective", objective, policy.objective if policy else None)
    # The papers' learners assume [0, 1]; a certificate assumes nothing that was not stated.
    assumed = None if algorithm.lower() == "certified" else (0.0, 1.0)
    reward_range = options.given("--reward-range LO HI", reward_range, assumed)
    settings: dict[str, Any] = {
        "objective": checked_objective(objective),
        "reward_range": reward_range,
        "delta": delta,
        **({"stationary": True} if stationary else {}),
        **({} if epsilon is None else {"epsilon": epsilon}),
    }
    options.check_policy_output(output, log_file, policy_file)
    log = ocerl.read_log(
        log_file,
        horizon=horizon,
        reward_range=reward_range,
        columns=options.column_names(column),
        short_episodes=short_episodes,
        trim=trim,
    )
    fit: ocerl.Fit
    if policy:
        fit = ocerl.certify(log, policy, measure, **settings)
    else:
        fit = ocerl.learn(log, measure, algorithm=algorithm, **settings)
    if output:
        ocerl.save_policy(fit.policy, output)
    saved = f"\nSaved the policy to {output}" if output else ""
    show(fit.summary(), f"{fit}{saved}", as_json=as_json)
