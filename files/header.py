"""Finding the columns that a kind of table needs among the names that a source has."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ocerl.base.errors import InputError

ColumnNames = Mapping[str, str | Sequence[str]]
"""For some of our columns, the source's name. A state may have several."""

_NEAR = 0.75
"""How alike two names are, by difflib's ratio, when one may be meant for the other."""


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table, and the other names that they go by."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    if_named: tuple[str, ...] = ()
    """Columns that are read only if the user says which they are."""
    several: tuple[str, ...] = ()
    """Columns that may be made of several of the source's."""
    doubtful: Mapping[str, str] = field(default_factory=dict)
    """Names of optional columns whose absence nothing else would show. A near miss is refused."""


def part_name(column: str, part: int) -> str:
    """What we call each of the columns that make up one: 'state', 'state 2', 'state 3'."""
    return f"{column} {part + 1}" if part else column


class Header:
    """Matches a layout, and the user's own names for its columns, to a source's header."""

    def __init__(self, layout: Layout, columns: ColumnNames) -> None:
        if not isinstance(columns, Mapping):
            raise InputError(f"columns is {columns!r}; pass a dict, like {{'state': 'obs'}}")
        known = layout.required + layout.optional
        for ours in columns:
            if ours not in known + layout.if_named:
                raise InputError(
                    f"a {layout.kind} has no column {ours!r}; on the left of each pair put "
                    f"one of {', '.join(known + layout.if_named)}, and on the right your name "
                    "for it"
                )
        if {"reward", "cost"} <= columns.keys():
            raise InputError("a cost is a negative reward; name a column for only one of them")
        self.layout, self._named = layout, columns
        taken = {_plain(columns[ours]) for ours in columns if ours not in layout.if_named}
        spellings = {**{name: name for name in known}, **layout.aliases}
        self._usual = {
            _plain(name): ours
            for name, ours in spellings.items()
            if ours not in columns and _plain(name) not in taken
        }

    def matches(self, names: Sequence[object]) -> int:
        """How many of our columns are among `names`."""
        return len(self._candidates(names))

    def fits(self, names: Sequence[object]) -> bool:
        """Whether `names` has every column that is needed."""
        return not self._missing(names)

    def positions(self, names: Sequence[object], source: str) -> dict[str, int]:
        """Where each of our columns stands among `names`."""
        if missing := self._missing(names):
            ours = next(iter(missing)).split()[0]
            raise InputError(
                f"{source} has no column {', '.join(map(repr, missing.values()))}; its header "
                f"reads {', '.join(map(str, names))[:200]!r}. A {self.layout.kind} needs "
                f"{', '.join(self.layout.required)}. If yours has another name, pass "
                f"--column {ours}=NAME (in Python, columns={{{ours!r}: NAME}})"
            )
        candidates = self._candidates(names)
        for ours, (position, *others) in candidates.items():
            if others:
                raise InputError(
                    f"{source}: the columns {names[position]!r} and {names[others[0]]!r} both "
                    f"mean {ours}; remove or rename one"
                )
        found = {ours: position for ours, (position,) in candidates.items()}
        self._refuse_near_misses(names, found, source)
        return found

    def _wanted(self, names: Sequence[object]) -> dict[str, object]:
        """The name that the user gave for each column, and for each part of one."""
        wanted: dict[str, object] = {}
        for ours, theirs in self._named.items():
            parts: Sequence[object] = [theirs]
            if ours in self.layout.several and isinstance(theirs, list | tuple) and theirs:
                parts = theirs
            elif ours in self.layout.several and isinstance(theirs, str) and theirs not in names:
                parts = [part.strip() for part in theirs.split(",")]
            if len(set(map(str, parts))) < len(parts):
                raise InputError(f"the columns of {ours}, {theirs}, repeat; name each once")
            wanted |= {part_name(ours, i): part for i, part in enumerate(parts)}
        return wanted

    def _candidates(self, names: Sequence[object]) -> dict[str, list[int]]:
        """For each of our columns, the positions that could be meant. An exact name wins."""
        found: dict[str, list[int]] = {}
        plain = list(map(_plain, names))
        for position, name in enumerate(plain):
            if name in self._usual:
                found.setdefault(self._usual[name], []).append(position)
        for ours, theirs in self._wanted(names).items():
            exact = [i for i, name in enumerate(names) if name == theirs]
            if near := exact or [i for i, name in enumerate(plain) if name == _plain(theirs)]:
                found[ours] = near
        if {"reward", "cost"} <= found.keys():
            del found["reward" if "cost" in self._named else "cost"]
        return found

    def _missing(self, names: Sequence[object]) -> dict[str, object]:
        found = set(self._candidates(names))
        if "cost" in found or "cost" in self._named:
            found.add("reward")
        wanted = {name: name for name in self.layout.required} | self._wanted(names)
        return {ours: theirs for ours, theirs in wanted.items() if ours not in found}

    def _refuse_near_misses(
        self, names: Sequence[object], found: Mapping[str, int], source: str
    ) -> None:
        lacking = {name: ours for name, ours in self.layout.doubtful.items() if ours not in found}
        for position, name in enumerate(names):
            close = difflib.get_close_matches(_plain(name), lacking, cutoff=_NEAR)
            if close and position not in found.values():
                ours = lacking[close[0]]
                raise InputError(
                    f"{source}: does the column {name!r} mean {ours}? If so, pass --column "
                    f"{ours}={name} (in Python, columns=); if not, remove or rename it"
                )


def _plain(name: object) -> str:
    """A column's name without case, spaces or punctuation: 'Next State' is 'nextstate'."""
    return re.sub(r"[\W_]", "", str(name).casefold())
