"""The errata: what is wrong in each paper, the witness and the repair, as Markdown."""

import re
from collections.abc import Container, Iterable, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from ocerl.bounds.catalogue import statements
from ocerl.bounds.papers import Paper
from ocerl.bounds.verdict import Verdict
from ocerl.experiments.report.mentions import pieces
from ocerl.verify.claim import Claim, Form, Kind
from ocerl.verify.ledger import ledger
from ocerl.verify.result import Result

_ACTIVE = re.compile(r"[\\`*|$~]|\](?=\()|<(?=\S)|&(?=\S)|(?<![^\W_])_")
"""What Markdown could read as markup. An underscore after a letter cannot open emphasis."""


def papers(claims: Iterable[Claim]) -> list[Paper]:
    """The papers that make these claims, in the claims' order."""
    return list(dict.fromkeys(claim.paper for claim in claims if claim.paper))


def printed_theorems() -> list[Claim]:
    """The theorems that the papers print."""
    printed = {each.id for each in statements() if each.printed}
    claims = ledger().values()
    return [c for c in claims if c.id in printed or (c.paper and c.form is Form.THEOREM)]


def disputed() -> list[Claim]:
    """The claims that do not hold as printed."""
    return [claim for claim in ledger().values() if claim.verdict != Verdict.HOLDS]


def errata(results: Sequence[Result]) -> str:
    """The page for the results of the `disputed` claims."""
    named = {
        piece
        for result in results
        for piece, is_id in pieces(result.claim.repair, ledger())
        if is_id
    }
    repairs = [c for c in ledger().values() if c.id in named and c.verdict == Verdict.HOLDS]
    anchors = {claim.id for claim in repairs} | {result.claim.id for result in results}
    sections = [
        (
            paper.title,
            [claim for claim in printed_theorems() if claim.paper == paper],
            [result for result in results if result.claim.paper == paper],
        )
        for paper in papers([*printed_theorems(), *(result.claim for result in results)])
    ]
    environment = Environment(
        loader=PackageLoader("ocerl.experiments.report", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": markdown, "linked": lambda text: markdown(text, anchors)}
    template = environment.get_template("errata.md.jinja")
    return template.render(papers=sections, repairs=repairs, shown=(Kind.WITNESS, Kind.SEARCH))


def markdown(text: str, ids: Container[str] = ()) -> str:
    """A text as inline Markdown that reads the same, with `ids` linked to their headings."""
    return "".join(
        f"[{piece}](#{_anchor(piece)})" if is_id else _ACTIVE.sub(r"\\\g<0>", piece)
        for piece, is_id in pieces(" ".join(text.split()), ids)
    )


def _anchor(heading: str) -> str:
    return heading.lower().replace(".", "")
