"""The two objectives of the OCE paper: Section 2, Appendices A.2 and A.3, and our planner."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np

from ocerl.bounds.verdict import Verdict
from ocerl.mdp.instances import history_example
from ocerl.mdp.policy import Policy
from ocerl.mdp.solve.coverage import concentrability
from ocerl.mdp.solve.evaluation import evaluate
from ocerl.mdp.solve.planning import plan
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE
from ocerl.verify.evidence.exact_model import (
    END,
    ExactModel,
    Move,
    Outcome,
    Rule,
    move,
    playing,
    show,
    to_float,
)

HISTORY = ExactModel(
    [
        {"s1": [move(0, {"s2": 0.5, "s3": 0.5})]},
        {"s2": [move(1, "s4")], "s3": [move(0, "s4")]},
        {"s4": [move(0, {"s5": 0.75, "s7": 0.25}), move(0, "s6")]},
        {"s5": [move(1.5)], "s6": [move(0.5)], "s7": [move(0)]},
    ],
    start="s1",
)
ABSORBING_COIN = ExactModel(
    [
        {"toss": [move(0, {"heads": 0.5, "tails": 0.5})]},
        {"heads": [move(1, "heads")], "tails": [move(0, "tails")]},
        {"heads": [move(1, "heads")], "tails": [move(0, "tails")]},
    ],
    start="toss",
)


def _history_helps(_: Effort) -> Finding:
    risk = CVaR(0.25)
    markov = [HISTORY.static_value(risk, playing(action)) for action in (0, 1)]
    remembering = HISTORY.static_value(risk, lambda h, state, earned: int(earned > 0))
    best = HISTORY.optimum(risk, objective="static")
    planned = plan(history_example(), risk, objective="static").value
    return Finding(
        markov == [Fraction(1, 2)] * 2
        and remembering == best == Fraction(3, 4)
        and abs(planned - best) < FLOAT_TOLERANCE,
        "At α = 1/4 the paper's policy is the best of all, and `plan` finds its value. The OCE is "
        "convex in the law, so no random Markov policy beats both deterministic ones.",
        {"a1 always": show(markov[0]), "a2 always": show(markov[1]), "by history": show(best)},
    )


def _outside_the_example(_: Effort) -> Finding:
    mixed = HISTORY.static_value(CVaR(0.25), HISTORY.uniform)
    markov = HISTORY.static_value(CVaR(1), playing(0))
    best = HISTORY.optimum(CVaR(1), objective="static")
    return Finding(
        mixed < Fraction(1, 2) and markov == best,
        "A random Markov policy falls below 1/2, and at α = 1 history does not help.",
        {
            "α = 1/4, a fair coin between the actions": show(mixed),
            "α = 1, a1 always": show(markov),
            "α = 1, the optimum": show(best),
        },
    )


def _variances_do_not_add(_: Effort) -> Finding:
    risk = MeanVariance(0.1)
    true = ABSORBING_COIN.dynamic_value(risk)
    planned = plan(ABSORBING_COIN.to_mdp(), risk, objective="dynamic").value
    means, variances = 2 * Fraction(1, 2), 2 * Fraction(1, 4)
    printed, with_c = means - variances, means - risk.c * variances
    return Finding(
        true not in (printed, with_c) and abs(planned - true) < FLOAT_TOLERANCE,
        "One fair coin decides whether steps 2 and 3 both pay 1; c = 1/10, so u is quadratic on "
        "all the values that occur.",
        {
            "the dynamic OCE": show(true),
            "Σ E r − Σ Var r": show(printed),
            "Σ E r − c·Σ Var r": show(with_c),
        },
    )


def _random_model(rng: np.random.Generator) -> ExactModel:
    """Three steps, two states and two actions; a second outcome may pay less or end it all."""

    def draw() -> Move:
        p = Fraction(int(rng.integers(1, 10)), 10)
        reward, other = (Fraction(int(n), 4) for n in rng.integers(-2, 5, size=2))
        first, second = str(rng.choice(["x", "y"])), str(rng.choice(["x", "y", END]))
        return [Outcome(p, first, reward), Outcome(1 - p, second, min(reward, other))]

    opening = {"x": [draw(), draw()]}
    return ExactModel([opening, *({s: [draw(), draw()] for s in "xy"} for _ in "23")], start="x")


def _as_rule(model: ExactModel, policy: Policy) -> Rule:
    """What a deterministic policy of `model.to_mdp()` does after earning some reward."""
    zero = np.zeros((), dtype=np.int64)

    def rule(h: int, state: str, earned: Fraction) -> int:
        j = policy.first_budget() - policy.spent(h, zero, zero, np.array(float(earned)))
        return int(policy.at(h, zero, j, np.array(model.states.index(state))))

    return rule


def _planner_errors(model: ExactModel) -> Iterator[float]:
    mdp = model.to_mdp()

    def lopsided(h: int, state: str, _: Fraction) -> tuple[float, float]:
        return (0.25, 0.75) if (h == 2) == (state == "x") else (0.9, 0.1)

    random = model.to_policy(lopsided)
    risks = (Mean(), CVaR(0.35), Entropic(-2), MeanVariance(0.8))
    for risk, objective in product(risks, ("dynamic", "static")):
        value = model.static_value if objective == "static" else model.dynamic_value
        best, found = model.optimum(risk, objective=objective), plan(mdp, risk, objective=objective)
        rule = _as_rule(model, found.policy)
        for exact, approximate in (
            (best, found.value),
            (best, evaluate(mdp, found.policy, risk, objective=objective)),
            (value(risk, rule), found.value),
            (value(risk, lopsided), evaluate(mdp, random, risk, objective=objective)),
            (model.concentrability(rule, lopsided), concentrability(mdp, found.policy, random)),
        ):
            yield abs(to_float(exact) - approximate)


def _planner_matches(effort: Effort) -> Finding:
    rng = effort.rng()
    models = [HISTORY, *(_random_model(rng) for _ in range(effort.trials(2)))]
    worst = float(np.max([list(_planner_errors(model)) for model in models]))
    return Finding(
        worst < FLOAT_TOLERANCE,
        "On the A.2 example and on random models with random and negative rewards and early "
        "termination, every deterministic history-dependent policy was valued in rational or "
        "interval arithmetic, for four utilities and both objectives.",
        {"models": str(len(models)), "largest difference": f"{worst:.1e}"},
    )


CLAIMS = (
    Claim(
        id="oce-planning",
        title="Backward induction finds the optimum",
        source="OCE Section 2",
        statement="A Markov policy is optimal for the dynamic objective, and a policy of state and "
        "budget for the static one. `plan` finds their values, `evaluate` gives any policy's, and "
        "`concentrability` gives C*.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.EXACT, _planner_matches),),
        rests_on=("oce-A.1", "oce-monotonicity", "oce-translation"),
    ),
    Claim(
        id="oce-history-dependence",
        title="The example in which history helps",
        source="OCE Appendix A.2",
        statement="In the seven-state example, every Markov policy has CVaR 0.5, and a "
        "history-dependent policy has 0.75.",
        verdict=Verdict.CONDITIONAL,
        evidence=(
            Evidence(Kind.EXACT, _history_helps),
            Evidence(Kind.WITNESS, _outside_the_example),
        ),
        cause="The level α is not stated, and random Markov policies can do worse than 0.5.",
        repair="Take α = 1/4 and write “at most 0.5”. The conclusion stands.",
    ),
    Claim(
        id="oce-dynamic-mean-variance",
        title="Dynamic mean-variance adds up the steps",
        source="OCE Appendix A.3",
        statement="Under the mean-variance utility, the dynamic objective is Σ E r_h − Σ Var r_h.",
        assumptions="The missing factor c is also tried.",
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _variances_do_not_add),),
        rests_on=("oce-table-1-mean-variance",),
        cause="Each step is charged for the variance of all the value to come, not of its reward.",
        repair="Where u is quadratic on the values, it is Σ E r_h − c·Σ E Var(V_{h+1} | s_h, a_h).",
    ),
)
