"""`ocerl fit` on 10⁷ rows, beside a bare polars script that reads, sorts and counts them.

Also `learn` on a small log with a long horizon, where budgets cost the most.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import OCERL, Row, peak_megabytes, process, seconds

import ocerl

HORIZON = 20
BARE = """import sys, polars as pl
log = pl.read_csv(sys.argv[1]).sort("episode", "step")
print(log.group_by("step", "state", "action", "reward", "next_state").len().height)"""


def run() -> Iterator[Row]:
    yield from _small_and_long()
    yield from _large()


def _small_and_long() -> Iterator[Row]:
    """A log like Rust's bus records: 104 episodes of 116 steps, with rewards off any lattice."""
    state, keep = np.arange(90), np.zeros(90, dtype=int)
    columns = [(state, keep, np.minimum(state + wear, 89), -0.0026275 * state) for wear in (0, 1)]
    columns += [(state, keep + 1, keep, np.full(90, -9.7558))]
    state, action, after, reward = map(np.concatenate, zip(*columns, strict=True))
    labels = {"states": range(90), "actions": ["keep", "replace"], "horizon": 116, "start": 0}
    mdp = ocerl.MDP.from_outcomes(state, action, after, 0.5 + action / 2, reward, **labels)
    logger = ocerl.MarkovPolicy.from_probabilities(mdp, [[0.99, 0.01]] * 90)
    log = ocerl.Log.sample(mdp, episodes=104, policy=logger)
    options = {"reward_range": (-10, 0), "stationary": True}
    for objective in ("static", "dynamic"):
        for risk in ("mean", "cvar:0.1", "entropic:-0.1", "mean-variance:0.1"):
            fit = partial(ocerl.learn, log, risk, objective=objective, **options)
            (ours,) = seconds(lambda fit=fit: str(fit()), repeats=3)
            yield Row(f"learn and report, 12,064 rows, H = 116, {objective} {risk}", ours)


def _large() -> Iterator[Row]:
    mdp = ocerl.instances.random_mdp(S=100, A=4, horizon=HORIZON, seed=11)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        fit = [OCERL, "fit", str(path), "-H", str(HORIZON), "--reward-range", "0", "1"]
        fit += ["--risk", "cvar:0.1", "--objective"]
        bare = process(sys.executable, "-c", BARE, str(path))

        ocerl.write_log(ocerl.Log.sample(mdp, episodes=10**7 // HORIZON), path)
        jobs = process(*fit, "dynamic"), process(*fit, "static"), bare
        dynamic, static, theirs = seconds(*jobs, repeats=3)
        yield Row("ocerl fit, 10⁷ rows, dynamic", dynamic, "bare polars", theirs)
        yield Row("ocerl fit, 10⁷ rows, static", static, "bare polars", theirs)
        peak = peak_megabytes(*fit, "static")
        yield Row("ocerl fit, 10⁷ rows, peak memory", peak, unit="MB")

        rows = pl.read_csv(path)
        noise = np.random.default_rng(0).random(len(rows))
        for kind, other in {
            "in random order": rows.sample(fraction=1, shuffle=True, seed=0),
            "of real rewards": rows.with_columns(reward=((pl.col("reward") + noise) / 2).round(6)),
        }.items():
            other.write_csv(path)
            ours, theirs = seconds(process(*fit, "static"), bare, repeats=3)
            yield Row(f"ocerl fit, 10⁷ rows {kind}, static", ours, "bare polars", theirs)
