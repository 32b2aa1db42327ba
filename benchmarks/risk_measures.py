"""The OCE of weighted atoms beside skfolio, inputs checked on both sides."""

from collections.abc import Iterator

import numpy as np
from harness import Row, seconds
from skfolio.measures import cvar, entropic_risk_measure

import ocerl

PEERS = {
    "cvar:0.1": lambda x, p: -cvar(x, beta=0.9, sample_weight=p),
    "entropic:-1": lambda x, p: -entropic_risk_measure(x, theta=1, beta=0, sample_weight=p),
}


def run() -> Iterator[Row]:
    rng = np.random.default_rng(2)
    for laws, atoms in ((1, 10**6), (1, 10**7), (10**5, 100)):
        x, p = rng.standard_t(5, size=(laws, atoms)), rng.dirichlet(np.ones(atoms), size=laws)
        for risk, measure in PEERS.items():

            def ours(risk=risk, x=x, p=p):
                return ocerl.oce(risk, x, p)

            def theirs(measure=measure, x=x, p=p):
                return [measure(*law) for law in zip(x, p, strict=True)]

            np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
            time, other = seconds(ours, theirs, repeats=5 if laws * atoms <= 10**6 else 1)
            yield Row(f"{risk} of {laws:,} × {atoms:,} atoms", time, "skfolio", other)
