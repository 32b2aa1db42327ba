"""Running one claim's evidence and controls, and showing what they gave."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ocerl.bounds.verdict import Verdict
from ocerl.verify.claim import USUAL, Claim, Effort, Evidence, Finding, Kind, tightened
from ocerl.verify.glossary import symbols_of

WIDTH = 100
"""The columns that printed text fits."""


@dataclass(frozen=True)
class Result:
    """A claim, with a finding for each piece of its evidence and for each of its controls."""

    claim: Claim
    findings: tuple[Finding, ...]
    controls: tuple[Finding, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The recorded verdict."""
        return self.claim.verdict

    @property
    def ok(self) -> bool:
        """Whether the evidence reproduced the verdict; it does not say that the claim is true."""
        reproduced = all(finding.ok for finding in self.findings)
        return reproduced and all(finding.rejects for finding in self.controls)

    def summary(self) -> dict[str, Any]:
        """The result as plain data."""
        evidence = [
            {"kind": e.kind, "ok": bool(f.ok), "summary": f.summary, "values": dict(f.values)}
            for e, f in zip(self.claim.evidence, self.findings, strict=True)
        ]
        controls = [
            {"statement": c.statement, "claim": c.claim, "rejected": f.rejects}
            for c, f in zip(self.claim.controls, self.controls, strict=True)
        ]
        return {**described(self.claim), "evidence": evidence, "controls": controls, "ok": self.ok}

    def __str__(self) -> str:
        claim = self.claim
        root_cause, proof = claim.root_cause, claim.proof
        verdict = f"{claim.verdict} ({claim.severity})" if claim.severity else claim.standing
        before = {
            claim.id: f"{verdict}. {claim.title}",
            "Source": claim.citation,
            "Unchecked": claim.unchecked,
            "Statement": claim.statement,
            "Assumptions": claim.assumptions,
        }
        after = {
            "Power": power_in_words(claim),
            "Cause": claim.cause,
            "Root cause": f"{root_cause.title}. {root_cause.explanation}" if root_cause else "",
            "Repair": claim.repair,
            "Repairs": claim.repairs,
            "Proof": f"{proof.page}, under “{proof.heading}”" if proof else "",
            "Rests on": ", ".join(claim.rests_on),
        }
        symbols = list(labelled(symbols_of(claim), indent=4))
        glossary = ["Symbols:", *symbols] if symbols else []
        return "\n".join([*labelled(before), *glossary, *self._evidence(), *labelled(after)])

    def _evidence(self) -> Iterator[str]:
        controls = iter(self.controls)
        for evidence, finding in zip(self.claim.evidence, self.findings, strict=True):
            failure = "" if finding.ok or evidence.kind is Kind.FALSIFICATION else " NOT REPRODUCED"
            yield from labelled({f"Evidence ({evidence.kind}){failure}": finding.summary})
            yield from labelled(finding.values, indent=4)
            for control, found in zip(evidence.all_controls, controls, strict=False):
                if found.rejects:
                    yield from labelled({"Control, rejected": control.statement}, indent=4)
                else:
                    failed = f"{control.statement} {found.summary}"
                    yield from labelled({"Control, NOT REJECTED": failed}, indent=4)
                    yield from labelled(found.values, indent=8)


def described(claim: Claim) -> dict[str, Any]:
    """A claim as plain data, without its evidence."""
    texts = (
        *("id", "title", "form", "number", "statement", "assumptions", "verdict", "standing"),
        *("unchecked", "severity", "cause", "repair", "repairs", "rests_on", "rests_on_proof"),
    )
    records = {name: getattr(claim, name) for name in ("root_cause", "proof", "power")}
    return {
        **{name: getattr(claim, name) for name in texts},
        **{name: record and asdict(record) for name, record in records.items()},
        "symbols": symbols_of(claim),
        "source": claim.citation,
        "paper": claim.paper and claim.paper.title,
    }


def power_in_words(claim: Claim) -> str:
    """How far a theorem's constants can be tightened before its evidence fails, if measured."""
    sentences = [
        f"The evidence rejects {tightened(name, factor)}."
        if factor
        else f"The evidence passes however far the {name} shrinks."
        for name, factor in claim.power.factors.items()
    ]
    if claim.rests_on_proof:
        sentences.append(
            "So trials would miss a tenfold error in a constant, and the verdict rests on the "
            "proof and its tested steps."
        )
    return " ".join(sentences)


def labelled(texts: Mapping[str, str], *, indent: int = 0) -> Iterator[str]:
    """The lines of "label: text" for each text that is not empty, wrapped to `WIDTH`."""
    wrapper = textwrap.TextWrapper(WIDTH, " " * indent, " " * (indent + 2), break_on_hyphens=False)
    for label, text in texts.items():
        yield from wrapper.wrap(f"{label}: {text}") if text else ()


def attempt(evidence: Evidence, effort: Effort, **changes: Any) -> Finding:
    """Run a piece of evidence. If it crashes, it has neither reproduced nor rejected anything."""
    try:
        return evidence.run(effort, **changes)
    except Exception as error:
        summary = f"The check stopped with {type(error).__name__}: {error}"
        return Finding(False, summary, inconclusive=True)


def run(claim: Claim, effort: Effort = USUAL) -> Result:
    """Run a claim's evidence, and then its controls, which show what the usual trials can see."""
    findings = tuple(attempt(evidence, effort) for evidence in claim.evidence)
    controls = tuple(
        attempt(evidence, USUAL, **control.changes)
        for evidence in claim.evidence
        for control in evidence.all_controls
    )
    return Result(_settled(claim, findings), findings, controls)


def _settled(claim: Claim, findings: tuple[Finding, ...]) -> Claim:
    """An untested claim takes the verdict that its evidence gives, if that gives one."""
    if claim.verdict is not Verdict.UNTESTED or any(x.inconclusive for x in findings):
        return claim
    if all(finding.ok for finding in findings):
        return replace(claim, verdict=Verdict.NOT_REFUTED)
    cause = "On the model that the search found, the bound fails more often than δ allows."
    return replace(claim, verdict=Verdict.REFUTED, cause=cause)
