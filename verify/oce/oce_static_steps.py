"""The steps toward the OCE paper's Theorem 3.2 that hold, and the repairs of those that do not."""

from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.returns import return_law
from ocerl.mdp.solve.planning import plan
from ocerl.verify.claim import Claim
from ocerl.verify.oce.bellman_errors import (
    ASSUMPTIONS,
    LEVELS,
    PROOFS,
    A,
    StaticRun,
    always,
    usually,
)

_FIRST_BUDGETS = StaticRun.budgets[StaticRun.budgets >= 0]


def _worst(run: StaticRun, excess: Floats) -> Floats:
    """The largest excess of each trial, over the budgets that each step can have."""
    return np.asarray(np.where(np.isnan(run.Q_hat), 0, excess).max(axis=(0, 2, 3, 4)))


def _limits(run: StaticRun) -> tuple[Floats, Floats]:
    return run.risk.u(-run.b), run.risk.u(run.left + 1 - run.b)


def _b10(run: StaticRun) -> Any:
    law = return_law(run.mdp, MarkovPolicy.uniform(run.mdp))
    true = run.risk.u(law.values - _FIRST_BUDGETS[:, None]) @ law.probabilities
    advantage = run.Q_hat - run.V_hat[:-1, ..., None]
    right = run.total(np.full_like(run.Q_hat, 1 / A), run.iota + advantage)
    return abs(true - run.at_start(run.V_hat[0]) - right)


def _b11(run: StaticRun) -> Any:
    return run.total(run.optimal) - run.at_start(run.V_hat[0]) - run.total(run.optimal, run.iota)


def _b12(run: StaticRun) -> Any:
    covered = abs(run.backed_up - run.estimate) <= run.bonus
    return np.maximum(-run.iota, run.iota - 2 * run.bonus)[covered & ~np.isnan(run.Q_hat)]


def _off_the_box(run: StaticRun) -> Any:
    floor, ceiling = _limits(run)
    box = np.clip(run.estimate - run.bonus, floor, ceiling)
    if run.repaired:
        box = np.where(run.visits[:, :, None] > 0, box, floor)
    objective = _FIRST_BUDGETS + run.at_start(box[0].max(axis=-1))
    deployed = objective[np.arange(len(objective)), run.fit.policy.initial]
    errors = (
        _worst(run, abs(run.Q_hat - box)),
        _worst(run, box - run.V_hat[:-1, ..., None]),
        abs(run.fit.value - objective.max(axis=-1)),
        abs(run.fit.value - deployed),
    )
    return np.max(errors, axis=0)


def _b13_repaired(run: StaticRun) -> Any:
    floor, ceiling = _limits(run)
    most = np.where(run.visits[:, :, None] > 0, 2 * run.bonus, ceiling - floor)
    loss = run.total(run.optimal) - run.total(run.pi_hat)
    above_sum = (loss - run.total(run.optimal, run.iota)).max(axis=-1)
    return np.maximum(_worst(run, np.maximum(-run.iota, run.iota - most)), above_sum)


def _b14_repaired(run: StaticRun) -> Any:
    error = abs(run.backed_up - run.estimate) * (run.visits[:, :, None] > 0)
    return _worst(run, error - run.bonus)


def _grid_error(run: StaticRun) -> Any:
    on_grid = (_FIRST_BUDGETS + run.total(run.optimal)[0]).max()
    lost = plan(run.mdp, run.risk, objective="static").value - on_grid
    return [-lost, lost - 1 / LEVELS]


_BOX = "Q̂, V̂ and b̂₁ were recomputed from the algorithm's box, bonus included."

CLAIMS = (
    Claim(
        id="oce-B.10",
        title="The value difference, with budgets",
        source="OCE Lemma B.10",
        statement="For any π, V^π₁ − V̂₁ = Σ_h E_π[ι_h + ⟨Q̂_h, π − π̂⟩], from any first budget.",
        verdict=Verdict.HOLDS,
        evidence=(
            always(StaticRun, _b10, summary="π was uniform, and V^π came from its law of returns."),
        ),
    ),
    Claim(
        id="oce-B.11",
        title="The gap is a sum of errors along π*",
        source="OCE Lemma B.11",
        statement="V*₁ − V̂₁ ≤ Σ_h E_π* ι_h, from any first budget.",
        verdict=Verdict.HOLDS,
        evidence=(always(StaticRun, _b11, summary="Every first budget was compared."),),
        rests_on=("oce-B.10",),
    ),
    Claim(
        id="oce-B.12",
        title="The error lies between 0 and twice the bonus",
        source="OCE Lemma B.12",
        statement="If |E V̂ − Ê V̂| ≤ Γ_h, then 0 ≤ ι_h ≤ 2Γ_h.",
        assumptions="The upper clip is u(H − h + 1 − b), as in Algorithm 2; the proof writes "
        "u(H − h − b).",
        verdict=Verdict.HOLDS,
        evidence=(
            always(StaticRun, _b12, summary="ι was computed wherever the condition held."),
            always(StaticRun, _off_the_box, summary=_BOX),
        ),
    ),
    Claim(
        id="oce-B.13-repaired",
        title="Static suboptimality is a sum of errors",
        source=PROOFS,
        statement="With probability 1 − δ/2, the repaired Algorithm 2 has 0 ≤ ι_h ≤ 2Γ_h at every "
        "visited pair and 0 ≤ ι_h ≤ u(H − h + 1 − b) − u(−b) at the others, and "
        "V*₁ − V^π̂₁ ≤ Σ_h E_π* ι_h from every first budget.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(
            usually(StaticRun, _b13_repaired, summary="A log fails if any part does."),
            always(StaticRun, _off_the_box, repaired=True, summary=_BOX),
        ),
        rests_on=("oce-B.11", "oce-B.12", "oce-B.14-repaired"),
    ),
    Claim(
        id="oce-B.14-repaired",
        title="Concentration for every budget at once",
        source=PROOFS,
        statement="With probability 1 − δ/2, for every visited pair and every b′ = b − r, "
        "|(P − P̂)V̂(·, b′)| ≤ [u(H − h − b′) − u(−b′)]·√(M/(2N)), where "
        "M = S log 2 + log(2SAH/δ).",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(usually(StaticRun, _b14_repaired, summary="A log fails if any budget does."),),
        rests_on=("oce-total-variation",),
    ),
    Claim(
        id="oce-budget-grid",
        title="The price of the budget grid",
        source=PROOFS,
        statement="The best first budget on a grid of step ε is worth at least V* − ε.",
        assumptions="Rewards are multiples of ε.",
        verdict=Verdict.HOLDS,
        evidence=(always(StaticRun, _grid_error, summary="V* came from `plan`."),),
        rests_on=("oce-A.1",),
    ),
)
