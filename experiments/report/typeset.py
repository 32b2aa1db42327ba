"""Text and mathematics as HTML. Every character of a text stays text."""

import html
import re
from collections.abc import Container
from itertools import pairwise
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

from ocerl.bounds.tables.cells import Cell, Math
from ocerl.experiments.report.mentions import pieces

_LETTER = "[A-Za-zα-ω]\u0302?"
_SCRIPT = re.compile(
    r"(?P<mark>[_^])(?:"
    r"\{(?P<braced>[^{}]+)\}"
    r"|\((?P<bracketed>(?:[^()]|\([^()]*\))+)\)"
    rf"|(?P<bare>(?:max|exp|lo|π\*|\|β\||½|\d+(?:\.\d+)?|{_LETTER})(?![a-z]))"
    r")"
)


def mathml(latex: str) -> Markup:
    """A formula as MathML, which browsers typeset themselves."""
    root = convert_to_element(latex)
    del root.attrib["xmlns"]
    # The converter keeps character references as text, and would unescape its whole output.
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        for before, sign in pairwise(element):
            if before.get("form") == "prefix" and sign.tag == "mo" and "form" not in sign.attrib:
                sign.set("form", "prefix")  # as in (−b), which would be spaced as a difference
    return Markup(tostring(root, encoding="unicode"))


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


def cell(content: Cell, ids: Container[str] = ()) -> Markup:
    """A table's cell."""
    return Markup().join(
        mathml(piece.latex) if isinstance(piece, Math) else prose(piece, ids) for piece in content
    )
