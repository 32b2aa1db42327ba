"""Running what the errata and the report show, and writing them."""

from collections.abc import Iterator, Sequence

from joblib import Parallel, delayed

from ocerl.base.progress import progress, working
from ocerl.bounds.catalogue import Stated, statements
from ocerl.bounds.tables import NAMES, table
from ocerl.bounds.verdict import Verdict
from ocerl.experiments.figures.catalogue import FIGURES, reproduce
from ocerl.experiments.figures.reproduction import Reproduction
from ocerl.experiments.report.errata import errata
from ocerl.experiments.report.outline import is_disputed
from ocerl.experiments.report.page import page
from ocerl.verify.claim import Claim
from ocerl.verify.ledger import ledger, run_all
from ocerl.verify.result import Result


def errata_of(outside: Sequence[Claim], theorems: Sequence[Stated]) -> tuple[str, list[Result]]:
    """The errata, with a user's claims and theorems, and the results that were needed for them."""
    claims = dict(ledger(outside))
    results = _check(
        [x for x in claims.values() if is_disputed(x) or x.verdict is Verdict.UNTESTED]
    )
    # Running a user's theorem gives it its verdict.
    claims |= {result.claim.id: result.claim for result in results}
    return errata(list(claims.values()), results, statements(theorems)), results


def report_on(outside: Sequence[Claim], theorems: Sequence[Stated]) -> tuple[str, list[Result]]:
    """The HTML report, with a user's claims and theorems, and the result of every claim."""
    claims, bounds = list(ledger(outside).values()), statements(theorems)
    tables = [table(name, theorems=theorems) for name in progress(NAMES, "Deriving tables")]
    results = _check(claims)
    figures = list(progress(all_figures(), "Running experiments", total=len(FIGURES)))
    with working("Typesetting"):
        return page(results, bounds, tables, figures), results


def _check(claims: Sequence[Claim]) -> list[Result]:
    return list(progress(run_all(claims), "Checking claims", total=len(claims)))


def all_figures() -> Iterator[Reproduction]:
    """Run every figure's experiment, on all cores."""
    jobs = (delayed(reproduce)(name) for name in FIGURES)
    yield from Parallel(n_jobs=-1, return_as="generator")(jobs)
