"""Saving and loading policies as versioned JSON, with states and actions under their labels."""

import json
from collections import Counter
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from ocerl.base.errors import InputError, LimitError, OcerlError
from ocerl.files.atomic import StrPath, write_atomically
from ocerl.files.opening import read_text
from ocerl.files.policy_reader import PolicyReader
from ocerl.mdp.policy import NO_CHOICE, BudgetPolicy, MarkovPolicy, Policy
from ocerl.risk.custom import Utility

FORMAT = "ocerl-policy"
VERSION = 1
MAX_POLICY_BYTES = 250 * 10**6


def save_policy(policy: Policy, path: StrPath) -> None:
    """Write a tabular policy, with the risk and the objective that it was made for."""
    if not isinstance(policy, MarkovPolicy | BudgetPolicy) or policy.batch:
        raise InputError(
            f"cannot save this {type(policy).__name__}; pass one tabular policy, such as "
            "fit.policy or plan(...).policy, or tabulate a policy on features by policy.on(mdp)"
        )
    if isinstance(policy.risk, Utility) and not policy.risk.formula:
        raise InputError(
            "a utility that is a Python function cannot be saved; give it as text, such as "
            'Utility("min(2*t, t/2)")'
        )
    actions = list(map(_json_label, policy.actions))
    head = {
        "format": FORMAT,
        "version": VERSION,
        "risk": None if policy.risk is None else str(policy.risk),
        "objective": policy.objective,
        "horizon": policy.horizon,
        "states": list(map(_json_label, policy.states)),
        "actions": actions,
        "fallback": [actions[a] for a in policy.fallback],
    }
    if isinstance(policy, BudgetPolicy):
        head["budget"] = {
            "unit": float(policy.unit),
            "offset": float(policy.offset),
            "initial": int(policy.initial),
            "credits": None if policy.credits is None else np.array(policy.credits).tolist(),
        }
    fields = "".join(f"  {_dump(key)}: {_dump(value)},\n" for key, value in head.items())
    steps = ",\n".join(f"    {_dump(_rules(policy, h, actions))}" for h in range(policy.horizon))
    content = f'{{\n{fields}  "steps": [\n{steps}\n  ]\n}}\n'.encode()
    if len(content) > MAX_POLICY_BYTES:
        raise LimitError(
            f"this policy takes {len(content) / 1e6:,.0f} MB, and the limit is "
            f"{MAX_POLICY_BYTES / 1e6:,.0f} MB; use fewer states, steps or budgets"
        )
    write_atomically(path, content)


def load_policy(path: StrPath) -> Policy:
    """Read a saved policy. `policy.begin()` then plays an episode, step by step."""
    text = read_text(path, limit=MAX_POLICY_BYTES)
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError(f'this is not a policy, for it lacks "format": "{FORMAT}"')
        if "version" not in document:
            raise InputError(f'it lacks a version; add "version": {VERSION}')
        if document["version"] not in (VERSION, str(VERSION)):
            raise InputError(
                f"its version is {document['version']!r}, and this release reads version "
                f"{VERSION}; upgrade ocerl"
            )
        return PolicyReader(document).policy()
    except OcerlError as error:
        raise type(error)(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON, so it is not a policy: {error}") from None


def _rules(policy: Policy, index: int, actions: list[Any]) -> dict[str, Any]:
    """One step's rule for each state in which the policy has a choice."""
    table, names = policy.table[index], [*actions, None]  # NO_CHOICE indexes the last.
    if isinstance(policy, BudgetPolicy):
        rules: list[Any] = [[] for _ in policy.states]
        changes = np.vstack([np.ones_like(table[:1], dtype=bool), table[1:] != table[:-1]])
        changes &= (table != NO_CHOICE).any(axis=0)
        j, s = changes.nonzero()
        for place, state, a in zip(j.tolist(), s.tolist(), table[j, s].tolist(), strict=True):
            rules[state].append([int(policy.first[index]) + place, names[a]])
    elif policy.deterministic:
        rules = [names[a] for a in table.tolist()]
    else:
        rules = [{str(names[a]): p for a, p in enumerate(law) if p} for law in table.tolist()]
    pairs = zip(policy.states, rules, strict=True)
    return {str(state): rule for state, rule in pairs if rule not in (None, [], {})}


def _json_label(label: Hashable) -> int | str:
    """Labels are matched by their text, so that is all that any but an integer needs."""
    return int(label) if isinstance(label, Integral) and not isinstance(label, bool) else str(label)


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {repeated!r} stands twice in one object; remove one")
    return mapping
