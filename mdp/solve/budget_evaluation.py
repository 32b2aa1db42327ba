"""The nested value V = risk(r + γV′) of a policy that tracks a budget.

Its choice depends on the budget as well as the state, so the recursion runs on such pairs. A
forward pass lists those that the policy can reach, and a backward pass gives them their values.
"""

import math
from typing import NamedTuple

import numpy as np

from ocerl.base.arrays import Floats, Ints
from ocerl.base.limits import MAX_CELLS, require_room
from ocerl.base.progress import progress
from ocerl.mdp.laws import SparseLaws
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import BudgetPolicy
from ocerl.mdp.row_risk import row_risk
from ocerl.mdp.solve.nested import policy_values
from ocerl.mdp.solve.objective import Objective


class _Nodes(NamedTuple):
    """Distinct triples of a trial, a budget index and a state, which is −1 after the end."""

    trial: Ints
    j: Ints
    state: Ints


def budget_policy_values(mdp: MDP, policy: BudgetPolicy, objective: Objective) -> Floats:
    """V[*batch, S] at step 1, for a policy in the model's indices; 0 where no episode starts."""
    trials, S, A = math.prod(policy.batch), len(mdp.states), len(mdp.actions)
    owner, origin = np.nonzero(np.broadcast_to(mdp.start, (trials, S)))
    nodes = _Nodes(owner, policy.first_budget().ravel()[owner], origin)
    sparse = {step: step.laws.sparse() for step in set(mdp.steps)}
    links, total = [], 0
    for h in progress(range(1, policy.steps_with_budget + 1), "Following the budgets"):
        step, running = mdp.step(h), np.flatnonzero(nodes.state >= 0)
        trial, j, state = (column[running] for column in nodes)
        rows = state * A + policy.at(h, trial, j, state)
        starts = sparse[step].starts.astype(np.int64)
        widths = starts[rows + 1] - starts[rows]
        total += int(widths.sum())
        remedy = "use the static objective, or a policy that was made with a larger epsilon"
        require_room(total, "budgets × outcomes over all steps", remedy, limit=MAX_CELLS)
        entry = _entries(starts[rows], widths)
        trial, row, outcome = trial.repeat(widths), rows.repeat(widths), sparse[step].outcome[entry]
        reward = step.base.ravel()[row] + step.extra[outcome]
        after = j.repeat(widths) - policy.spent(h, trial, row, reward)
        size, (nodes, successor) = len(nodes.j), _distinct(trial, after, step.next_state[outcome])
        links.append((size, running, rows, widths, successor))
        if nodes.state.max() < 0:
            break

    later = policy_values(mdp, policy, objective, len(links) + 1).reshape(trials, S)
    V = np.where(nodes.state >= 0, later[nodes.trial, nodes.state], 0)
    for h, (size, running, rows, widths, successor) in reversed(list(enumerate(links, 1))):
        step, laws = mdp.step(h), sparse[mdp.step(h)]
        entry = _entries(laws.starts[rows], widths)
        values = step.extra[laws.outcome[entry]] + objective.discount * V[successor]
        starts = np.append(0, widths.cumsum())
        own = SparseLaws(laws.weights[entry], np.arange(len(entry)), starts, len(entry))
        V = np.zeros(size)
        V[running] = step.base.ravel()[rows] + row_risk(objective.risk_at(h), own, values)
    at_start = np.zeros((trials, S))
    at_start[owner, origin] = V
    return at_start.reshape(*policy.batch, S)


def _entries(starts: Ints, widths: Ints) -> Ints:
    """The runs start, start + 1, …, of these widths, one after another."""
    return np.asarray(
        np.arange(widths.sum()) + (starts - (widths.cumsum() - widths)).repeat(widths)
    )


def _distinct(trial: Ints, j: Ints, state: Ints) -> tuple[_Nodes, Ints]:
    """The distinct triples, and the position of each given one among them."""
    budget = j - j.min() if np.ptp(j) < 1 << 20 else np.unique(j, return_inverse=True)[1]
    key = (trial * (budget.max() + 1) + budget) * (int(state.max()) + 2) + state + 1
    if key.max() < 8 * len(key):  # counting is then much faster than sorting
        position = (np.bincount(key) > 0).cumsum()[key] - 1
    else:
        position = np.unique(key, return_inverse=True)[1]
    member = np.empty(position.max() + 1, dtype=np.intp)
    member[position] = np.arange(len(key))
    return _Nodes(trial[member], j[member], state[member]), position.astype(np.int32)
