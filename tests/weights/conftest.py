import numpy as np
import pytest

import ocerl


def _trial(n=10_000, *, seed=0, effect=0.15, treated=0.5):
    """Treatment helps from the age of 50, and harms below. `treated` may be a function of age."""
    rng = np.random.default_rng(seed)
    table = {f"x{i}": rng.normal(size=n) for i in range(7)}
    age = table["age"] = rng.uniform(20, 80, n).round(1)
    table["sex"], table["site"] = rng.choice(["f", "m"], n), rng.choice(list("ABCDEF"), n)
    chance = treated(age) if callable(treated) else np.full(n, treated)
    given = rng.random(n) < chance
    wins = 0.5 + 0.1 * np.tanh(table["x0"]) + effect * given * np.where(age >= 50, 1, -1)
    table["action"] = np.where(given, "treat", "wait")
    table["reward"] = 1.0 * (rng.random(n) < wins)
    return table | {"propensity": np.where(given, chance, 1 - chance)}


def _read(table, **options):
    state = [name for name in table if name not in ("action", "reward", "propensity", "week")]
    columns = {"state": state, **options.pop("columns", {})}
    return ocerl.read_log(table, horizon=1, columns=columns, **options)


@pytest.fixture
def trial():
    return _trial


@pytest.fixture
def read():
    return _read
