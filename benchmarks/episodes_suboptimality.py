"""The true value of the certified learner's policy, and its certificate, beside the baselines'.

    python benchmarks/episodes_suboptimality.py replay [FOLDER] > policies-replay.csv
    python benchmarks/episodes_suboptimality.py sets [FOLDER] > policies-sets.csv

Both tables are in docs/sample-efficiency/, and the first takes the confidence sets' figures from
the second. ICU-Sepsis is included if `icu-sepsis` is installed. The folder holds model files and a
domains_info.csv that names their starts.
"""

import csv
import importlib.util
import sys
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from episodes_baselines import importance_sampling, plain_planning, spibb

import ocerl
from ocerl.mdp.instances import appendix_f, model_win, random_mdp

SETS = Path(__file__).parents[1] / "docs/sample-efficiency/policies-sets.csv"
RISKS = (("mean", "dynamic"), ("cvar:0.5", "dynamic"), ("cvar:0.5", "static"))


@dataclass(frozen=True)
class Case:
    name: str
    mdp: ocerl.MDP
    episodes: tuple[int, ...]
    logger: ocerl.MarkovPolicy | None = None
    stationary: bool = False
    risks: tuple[tuple[str, str], ...] = RISKS
    seeds: int = 20


def uniform_logs():
    yield Case("Appendix F", appendix_f(horizon=10), (100, 1000))
    yield Case("ModelWin", model_win(horizon=10), (100, 1000))
    yield Case("random, S=20", random_mdp(S=20, A=3, horizon=10, seed=621), (1000, 10_000))
    sparse = random_mdp(S=20, A=3, horizon=10, seed=622, successors=4)
    yield Case("random, S=20, 4 successors", sparse, (1000, 10_000))


def skewed_logs():
    """Coin-flip rewards with a logger that gives 95% to one action; then sure rewards."""
    rng, (S, A) = np.random.default_rng(623), (10, 6)
    P = rng.dirichlet(np.full(S, 0.5), size=(S, A, 1))
    chance = rng.uniform(0.3, 0.7, size=(S, A))
    mass = P * np.stack([1 - chance, chance], axis=-1)[..., None]
    state, action, reward, after = np.indices(mass.shape).reshape(4, -1)
    labels = {"states": range(S), "actions": range(A)}
    mdp = ocerl.MDP.from_outcomes(
        state, action, after, mass.ravel(), reward, horizon=10, start=0, **labels
    )
    best = ocerl.plan(mdp, "mean", objective="dynamic").policy.table[0]
    for name, right in (("80%", 0.8), ("none", 0)):
        usual = np.where(np.arange(S) < right * S, best, (best + 1) % A)
        logger = ocerl.MarkovPolicy.from_probabilities(mdp, 0.95 * np.eye(A)[usual] + 0.05 / A)
        yield Case(f"coins, usual action best in {name}", mdp, (1000, 10_000), logger)

    sure = random_mdp(S=20, A=4, horizon=10, seed=624, successors=4)
    habits = ocerl.MarkovPolicy.from_probabilities(sure, rng.dirichlet(np.full(4, 0.3), size=20))
    yield Case("sure rewards, arbitrary habits", sure, (1000, 10_000), habits)


def rare_disasters():
    """Four shortcuts pay 0.6 for 0.5 but crash once in 25 uses."""
    P, R = np.zeros((2, 5, 2)), np.zeros((2, 5, 2))
    P[0], P[0, 0], P[1, :, 1] = (0.96, 0.04), (1, 0), 1
    R[0, :, 0], R[0, 0, 0], R[0, :, 1] = 0.6, 0.5, -5
    allowed = np.array([[True] * 5, [False] * 5])
    mdp = ocerl.MDP.from_arrays(P, R, horizon=10, start=0, allowed=allowed)
    logger = ocerl.MarkovPolicy.from_probabilities(mdp, [[0.96] + [0.01] * 4] * 2)
    yield Case("shortcuts, seldom logged", mdp, (1000, 10_000), logger)
    yield Case("shortcuts, evenly logged", mdp, (300, 1000))


def icu_sepsis():
    """Read the data directly: importing the package loads the legacy gym."""
    if package := importlib.util.find_spec("icu_sepsis"):
        data = np.load(Path(package.origin).parent / "envs/assets/dynamics.npz")
        clinicians, P = data["expert_policy"], data["tx_mat"]
        allowed = np.broadcast_to(clinicians.any(axis=1, keepdims=True), P.shape[:2])
        mdp = ocerl.MDP.from_arrays(
            P, data["r_mat"], horizon=20, start=data["d_0"], allowed=allowed
        )
        logger = ocerl.MarkovPolicy.from_probabilities(mdp, clinicians)
        sizes = (10_000, 20_000, 40_000, 100_000, 10_000_000)
        yield Case("ICU-Sepsis", mdp, sizes, logger, True, (RISKS[0], RISKS[2]), seeds=3)


