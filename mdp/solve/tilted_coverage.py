"""The tilted coverage C†, which replaces C* under the dynamic objective.

A nested risk weighs an error at a later step by more than the chance of getting there: it reweights
each transition toward the worse states, by at most the utility's steepest slope. C† is the largest
ratio of such a reweighted occupancy of π* to the logging policy's own.
"""

import numpy as np

from ocerl.base.limits import require_room
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.coverage import occupancy
from ocerl.mdp.solve.planning import plan
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import CVaR, Risk

MAX_TILT_WORK = 2 * 10**9
_BLOCK = 2**22
"""Goals are taken in blocks of about this many goals × outcomes, which bounds the memory."""


def tilted_coverage(
    mdp: MDP,
    logging: MarkovPolicy | None,
    risk: Risk | str,
    *,
    target: MarkovPolicy | None = None,
) -> float:
    """Compute C†, the coverage coefficient of the bound `dynamic-bernstein`.

    At step h the transition law P may be replaced by any law that is at most u′(h − H)·P, where u′
    is the utility's left derivative. Under CVaR that is P/α, and under the mean C† is C*.

    Args:
        mdp: The model, with rewards in [0, 1] and a fixed start.
        logging: The logging policy. None stands for the uniform one.
        risk: The risk, which must be an OCE.
        target: The deterministic optimal policy π*. By default it is the one that `plan` finds.

    Returns:
        The largest ratio over steps, states and reweightings. It is infinite if the log never
        plays a state and action that π* can reach.

    Raises:
        InputError: If the risk is not an OCE, or a policy does not fit the model.
        LimitError: If steps × states × outcomes is past 2·10⁹, counting the outcomes of all steps.

    Examples:
        >>> import ocerl
        >>> family = ocerl.instances.tail_family(S=2, H=4, c_star=2, K=100, alpha=0.5)
        >>> round(ocerl.tilted_coverage(family.mdp, family.logging, "cvar:0.5"), 6)
        8.0
    """
    risk, (H, S) = parse_risk(risk), (mdp.horizon, len(mdp.states))
    risk.require_oce("the tilted coverage")
    outcomes = sum(step.laws.weights.size for step in mdp.steps)
    work = "steps × states × the outcomes of all steps"
    require_room(H * S * outcomes, work, "pass c_dagger yourself", limit=MAX_TILT_WORK)
    require_room(H * S * S, "steps × states²", "pass c_dagger yourself")
    policy = (target or plan(mdp, risk, objective="dynamic").policy).on(mdp)
    assert isinstance(policy, MarkovPolicy)
    chosen = np.stack([policy.probabilities(h) for h in range(1, H + 1)])

    # reach[i, s] is the most weight that can get from s, at the current step, to the i-th goal.
    # A goal is a state at this or a later step. The heaviest reweighting is an upper CVaR.
    reach = np.eye(S)
    for h in range(H - 1, 0, -1):
        step, slope = mdp.step(h), min(float(risk.slope(np.array(h - H, dtype=float))), 1e300)
        tail, blocks = CVaR(1 / max(slope, 1)), len(reach) * step.laws.weights.size // _BLOCK
        parts = np.array_split(reach, min(blocks + 1, len(reach)))
        heaviest = np.concatenate([-step.risk_of(tail, -step.at_next_state(x)) for x in parts])
        playable = chosen[h - 1] * step.allowed
        reach = np.concatenate([np.eye(S), np.where(playable > 0, heaviest, 0).sum(axis=-1)])
    wanted = (reach @ mdp.start).reshape(H, S, 1) * chosen
    wanted *= np.stack([step.allowed for step in mdp.steps])
    logged = occupancy(mdp, logging or MarkovPolicy.uniform(mdp))
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(wanted > 0, wanted / logged, 0).max())
