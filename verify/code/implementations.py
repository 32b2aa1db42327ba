"""Each of our learners agrees with a second transcription of its box."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ocerl.bounds.verdict import Verdict
from ocerl.mdp.instances import random_mdp
from ocerl.mdp.log import Log
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.conformance.compare import Implementation, compare
from ocerl.verify.transcriptions import entropic, oce

TRANSCRIPTIONS: dict[str, tuple[str, Implementation]] = {
    "doce-pvi": ("OCE Algorithm 1", oce.doce_pvi),
    "doce-pvi-repaired": ("docs/proofs/tabular.md", partial(oce.doce_pvi, repaired=True)),
    "soce-pvi": ("OCE Algorithm 2", oce.soce_pvi),
    "soce-pvi-repaired": ("docs/proofs/tabular.md", partial(oce.soce_pvi, repaired=True)),
    "doce-plsvi": ("OCE Algorithm 3", oce.doce_plsvi),
    "doce-plsvi-repaired": ("docs/proofs/linear.md", partial(oce.doce_plsvi, repaired=True)),
    "soce-plsvi": ("OCE Algorithm 4", oce.soce_plsvi),
    "soce-plsvi-repaired": ("docs/proofs/linear.md", oce.soce_plsvi_repaired),
    "rspvi": ("Entropic Algorithm 1", entropic.rspvi),
    "rspvi-repaired": ("docs/proofs/entropic.md", partial(entropic.rspvi, repaired=True)),
    "va-rspvi": ("Entropic Algorithm 2", entropic.va_rspvi),
}
"""For each learner, where it is stated, and its transcription."""


def _agrees(algorithm: str, effort: Effort) -> Finding:
    runs = unclipped = 0
    # At a steep β the entropic learners take another route to the same Q̂.
    risks = (None, "entropic:-3") if "rspvi" in algorithm else (None,)
    for seed, risk in product(effort.rng().integers(2**31, size=effort.trials(1)), risks):
        comparison = compare(TRANSCRIPTIONS[algorithm][1], algorithm, risk, seed=int(seed))
        if not comparison:
            return Finding(False, str(comparison))
        runs, unclipped = runs + comparison.problems, unclipped + comparison.unclipped
    return Finding(
        True,
        "Every Q̂ agrees to 10⁻⁶, on even logs and logs with gaps, under each risk, with no "
        "bonus, a scaled one and the theorem's own.",
        {"runs": str(runs), "entries strictly inside their clip": str(unclipped)},
    )


def _with_many_states(effort: Effort) -> Finding:
    """The repaired Algorithm 1 differs from the printed one only where 2^S outgrows K⁴."""
    log = Log.sample(random_mdp(S=80, A=2, horizon=2, seed=effort.seed), episodes=4)
    log, name = replace(log, reward=np.ones(8)), "doce-pvi-repaired"
    repaired, printed = (
        compare(TRANSCRIPTIONS[each][1], name, "mean", log=log, bonus_scale=0.01)
        for each in (name, "doce-pvi")
    )
    summary = "With 80 states and 4 episodes it has the wider radius, and not the printed one."
    return Finding(bool(repaired and printed.difference), summary)


_FURTHER = {"doce-pvi-repaired": (Evidence(Kind.PROPERTY, _with_many_states),)}

CLAIMS = tuple(
    Claim(
        id=f"code-{algorithm}",
        title=f"{algorithm} is implemented as stated",
        source=source,
        statement=f"The learner {algorithm} gives the Q̂ of a line-by-line transcription of "
        f"{source}, which shares no code with it but the utility.",
        verdict=Verdict.HOLDS,
        evidence=(
            Evidence(Kind.PROPERTY, partial(_agrees, algorithm)),
            *_FURTHER.get(algorithm, ()),
        ),
    )
    for algorithm, (source, _) in TRANSCRIPTIONS.items()
)