def domains(folder):
    with (folder / "domains_info.csv").open() as info:
        for row in csv.DictReader(info):
            mdp = ocerl.read_model(folder / row["domain"], horizon=20, start=row["initstate"])
            name = Path(row["domain"]).stem
            yield Case(name, mdp, (1000, 100_000), stationary=True, risks=RISKS[:2], seeds=5)


def cases(folder=None):
    """Each case at each risk and size, with its name for the risk and its optimal value."""
    groups = [skewed_logs(), rare_disasters(), uniform_logs(), icu_sepsis()]
    for case in chain(*groups, domains(Path(folder)) if folder else ()):
        for risk, objective in case.risks:
            best = ocerl.plan(case.mdp, risk, objective=objective).value
            name = risk if risk == "mean" else f"{objective} {risk}"
            for episodes in case.episodes:
                yield case, risk, objective, name, episodes, best


def sets_rows(folder=None):
    """Means over the seeds of the certificate, and of what its policy and plain planning lose."""
    yield "model", "risk", "episodes", "best", "certified", "suboptimality", "plain_suboptimality"
    for case, risk, objective, name, episodes, best in cases(folder):
        mdp, found = case.mdp, []
        for seed in range(case.seeds):
            counts = ocerl.Counts.sample(mdp, episodes=episodes, policy=case.logger, seed=seed)
            fit = learn(case, counts, risk, objective=objective, seed=seed, method="sets")
            plain = plain_planning(mdp, counts, risk, objective, stationary=case.stationary)
            values = (
                ocerl.evaluate(mdp, p, risk, objective=objective) for p in (fit.policy, plain)
            )
            found.append([fit.certified_value, *(max(best - value, 0) for value in values)])
        yield case.name, name, episodes, *figures(best, *np.mean(found, axis=0))


def replay_rows(folder=None):
    """Means over the seeds for the default learner, where it replays, and for three baselines."""
    yield (
        *("model", "risk", "episodes", "best", "certified", "value", "gain_shown"),
        *("sets_certified", "sets_value", "logger_certified", "logger_value"),
        *("importance_certified", "spibb_value"),
    )
    table = csv.DictReader(SETS.read_text().splitlines())
    sets = {(row["model"], row["risk"], int(row["episodes"])): row for row in table}
    for case, risk, _, name, episodes, best in cases(folder):
        if name.startswith("dynamic") or episodes > 10**6:
            continue
        logger = case.logger or ocerl.MarkovPolicy.uniform(case.mdp)
        worth = partial(ocerl.evaluate, case.mdp, risk=risk, objective="static")
        ours, kept, others = [], [], []
        for seed in range(9 if episodes <= 40_000 else 3):
            log = ocerl.Log.sample(case.mdp, episodes=episodes, policy=logger, seed=seed)
            fit = learn(case, log, risk, objective="static", seed=seed)
            ours.append([fit.certified_value, worth(fit.policy), fit.certified_gain is not None])
            kept.append(fit.logged_interval[0])
            if risk == "mean":
                safe = spibb(case.mdp, log, logger, stationary=case.stationary)
                others.append([importance_sampling(case.mdp, log, logger, fit, seed), worth(safe)])
        old = sets[case.name, name, episodes]
        yield (
            *(case.name, name, episodes, *figures(best, *np.mean(ours, axis=0))),
            *figures(float(old["certified"]), best - float(old["suboptimality"])),
            *figures(np.mean(kept), worth(logger)),
            *(figures(*np.mean(others, axis=0)) if others else ("", "")),
        )


def learn(case, data, risk, **options):
    stated = {"reward_range": case.mdp.rewards[[0, -1]].tolist(), "stationary": case.stationary}
    return ocerl.learn(data, risk, **stated, **options)


def figures(*numbers):
    return [f"{round(float(x), 6):.4g}" for x in numbers]


if __name__ == "__main__":
    for line in {"replay": replay_rows, "sets": sets_rows}[sys.argv[1]](*sys.argv[2:]):
        csv.writer(sys.stdout, lineterminator="\n").writerow(line)
        sys.stdout.flush()
