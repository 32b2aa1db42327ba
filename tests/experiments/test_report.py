"""The errata and the HTML report, the latter in Chromium."""

import json
import random
import re
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest
from markdown_it import MarkdownIt

from ocerl.bounds.tables import NAMES, table
from ocerl.bounds.tables.cells import Math
from ocerl.cli.main import main
from ocerl.experiments.figures.catalogue import reproduce
from ocerl.experiments.report import graph, typeset
from ocerl.experiments.report.errata import disputed, errata, markdown
from ocerl.experiments.report.page import page
from ocerl.verify.claim import Finding, Kind
from ocerl.verify.ledger import ledger
from ocerl.verify.result import Result, run

ERRATA = Path(__file__).parents[2] / "docs" / "errata.md"
MARKUP = '</dd><script>alert(1)</script> <img src=x> &amp; {{ 7 }} x_{<b>} "quoted"'
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def results():
    """Every claim. Only the disputed ones are run: `pytest verify/` runs the others."""
    real = {claim.id: run(claim) for claim in disputed()}
    return {
        name: real.get(name) or Result(claim, (Finding(True, "Not run."),) * len(claim.evidence))
        for name, claim in ledger().items()
    }


@pytest.fixture(scope="module")
def command(results):
    """`ocerl report` on those results and one quick figure; returns the exit status."""
    figure = reproduce("bounds", trials=2)

    def call(*arguments, changed=()):
        found = results | {result.claim.id: result for result in changed}
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr("ocerl.verify.ledger.run_all", lambda cs: (found[c.id] for c in cs))
            patch.setattr("ocerl.experiments.report.page.all_figures", lambda: [figure])
            main(["report", *map(str, arguments)])
        return stop.value.code

    return call


