"""The ledger: every claim, and the running of its evidence."""

import difflib
import importlib
import pkgutil
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from types import MappingProxyType
from typing import Any

from ocerl import verify
from ocerl.base.errors import InputError
from ocerl.bounds.verdict import Verdict
from ocerl.verify.claim import THOROUGH, USUAL, Claim, Effort, Evidence, Finding


@dataclass(frozen=True)
class Result:
    """A claim, and a finding for each piece of its evidence."""

    claim: Claim
    findings: tuple[Finding, ...]

    @property
    def verdict(self) -> Verdict:
        """The recorded verdict."""
        return self.claim.verdict

    @property
    def ok(self) -> bool:
        """Whether the evidence reproduced the verdict; it does not say that the claim is true."""
        return all(finding.ok for finding in self.findings)

    def summary(self) -> dict[str, Any]:
        """The result as plain data."""
        evidence = [
            {"kind": e.kind, "ok": bool(f.ok), "summary": f.summary, "values": dict(f.values)}
            for e, f in zip(self.claim.evidence, self.findings, strict=True)
        ]
        return {**asdict(self.claim), "evidence": evidence, "ok": self.ok}

    def __str__(self) -> str:
        claim = self.claim
        lines = [f"{claim.id}: {claim.verdict}. {claim.title} ({claim.source})"]
        lines += _labelled({"Statement": claim.statement, "Assumptions": claim.assumptions})
        for evidence, finding in zip(claim.evidence, self.findings, strict=True):
            failure = "" if finding.ok else " NOT REPRODUCED"
            lines.append(f"Evidence ({evidence.kind}){failure}: {finding.summary}")
            lines += [f"    {line}" for line in _labelled(finding.values)]
        rests_on = ", ".join(claim.rests_on)
        lines += _labelled({"Cause": claim.cause, "Repair": claim.repair, "Rests on": rests_on})
        return "\n".join(lines)


def _labelled(texts: Mapping[str, str]) -> list[str]:
    return [f"{label}: {text}" for label, text in texts.items() if text]


def _reading_order(claim: Claim) -> tuple[bool, bool, list[str]]:
    """The OCE paper, then the rest; in each, numbered claims in order and then the slugs."""
    numbered = re.search(r"-\w\.\d", claim.id)
    parts = [part.zfill(4) if part.isdigit() else part for part in re.split(r"[-.]", claim.id)]
    return parts[0] != "oce", not numbered, parts


@cache
def ledger() -> Mapping[str, Claim]:
    """Every claim by its id, in reading order."""
    declared: list[Claim] = []
    for module in pkgutil.walk_packages(verify.__path__, f"{verify.__name__}."):
        if module.name.count(".") > 2:
            declared += getattr(importlib.import_module(module.name), "CLAIMS", ())
    by_id = {claim.id: claim for claim in sorted(declared, key=_reading_order)}
    if len(by_id) < len(declared):
        twice = {claim.id for claim in declared if by_id[claim.id] is not claim}
        raise ValueError(f"declared twice: {sorted(twice)}")
    return MappingProxyType(by_id)


def find(name: str) -> Claim:
    """The claim with this id, in any letter case."""
    name = str(name)
    by_name = {key.lower(): claim for key, claim in ledger().items()}
    if name.lower() not in by_name:
        close = [by_name[key].id for key in difflib.get_close_matches(name.lower(), by_name)]
        raise InputError(
            f"unknown claim {name!r}; pass one like {', '.join(close or ['oce-3.1'])} "
            "(`ocerl verify --list` shows all)"
        )
    return by_name[name.lower()]


def check(claim: str, *, thorough: bool = False) -> Result:
    """Run a claim's evidence. `thorough` takes other seeds and a hundred times the trials."""
    return run(find(claim), THOROUGH if thorough else USUAL)


def run(claim: Claim, effort: Effort = USUAL) -> Result:
    """Run each piece of a claim's evidence; one that crashes has not reproduced anything."""

    def attempt(evidence: Evidence) -> Finding:
        try:
            return evidence.run(effort)
        except Exception as error:
            return Finding(False, f"The check stopped with {type(error).__name__}: {error}")

    return Result(claim, tuple(attempt(evidence) for evidence in claim.evidence))


def run_all(chosen: Sequence[Claim], effort: Effort = USUAL) -> Iterator[Result]:
    """Run claims on all cores, and yield the results in their order."""
    from joblib import Parallel, delayed

    if len(chosen) < 4:
        yield from (run(claim, effort) for claim in chosen)
        return
    jobs = (delayed(_findings)(claim.id, effort) for claim in chosen)
    findings = Parallel(n_jobs=-1, batch_size=1, return_as="generator")(jobs)
    yield from (Result(*pair) for pair in zip(chosen, findings, strict=True))


def _findings(name: str, effort: Effort) -> tuple[Finding, ...]:
    return run(find(name), effort).findings
