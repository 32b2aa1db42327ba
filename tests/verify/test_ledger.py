"""The ledger is whole, and a verdict needs its evidence."""

import json
import re
from dataclasses import replace
from graphlib import TopologicalSorter

import pytest

from ocerl.bounds.verdict import Verdict
from ocerl.cli.main import main
from ocerl.verify.claim import Evidence, Finding, Kind
from ocerl.verify.ledger import ledger
from ocerl.verify.result import run
from ocerl.verify.verdicts import verdict_table

NUMBERED = {
    "oce": {"3": 2, "4": 1, "5": 2, "A": 1, "B": 14, "C": 2, "D": 7, "E": 2},
    "ent": {"3": 1, "5": 3, "B": 7, "F": 4},
}


def test_all_46_numbered_claims_have_a_verdict():
    expected = {
        f"{paper}-{part}.{n + 1}"
        for paper, parts in NUMBERED.items()
        for part, count in parts.items()
        for n in range(count)
    }
    assert {name for name in ledger() if re.fullmatch(r"\w+-\w\.\d+", name)} == expected
    assert len(expected) == 46


def test_claims_rest_on_claims_without_a_cycle():
    graph = {name: claim.rests_on for name, claim in ledger().items()}
    assert set(TopologicalSorter(graph).static_order()) == set(ledger())


def test_no_repair_rests_on_a_false_claim():
    shaky = [
        (name, step)
        for name, claim in ledger().items()
        for step in claim.rests_on
        if (claim.repairs or "-repaired" in name)
        and ledger()[step].verdict in (Verdict.REFUTED, Verdict.OPEN)
    ]
    assert shaky == []


def test_each_false_step_of_a_theorem_names_its_repair():
    steps = {step for claim in ledger().values() for step in claim.rests_on}
    false = [ledger()[step] for step in steps if ledger()[step].verdict == Verdict.REFUTED]
    assert false and [claim.id for claim in false if not claim.repair] == []


def test_a_verdict_without_its_evidence_is_refused():
    with pytest.raises(ValueError, match="lacks the evidence"):
        replace(ledger()["oce-A.1"], verdict=Verdict.REFUTED, cause="none")


@pytest.mark.parametrize("check", [lambda _: Finding(False, "It failed."), lambda _: 1 / 0])
def test_evidence_that_fails_or_crashes_is_reported(check):
    result = run(replace(ledger()["oce-A.1"], evidence=(Evidence(Kind.PROPERTY, check),)))
    assert not result.ok and "FAILED to reproduce the verdict on oce-A.1" in verdict_table([result])


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    return stop.value.code, *capsys.readouterr()


def test_the_command_prints_json_and_detail(capsys):
    status, out, _ = command(capsys, "verify", "OCE-b.1", "oce-B.4", "oce-B.5", "oce-B.6", "--json")
    first = json.loads(out)["claims"][0]
    assert (status, first["id"], first["verdict"], first["ok"]) == (0, "oce-B.1", "refuted", True)
    status, out, _ = command(capsys, "verify", "oce-B.1")
    assert all(part in out for part in ("Statement:", "certified witness", "Cause:", "Repair:"))


def test_the_command_fails_when_evidence_does(capsys, monkeypatch):
    monkeypatch.setattr("ocerl.verify.code.numerics._TOLERANCE", 0)
    status, out, _ = command(capsys, "verify", "code-oce")
    assert status == 1 and "NOT REPRODUCED" in out


@pytest.mark.parametrize("arguments", [("verify", "oce-3.7"), ("verify", "--fast"), ("prove",)])
def test_a_bad_call_gets_one_line(capsys, arguments):
    status, out, err = command(capsys, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and err.startswith("error: ")