@pytest.fixture(scope="module")
def report(command, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    assert command("-o", path) == 0
    assert list(path.parent.iterdir()) == [path]
    return path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file offline; the test fails on any request, console message or dialog."""
    context, noise = browser.new_context(offline=True), []

    def open_(path, width=1280):
        tab = context.new_page()
        tab.set_viewport_size({"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, noise.append)
        tab.on("request", lambda r: r.url == path.as_uri() or noise.append(r.url))
        tab.goto(path.as_uri())
        return tab

    yield open_
    context.close()
    assert not noise


def test_the_errata_are_not_stale(command, tmp_path):
    assert command("--errata", "-o", tmp_path / "errata.md") == 0
    assert (tmp_path / "errata.md").read_text("utf-8") == ERRATA.read_text("utf-8"), (
        "run `ocerl report --errata -o docs/errata.md`"
    )


def test_the_errata_give_each_cause_witness_and_repair(results):
    text = errata([results[claim.id] for claim in disputed()])
    entries = dict(entry.split("\n", 1) for entry in text.split("\n### ")[1:])
    for claim in disputed():
        wanted = [claim.statement, claim.cause, claim.repair]
        for evidence, finding in zip(claim.evidence, results[claim.id].findings, strict=True):
            if evidence.kind == Kind.WITNESS:
                wanted += [finding.summary, *finding.values.values()]
        unlinked = re.sub(r"\[([\w.-]+)\]\(#[\w-]+\)", r"\1", entries[claim.id])
        assert all(markdown(part) in unlinked for part in wanted), claim.id
    headings = {name.lower().replace(".", "") for name in entries}
    assert set(re.findall(r"\]\(#([\w-]+)\)", text)) <= headings
    assert all((ERRATA.parent / to).exists() for to in re.findall(r"\]\((proofs/.*?)\)", text))


def test_markdown_reads_as_the_text():
    texts = [MARKUP, "C* and b*, |β| ~~x~~ _a_ V̂_h‖_F [0, H](b) `c` $d$ \\ a<b>c ![e](f)"]
    texts += [text for claim in ledger().values() for text in (claim.statement, claim.cause)]
    for text in filter(None, texts):
        tokens = MARKDOWN.parse(f"| {markdown(text)} |\n|---|")
        (inline,) = (token for token in tokens if token.type == "inline")
        assert [(child.type, child.content) for child in inline.children] == [("text", text)]


def test_evidence_that_fails_is_shown_and_sets_the_status(command, results, tmp_path, capsys):
    broken = replace(results["oce-D.1"], findings=(Finding(False, "No."),))
    assert command("--errata", "--json", "-o", tmp_path / "e.md", changed=[broken]) == 1
    assert json.loads(capsys.readouterr().out)["failed"] == ["oce-D.1"]
    assert (tmp_path / "e.md").read_text("utf-8").count("did not reproduce") == 1
    assert "failed to reproduce" in page([broken], [], [])


@pytest.mark.parametrize("name", ["", "missing/report.html"])
def test_a_bad_path_gets_one_line(command, tmp_path, capsys, name):
    assert command("-o", tmp_path / name) == 2
    assert re.fullmatch(r"error: cannot write .*\n", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Π_{j<h} U_h", "Π<sub>j&lt;h</sub> U<sub>h</sub>"),
        ("e^(β(Q_h − 1))·2^S", "e<sup>β(Q<sub>h</sub> − 1)</sup>·2<sup>S</sup>"),
        ("c_star and bonus_scale", "c_star and bonus_scale"),
        ("see a-1.2.", 'see <a class="id" href="#a-1.2">a-1.2</a>.'),
        ("not a-1.2-repaired", "not a-1.2-repaired"),
    ],
)
def test_prose(text, expected):
    assert typeset.prose(text, {"a-1.2"}) == expected


def test_text_in_a_formula_stays_text():
    root = fromstring(typeset.mathml(r"x < \text{<b>y</b>}"))
    assert "".join(root.itertext()) == "x<<b>y</b>"


def test_diagrams_draw_every_edge_rightwards_between_separate_boxes():
    rng, names = random.Random(0), [f"claim-{i}" for i in range(200)]
    rests_on = {
        name: rng.sample(names[:i], min(i, rng.randrange(4))) for i, name in enumerate(names)
    }
    drawn = set()
    for diagram in graph.diagrams(rests_on, names[::10]):
        boxes = {box.id: box for box in diagram.boxes}
        assert all(boxes[a].x + boxes[a].width < boxes[b].x for a, b in diagram.paths)
        pairs = combinations(diagram.boxes, 2)
        assert all(a.x != b.x or abs(a.y - b.y) > graph.BOX_HEIGHT for a, b in pairs)
        drawn |= set(diagram.paths)
    assert drawn == {(name, base) for name, bases in rests_on.items() for base in bases}


@pytest.mark.parametrize("width", [1280, 320])
def test_nothing_overflows(report, visit, width):
    tab = visit(report, width)
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate(
        """[...document.querySelectorAll('svg a')].every(a =>
            a.querySelector('text').getBBox().width + 7 < a.getBBox().width)"""
    )


def test_the_report_has_every_part(report, visit, results):
    tab = visit(report)
    verdicts = tab.evaluate(
        "[...document.querySelectorAll('details > dl')].map(d => "
        "[d.id, d.parentNode.dataset.verdict])"
    )
    assert sorted(verdicts) == sorted([name, claim.verdict] for name, claim in ledger().items())
    edges = {f"{name} rests on {base}" for name, c in ledger().items() for base in c.rests_on}
    assert set(tab.locator("svg path title").all_text_contents()) == edges
    assert tab.locator("#theorems article").count() == 8
    assert tab.locator("#tables table").count() == len(NAMES)
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert tab.evaluate(
        "[...document.querySelectorAll('a')].every(a => "
        "document.getElementById(a.getAttribute('href').slice(1)))"
    )


def test_the_mathematics_is_typeset(report, visit):
    tab = visit(report)
    assert "\\" not in "".join(tab.locator("math").all_text_contents())
    above, below = (part.bounding_box() for part in tab.locator("mfrac").first.locator("> *").all())
    assert above["y"] + above["height"] <= below["y"]


def test_a_box_of_the_graph_opens_its_witness_despite_the_filter(report, visit):
    tab = visit(report)
    row = tab.locator("summary", has_text="oce-D.3").first
    tab.uncheck("#show-refuted")
    assert not row.is_visible()
    tab.locator('svg a[href="#oce-D.3"]').first.click()
    tab.get_by_role("cell", name="25/2").wait_for(timeout=5000)
    assert row.is_visible()


def test_every_text_stays_text(results, visit, tmp_path):
    fields = ("title", "source", "statement", "assumptions", "cause", "repair")
    claim = replace(results["oce-D.1"].claim, **dict.fromkeys(fields, MARKUP))
    cell = (MARKUP, Math(r"\text{<img src=x>}", ""))
    parts = {"title": MARKUP, "caption": cell, "columns": (cell,), "rows": ((cell,),)}
    result = Result(claim, (Finding(True, MARKUP, {MARKUP: MARKUP}),))
    path = tmp_path / "report.html"
    path.write_text(page([result], [replace(table("utilities"), **parts)], []), "utf-8")
    tab = visit(path)
    assert tab.locator("script, img, sub b").count() == 0
    assert tab.text_content("main").count(MARKUP.partition(" x_")[0]) == 13
