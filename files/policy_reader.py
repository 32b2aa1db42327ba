"""Checking a policy's JSON document, which may have been written by hand, and building it."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats, Ints, distribution, floats
from ocerl.base.errors import InputError
from ocerl.base.limits import checked_horizon, require_room
from ocerl.mdp.policy import NO_CHOICE, BudgetPolicy, MarkovPolicy, Policy
from ocerl.mdp.solve.induction import checked_objective
from ocerl.risk.spelling import parse_risk

_FIELDS = [
    "format",
    "version",
    "risk",
    "objective",
    "horizon",
    "states",
    "actions",
    "fallback",
    "budget",
    "steps",
]
_BUDGET_FIELDS = ["unit", "offset", "initial", "credits"]
_LARGEST = 2**53


class PolicyReader:
    """Each step maps states to rules; a state without one takes the fallback.

    A rule is an action, or a mapping from actions to probabilities. With a budget, it is a list
    of pairs of a budget index and the action from that index upwards.
    """

    def __init__(self, document: dict[str, Any]) -> None:
        _refuse_unknown(document, _FIELDS)
        self._document = document
        self._states, self._actions = _Labels(document, "state"), _Labels(document, "action")
        self._steps = _typed(document.get("steps"), list, '"steps"')
        self._horizon = checked_horizon(document.get("horizon"))
        if len(self._steps) != self._horizon:
            raise InputError(
                f'the horizon is {self._horizon} but "steps" has {len(self._steps)}; give one '
                "entry for each step"
            )
        self._S, self._A = len(self._states.labels), len(self._actions.labels)
        self._dtype = np.min_scalar_type(-self._A - 1)
        require_room(self._horizon * self._S, "steps × states", "use fewer of either")

    def policy(self) -> Policy:
        """The policy that the document describes."""
        risk, objective = self._document.get("risk"), self._document.get("objective")
        fallback = _typed(self._document.get("fallback") or [], list, '"fallback"')
        common: dict[str, Any] = {
            "states": self._states.labels,
            "actions": self._actions.labels,
            "risk": None if risk is None else parse_risk(risk),
            "objective": None if objective is None else checked_objective(objective),
            "fallback": tuple(self._actions.index(action, '"fallback"') for action in fallback),
        }
        if self._document.get("budget") is not None:
            return self._budget_policy(_typed(self._document["budget"], dict, '"budget"'), common)
        rules = list(self._rules())
        random = any(isinstance(rule, dict) for _, _, rule, _ in rules)
        table = self._probabilities(rules) if random else self._choices(rules)
        return MarkovPolicy(table=tuple(table), **common)

    def _rules(self) -> Iterator[tuple[int, int, Any, str]]:
        """The index of the step, the index of the state, the rule, and the words for its place."""
        for i, step in enumerate(self._steps):
            where = f"step {i + 1}"
            for state, rule in _typed(step, dict, where).items():
                if rule is not None:
                    yield i, self._states.index(state, where), rule, f"{where}, state {state}"

    def _choices(self, rules: list[tuple[int, int, Any, str]]) -> Ints:
        table = np.full((self._horizon, self._S), NO_CHOICE, dtype=self._dtype)
        for i, s, action, where in rules:
            table[i, s] = self._actions.index(action, where)
        return table

    def _probabilities(self, rules: list[tuple[int, int, Any, str]]) -> Floats:
        shape = (self._horizon, self._S, self._A)
        require_room(np.prod(shape, dtype=float), "steps × states × actions", "use fewer of each")
        table = np.zeros(shape)
        for i, s, rule, where in rules:
            law = rule if isinstance(rule, dict) else {str(rule): 1}
            chances = [_number(p, f"a probability at {where}") for p in law.values()]
            actions = [self._actions.index(action, where) for action in law]
            table[i, s, actions] = distribution(chances, f"the probabilities at {where}")
        return table

    def _budget_policy(self, budget: dict[str, Any], common: dict[str, Any]) -> BudgetPolicy:
        _refuse_unknown(budget, _BUDGET_FIELDS)
        runs: list[list[tuple[int, list[int], list[int]]]] = [[] for _ in self._steps]
        for i, s, rule, where in self._rules():
            runs[i].append((s, *self._thresholds(rule, where)))
        # A table needs to reach only one index below its lowest change of action.
        changes = [[j for _, starts, _ in step for j in starts[1:]] or [0] for step in runs]
        spans = [range(min(js) - 1, max(js) + 1) for js in changes]
        cells = sum(map(len, spans)) * self._S
        require_room(cells, "budgets × states", "use a coarser grid", limit=2 * 10**9)
        tables = [np.full((len(span), self._S), NO_CHOICE, dtype=self._dtype) for span in spans]
        for table, span, step in zip(tables, spans, runs, strict=True):
            for s, starts, actions in step:
                lengths = np.diff([span.start, *starts[1:], span.stop])
                table[:, s] = np.repeat(np.array(actions, dtype=self._dtype), lengths)
        unit = _number(budget.get("unit"), "the budget's unit")
        if unit <= 0:
            raise InputError(f"the budget's unit is {unit:g}; give a positive one")
        return BudgetPolicy(
            table=tuple(tables),
            first=tuple(span.start for span in spans),
            unit=unit,
            offset=_number(budget.get("offset"), "the budget's offset"),
            initial=_index(budget.get("initial"), "the initial budget index"),
            credits=None if budget.get("credits") is None else self._credits(budget["credits"]),
            **common,
        )

    def _thresholds(self, rule: Any, where: str) -> tuple[list[int], list[int]]:
        pairs = _typed(rule, list, f"the rule at {where}")
        if not pairs or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            raise InputError(f"{where}: give pairs of a budget index and an action")
        starts = [_index(j, f"a budget index at {where}") for j, _ in pairs]
        if starts != sorted(set(starts)):
            raise InputError(f"{where}: give the budget indices in ascending order")
        return starts, [NO_CHOICE if a is None else self._actions.index(a, where) for _, a in pairs]

    def _credits(self, listed: Any) -> tuple[Ints, ...]:
        credits, shape = floats(listed, '"credits"'), (self._horizon, self._S, self._A)
        whole = (credits == credits.round()) & (abs(credits) < _LARGEST)
        if credits.shape != shape or not whole.all():
            raise InputError(f'"credits" must hold whole numbers, in the shape {shape}')
        return tuple(credits.astype(np.int64))


class _Labels:
    """The document's list of states or of actions. A label is found by its text."""

    def __init__(self, document: dict[str, Any], kind: str) -> None:
        self._kind = kind
        listed = _typed(document.get(f"{kind}s"), list, f'"{kind}s"')
        self.labels = [_text(label) if isinstance(label, str) else label for label in listed]
        self._index = {_text(label): i for i, label in enumerate(self.labels)}
        scalars = all(isinstance(label, str | int) for label in self.labels)
        if not (scalars and 0 < len(self._index) == len(self.labels)):
            raise InputError(f'"{kind}s" must list distinct labels, each text or a whole number')

    def index(self, label: Any, where: str) -> int:
        if (found := self._index.get(_text(label))) is None:
            raise InputError(f'{where}: {label!r:.80} is not among the "{self._kind}s"; list it')
        return found


def _refuse_unknown(given: dict[str, Any], fields: list[str]) -> None:
    """A misspelt field would otherwise change the policy in silence."""
    if unknown := [key for key in given if key not in fields]:
        raise InputError(f"unknown field {unknown[0]!r}; the fields are {', '.join(fields)}")


def _text(label: Any) -> str:
    return unicodedata.normalize("NFC", str(label))


def _typed(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        wanted = "a list" if kind is list else "an object"
        raise InputError(f"{name} must be {wanted}, not {value!r:.80}")
    return value


def _number(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e308:
        raise InputError(f"{name} must be a finite number, not {value!r:.80}")
    return float(value)


def _index(value: Any, name: str) -> int:
    if not (abs(number := _number(value, name)) < _LARGEST and number.is_integer()):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(number)
