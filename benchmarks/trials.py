"""Sample, learn and evaluate on the Appendix F model: a batch of trials beside one at a time."""

from collections.abc import Iterator
from functools import partial

from harness import Row, seconds

import ocerl

MODEL = ocerl.instances.appendix_f(horizon=10)


def experiment(algorithm, objective, *, trials=None, seed=0):
    counts = ocerl.Counts.sample(MODEL, episodes=10_000, trials=trials, seed=seed)
    options = {"algorithm": algorithm, "objective": objective, "reward_range": (0, 1)}
    fit = ocerl.learn(counts, "cvar:0.5", **options)
    return ocerl.evaluate(MODEL, fit.policy, "cvar:0.5", objective=objective)


def one_at_a_time(algorithm, objective):
    return [experiment(algorithm, objective, seed=seed) for seed in range(1000)]


def run() -> Iterator[Row]:
    for learner in (("doce-pvi", "dynamic"), ("soce-pvi", "static"), ("certified", "dynamic")):
        jobs = partial(experiment, *learner, trials=1000), partial(one_at_a_time, *learner)
        batch, loop = seconds(*jobs, repeats=1)
        yield Row(f"1,000 trials of {learner[0]}", batch, "one at a time", loop)
    jobs = (partial(ocerl.Counts.sample, MODEL, episodes=K, trials=1000) for K in (1e15, 1e3))
    large, small = seconds(*jobs)
    yield Row("1,000 count tables at K = 10¹⁵", large, "at K = 1,000", small)
