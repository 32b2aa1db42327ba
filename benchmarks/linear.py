"""The papers' learners: against bare numpy, as K grows, and under each risk."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, seconds

import ocerl
from ocerl.instances import low_rank, random_mdp

A = 4
LEARNERS = {
    "doce-plsvi": ("cvar:0.1", "dynamic"),
    "soce-plsvi": ("cvar:0.1", "static"),
    "rspvi": ("entropic:-0.2", "dynamic"),
    "va-rspvi": ("entropic:-0.2", "dynamic"),
}


def continuous_log(K: int, H: int, d: int):
    """States are points of the simplex, and each action's features are a rotation of the state."""
    rng = np.random.default_rng(0)
    states = rng.dirichlet(np.ones(d), size=(K, H))
    actions, shifts = rng.integers(A, size=(K, H)), (np.arange(d) + np.arange(A)[:, None]) % d
    worth = rng.random(d)[shifts.argsort(axis=1)]
    rewards = np.take_along_axis(states @ worth.T, actions[..., None], axis=2)[..., 0]
    return states, actions, rewards, lambda s: s.take(shifts, axis=1)


def learner(name: str, log: ocerl.Log, features, **options):
    """A job, with a bonus so small that V̂ differs from state to state."""
    risk, objective = LEARNERS[name]
    return lambda: ocerl.learn(
        log, risk, objective=objective, algorithm=name, features=features, **options
    )


def against_numpy() -> Iterator[Row]:
    """The baseline is given one step's features ready made; ours must also build and check them."""
    K, H, d = 100_000, 20, 50
    states, actions, rewards, phi = continuous_log(K, H, d)
    features = phi(states[:, 0])
    logged, everywhere = features[np.arange(K), actions[:, 0]], features.reshape(-1, d)

    def bare():
        for h in range(H):
            gram = logged.T @ logged + np.eye(d)
            everywhere @ np.linalg.solve(gram, logged.T @ rewards[:, [h, h - 1]])
            np.sqrt(np.einsum("ij,ij->i", everywhere @ np.linalg.inv(gram), everywhere))

    log = ocerl.Log.from_arrays(states, actions, rewards)
    jobs = {
        "with a small bonus": learner("rspvi", log, phi, bonus_scale=1e-5),
        "testing its assumptions": learner("rspvi", log, phi),
    }
    *times, baseline = seconds(*jobs.values(), bare, repeats=3)
    for how, ours in zip(jobs, times, strict=True):
        work = f"RSPVI {how}, K = 10⁵, d = 50, A = 4, H = 20"
        yield Row(work, ours, "bare numpy Gram matrices, solves and norms", baseline)


def growth() -> Iterator[Row]:
    """Time and peak memory at K = 10⁵, beside ten times those at K = 10⁴."""
    logs = [continuous_log(K, 5, 20) for K in (100_000, 10_000)]
    for name in LEARNERS:
        jobs = [
            learner(name, ocerl.Log.from_arrays(*arrays), phi, bonus_scale=1e-5)
            for *arrays, phi in logs
        ]
        peaks = []
        for job, (states, *_) in zip(jobs, logs, strict=True):
            tracemalloc.start()
            policy = job().policy
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.stop()
            assert np.ptp(policy.q(2, states[:100, 1]).max(axis=-1), axis=-1).max() > 0.01
        large, small = seconds(*jobs, repeats=3)
        work, baseline = f"{name}, K = 10⁵, d = 20, H = 5", "10 × the same at K = 10⁴"
        yield Row(work, large, baseline, 10 * small)
        yield Row(f"{work}, memory", peaks[0], baseline, 10 * peaks[1], unit="MB")


def on_counts() -> Row:
    """A count table costs the same at any K."""
    model = low_rank(states=200, actions=A, dimension=20, horizon=20)
    tables = (ocerl.Counts.sample(model, episodes=K) for K in (1e12, 100))
    large, small = seconds(*(learner("rspvi", counts, model.features) for counts in tables))
    return Row("RSPVI on counts, K = 10¹², S = 200, d = 20", large, "the same at K = 100", small)


def by_risk() -> Iterator[Row]:
    """Each learner under its slowest risks, beside mean-variance on the same count table."""
    tabular = random_mdp(S=200, A=A, horizon=20)
    linear = low_rank(states=200, actions=A, dimension=8, horizon=20)
    risks = {"CVaR": "cvar:0.2", "a typed utility": "utility:min(2*t, t/2)"}
    for name, objective, model, options in (
        ("doce-pvi-repaired", "dynamic", tabular, {}),
        ("soce-pvi-repaired", "static", tabular, {}),
        ("doce-plsvi-repaired", "dynamic", linear, {"features": linear.features}),
        ("soce-plsvi-repaired", "static", linear, {"features": linear.features}),
    ):
        counts = ocerl.Counts.sample(model, episodes=1e12)
        learn = partial(ocerl.learn, counts, objective=objective, algorithm=name, **options)
        jobs = (partial(learn, risk) for risk in (*risks.values(), "mean-variance:0.1"))
        *times, baseline = seconds(*jobs, repeats=3)
        for risk, ours in zip(risks, times, strict=True):
            yield Row(f"{name} under {risk}, S = 200, H = 20", ours, "mean-variance", baseline)


def run() -> Iterator[Row]:
    yield from against_numpy()
    yield from growth()
    yield on_counts()
    yield from by_risk()
