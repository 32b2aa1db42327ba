"""The report: one HTML file with no script, which loads nothing."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from joblib import Parallel, delayed

from ocerl.bounds.catalogue import statements
from ocerl.bounds.tables.cells import cell
from ocerl.bounds.tables.formats import Table
from ocerl.bounds.verdict import Verdict
from ocerl.experiments.figures.catalogue import FIGURES, reproduce
from ocerl.experiments.figures.reproduction import Reproduction
from ocerl.experiments.report import graph, typeset
from ocerl.experiments.report.errata import papers, printed_theorems
from ocerl.verify.claim import Claim, Form
from ocerl.verify.result import Result, power_in_words
from ocerl.verify.verdicts import headline

_OURS, _CODE = "Repairs and further results", "Checks of the code"
_VERDICTS = {
    Verdict.HOLDS: ("✓", "Evidence that could have failed did not. Tested is not proved."),
    Verdict.CONDITIONAL: ("◐", "It holds inside a stated condition, and fails outside it."),
    Verdict.REFUTED: ("✗", "A witness breaks it, in rational or interval arithmetic."),
    Verdict.OPEN: ("?", "It is neither confirmed nor broken."),
}


def all_figures() -> Iterator[Reproduction]:
    """Run every figure's experiment, on all cores."""
    jobs = (delayed(reproduce)(name) for name in FIGURES)
    yield from Parallel(n_jobs=-1, return_as="generator")(jobs)


def page(
    results: Sequence[Result], tables: Sequence[Table], figures: Sequence[Reproduction]
) -> str:
    """The report on these results, which must include every claim that one of them rests on."""
    claims = {result.claim.id: result.claim for result in results}
    bounds = {each.id: each for each in statements() if each.id in claims}
    printed = [c for c in claims.values() if c.paper and c.form is not Form.CODE]
    groups, needed_by = defaultdict(list), defaultdict(list)
    for result in results:
        groups[_group(result.claim)].append(result)
        for base in result.claim.rests_on:
            needed_by[base].append(result.claim.id)
    environment = Environment(
        loader=PackageLoader("ocerl.experiments.report", ""),
        undefined=StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "prose": partial(typeset.prose, ids=claims),
        "power": power_in_words,
        "scripts": typeset.prose,
        "cell": partial(typeset.cell, ids=claims),
        "terms": lambda total: [typeset.cell(cell(term)) for term in total.as_ordered_terms()],
        "picture": lambda figure: base64.b64encode(figure.picture("svg")).decode(),
    }
    return environment.get_template("page.html.jinja").render(
        claims=claims,
        bounds=bounds,
        papers=papers(claims.values()),
        headlines={c.paper: headline(x for x in printed if x.paper == c.paper) for c in printed},
        theorems=[bounds[claim.id] for claim in printed_theorems() if claim.id in bounds],
        verdicts=_VERDICTS,
        tally=Counter(claim.verdict for claim in printed),
        failed=[result.claim.id for result in results if not result.ok],
        groups=dict(
            sorted(groups.items(), key=lambda group: (group[0] == _CODE, group[0] == _OURS))
        ),
        needed_by=needed_by,
        diagrams=list(graph.diagrams({key: c.rests_on for key, c in claims.items()}, bounds)),
        box_height=graph.BOX_HEIGHT,
        tables=tables,
        figures=figures,
    )


def _group(claim: Claim) -> str:
    if claim.form is Form.CODE:
        return _CODE
    return claim.paper.title if claim.paper else _OURS
