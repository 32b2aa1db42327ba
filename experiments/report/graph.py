"""Which claim rests on which, cut into diagrams small enough to read, and laid out in columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean

from ocerl.base.errors import InputError

Edge = tuple[str, str]
"""A claim, and one that it rests on."""
Slot = tuple[str, int]
"""A claim and a column: its box in its own column, and in an earlier one the lane to it."""

BOX_HEIGHT = 24
_ROW, _LANE, _GAP, _MARGIN = 32, 12, 44, 4
_CHARACTER, _PADDING = 7.3, 32
"""The width of a 12 px monospaced character, and of a box's verdict mark and margins."""


@dataclass(frozen=True)
class Box:
    """A claim's place: x is its left side, and y its middle."""

    id: str
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Diagram:
    """Every edge runs from left to right, and passes no box."""

    top: str
    boxes: list[Box]
    paths: dict[Edge, str]
    """SVG path data."""
    width: float
    height: float


def diagrams(rests_on: Mapping[str, Sequence[str]], theorems: Collection[str]) -> Iterator[Diagram]:
    """A diagram for each theorem, down to other theorems; then one for each claim left on top."""
    drawn: set[str] = set()
    depth = _depths([(claim, base) for claim, bases in rests_on.items() for base in bases])
    others = sorted((claim for claim in rests_on if claim in depth), key=depth.__getitem__)
    for top in [*(claim for claim in rests_on if claim in theorems), *others]:
        if top in drawn or not rests_on[top]:
            continue
        stop, opened = set(theorems) if top in theorems else drawn | set(theorems), [top]
        for claim in opened:
            opened += [base for base in rests_on[claim] if base not in stop and base not in opened]
        drawn.update(opened)
        yield _lay_out(top, [(claim, base) for claim in opened for base in rests_on[claim]])


def _depths(edges: Sequence[Edge]) -> dict[str, int]:
    """The longest chain of claims above each."""
    above = defaultdict(list)
    for claim, base in edges:
        above[base].append(claim)
    try:
        order = list(TopologicalSorter(above).static_order())
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise InputError(
            f"claims rest on each other in a circle, {circle}; mend rests_on"
        ) from None
    depth: dict[str, int] = {}
    for claim in order:
        depth[claim] = max((depth[each] + 1 for each in above[claim]), default=0)
    return depth


def _columns(routes: Sequence[Sequence[Slot]]) -> list[list[Slot]]:
    """The slots of each column, ordered by their neighbours' mean place so that few edges cross."""
    slots = list(dict.fromkeys(slot for route in routes for slot in route))
    columns = [[s for s in slots if s[1] == i] for i in range(max(i for _, i in slots) + 1)]
    links = {pair for route in routes for pair in pairwise(route)}
    links |= {(right, left) for left, right in links}
    for sweep in (columns, columns[::-1], columns):
        for fixed, free in pairwise(sweep):
            place = {}
            for own, slot in enumerate(free):
                beside = [i / len(fixed) for i, other in enumerate(fixed) if (slot, other) in links]
                place[slot] = fmean(beside or [own / len(free)])
            free.sort(key=place.__getitem__)
    return columns


def _lay_out(top: str, edges: Sequence[Edge]) -> Diagram:
    depth = _depths(edges)
    routes = {
        (claim, base): [(claim, depth[claim])]
        + [(base, column) for column in range(depth[claim] + 1, depth[base] + 1)]
        for claim, base in edges
    }
    columns = _columns(list(routes.values()))
    room = {slot: _ROW if depth[slot[0]] == slot[1] else _LANE for c in columns for slot in c}
    height = max(sum(room[slot] for slot in column) for column in columns)
    at: dict[Slot, Box] = {}
    x = float(_MARGIN)
    for i, column in enumerate(columns):
        longest = max(len(claim) for claim, _ in column if depth[claim] == i)
        width = round(_CHARACTER * longest) + _PADDING
        y = (height - sum(room[slot] for slot in column)) / 2
        for slot in column:
            at[slot] = Box(slot[0], x, y + room[slot] / 2, width)
            y += room[slot]
        x += width + _GAP
    boxes = [at[slot] for slot in depth.items()]
    paths = {edge: _path([at[slot] for slot in route]) for edge, route in routes.items()}
    return Diagram(top, boxes, paths, x - _GAP + _MARGIN, height)


def _path(stops: Sequence[Box]) -> str:
    """Curve across each gap, and run straight along each lane."""
    parts = [f"M{stops[0].x + stops[0].width:g} {stops[0].y:g}"]
    for left, right in pairwise(stops):
        middle = right.x - _GAP / 2
        parts.append(f"H{right.x - _GAP:g}C{middle:g} {left.y:g} {middle:g} {right.y:g}")
        parts.append(f" {right.x:g} {right.y:g}")
    return "".join(parts)
