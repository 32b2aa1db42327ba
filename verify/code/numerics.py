"""The floating-point risk measures and planners, on which all sampled evidence rests."""

from fractions import Fraction

import numpy as np

from ocerl.bounds.verdict import Verdict
from ocerl.mdp.instances import random_mdp
from ocerl.mdp.solve.evaluation import evaluate
from ocerl.mdp.solve.planning import plan
from ocerl.risk.equivalent import oce
from ocerl.risk.exact import oce_enclosure
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind

_TOLERANCE = 1e-9
_EXTREME = (
    *("cvar:1e-12", "cvar:0.999999", "mean-variance:1e-15", "mean-variance:1e9"),
    *("entropic:-1e-18", "entropic:1e-12", "entropic:-1e4", "entropic:1e4"),
)


def _against_intervals(effort: Effort) -> Finding:
    rng, errors = effort.rng(), dict.fromkeys(_EXTREME, 0.0)
    for _ in range(laws := effort.trials(10)):
        values, weights = rng.uniform(-50, 50, 5), rng.integers(1, 1000, 5) ** 3
        exact = [Fraction(int(weight), int(weights.sum())) for weight in weights]
        for risk in _EXTREME:
            truth = float(oce_enclosure(risk, list(values), exact).mid)
            error = abs(oce(risk, values, weights / weights.sum()) - truth)
            errors[risk] = np.maximum(errors[risk], error)
    return Finding(
        all(error < _TOLERANCE for error in errors.values()),
        f"On {laws} random laws of five atoms in [−50, 50], the float and the interval value "
        f"differ by less than {_TOLERANCE:g} under {', '.join(_EXTREME)}.",
    )


def _random_starts(effort: Effort) -> Finding:
    rng, gaps = effort.rng(), []
    for _ in range(models := effort.trials(3)):
        model = random_mdp(S=4, A=2, horizon=3, seed=int(rng.integers(2**31)))
        model = model.starting_at(rng.dirichlet(np.ones(4)))
        for objective in ("static", "dynamic"):
            for risk in ("cvar:0.3", "entropic:-2"):
                best = plan(model, risk, objective=objective)
                fixed = plan(model.with_start_step(), risk, objective=objective).value
                deployed = evaluate(model, best.policy, risk, objective=objective)
                gaps += [best.value - fixed, deployed - fixed]
    return Finding(
        bool(np.abs(gaps).max() < _TOLERANCE),
        f"On {models} random models, for both objectives, the optimum and its policy's value are "
        "those of the same model with the start drawn in an added first step.",
    )


CLAIMS = (
    Claim(
        id="code-oce",
        title="The OCE is right at extreme parameters",
        source="docs/planning.md",
        statement="The OCE in floating point is within 10⁻⁹ of its value in interval arithmetic.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.PROPERTY, _against_intervals),),
    ),
    Claim(
        id="code-random-start",
        title="The risk covers a random start",
        source="docs/planning.md",
        statement="A random start is a chance move before step 1.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.PROPERTY, _random_starts),),
        rests_on=("oce-planning",),
    ),
)
