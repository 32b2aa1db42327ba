"""The claims' texts and the tables' cells as HTML. Every character of a text stays text."""

import re
from collections.abc import Container, Mapping

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from ocerl.bounds.statement import Statement
from ocerl.bounds.tables.cells import Math, Styled, TableCell
from ocerl.bounds.tables.formats import Table
from ocerl.experiments.report.mathml import mathml, widest
from ocerl.experiments.report.mentions import pieces

_LETTER = "[A-Za-zα-ω]\u0302?"
_SCRIPT = re.compile(
    r"(?P<mark>[_^])(?:"
    r"\{(?P<braced>[^{}]+)\}"
    r"|\((?P<bracketed>(?:[^()]|\([^()]*\))+)\)"
    rf"|(?P<bare>(?:max|exp|lo|π\*|\|β\||½|\d+(?:\.\d+)?|{_LETTER})(?![a-z]))"
    r")"
)
_MARKDOWN = MarkdownIt("zero").enable(["emphasis", "escape"])


def prose(text: str, ids: Container[str] = ()) -> Markup:
    """A claim's Unicode text, with x_h and e^(βH) lowered and raised, and `ids` linked."""
    return Markup().join(
        Markup('<a class="id" href="#{0}">{0}</a>').format(piece)
        if is_id
        else Markup(_SCRIPT.sub(_script, str(escape(piece))))
        for piece, is_id in pieces(text, ids)
    )


def _script(match: re.Match[str]) -> str:
    tag = "sub" if match["mark"] == "_" else "sup"
    inside = match["braced"] or match["bracketed"] or match["bare"]
    return f"<{tag}>{_SCRIPT.sub(_script, inside)}</{tag}>"


def cell(content: TableCell, bounds: Mapping[str, Statement], *, large: bool = False) -> Markup:
    """A table's cell, in which each of the `bounds` is named and linked to its claim."""

    def written(piece: str | Math) -> Markup:
        if isinstance(piece, Math):
            return mathml(piece.latex, large=large)
        if not isinstance(piece, Styled):
            return prose(piece, bounds)
        if piece not in bounds:
            return Markup(_MARKDOWN.renderInline(piece.markdown))
        bound = bounds[piece]
        paper = f" ({bound.paper.name})" if bound.paper else ""
        return Markup('<a href="#{}">{}</a>{}').format(bound.id, bound.title, paper)

    return Markup().join(map(written, content))


def least_width(table: Table) -> int:
    """About how many ems a table needs, to show its columns side by side."""

    def width(piece: str | Math) -> float:
        if isinstance(piece, Math):
            return 1.1 * widest(piece.latex)
        longest_word = max(map(len, re.split(r"[\s-]", piece)))
        return max(0.7 * longest_word, min(0.3 * len(piece), 8))

    columns = zip(table.columns, *table.rows, strict=True)
    return round(
        sum(1 + max(width(x) for each in column for x in (*each, "")) for column in columns)
    )
