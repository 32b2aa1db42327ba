"""Every short cut of a backup, against the risk of each row taken alone."""

import subprocess
import sys

import numpy as np
import pytest

import ocerl

RISKS = ["mean", "entropic:-1", "entropic:1e-12", "entropic:-900", "mean-variance:3"]
RISKS += ["cvar:1e-9", "cvar:0.1", "cvar:0.8", "cvar:1", "utility:min(2*t, t/2, 0.1)"]


def outcomes(S, A, width, rewards, rng):
    """Columns [S·A, width]. Some outcomes end the episode, repeat, or have no chance."""
    dense = width == S
    after = np.tile(np.arange(S), (S * A, 1)) if dense else rng.integers(-1, S, (S * A, width))
    p = rng.random(after.shape) * (rng.random(after.shape) < 0.9) + (np.arange(width) == 0) / 9
    paid = {
        "by pair": rng.random((S * A, 1)) + 0 * p,
        "real": rng.random(p.shape),
        "few": rng.integers(4, size=p.shape) / 2,
    }[rewards]
    return after, p / p.sum(axis=1, keepdims=True), paid


@pytest.mark.parametrize("rewards", ["by pair", "real", "few"])
@pytest.mark.parametrize(("S", "A", "width"), [(6, 2, 6), (130, 4, 130), (2000, 2, 6)])
def test_backups_agree_with_each_row_alone(S, A, width, rewards):
    rng = np.random.default_rng(0)
    after, p, paid = outcomes(S, A, width, rewards, rng)
    s, a = np.divmod(np.arange(S * A).repeat(width), A)
    labels = {"states": range(S), "actions": range(A)}
    mdp = ocerl.MDP.from_outcomes(
        s, a, after.ravel(), p.ravel(), paid.ravel(), horizon=1, start=0, **labels
    )
    rows, first = rng.integers(S * A, size=12), rng.normal(size=S)
    for risk in map(ocerl.parse_risk, RISKS):
        # What a backup remembers of the last values must not change its answer.
        answers = []
        for V in (first, first + rng.normal(size=S) / 50, (2 * first).round(), first):
            answers.append(mdp.step(1).backup(risk, V))
            x = paid + np.append(V, 0)[after]
            alone = [
                ocerl.oce(risk, x[i], p[i]) for i in rows[: 2 if "utility" in str(risk) else 12]
            ]
            assert answers[-1].ravel()[rows[: len(alone)]] == pytest.approx(alone, abs=1e-11, rel=0)
        assert np.array_equal(answers[0], answers[-1])


def test_a_small_model_is_planned_without_numba(tmp_path):

    script = (
        "import ocerl, sys; mdp = ocerl.instances.random_mdp(S=100, A=5, horizon=20); "
        "ocerl.plan(mdp, 'cvar:0.1', objective='dynamic'); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
