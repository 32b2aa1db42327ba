"""The calculator: start-up against `import sympy`, and grids against numpy written by hand."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import OCERL, Row, process, seconds

from ocerl import bound

SIZES = {"S": 3, "A": 2, "c_star": 2, "delta": 0.05}
OPTIONS = ["-S", "3", "-A", "2", "--c-star", "2", "--delta", "0.05", "-d", "4", "--kappa", "0.1"]
COMMANDS = (
    ("oce-3.1", "cvar:0.1"),
    ("ent-5.3", "entropic:-1"),
    ("best --objective static", "mean-variance:0.5"),
)


def printed_3_1(*, alpha, H, S, A, K, c_star, delta):
    spans = H * (H - 1) / (2 * alpha)
    return 2 * np.sqrt(c_star * S / K) * (H + np.sqrt(2 * np.log(S * A * H / delta * K)) * spans)


def repaired_3_1(*, alpha, H, S, A, K, c_star, delta):
    h = np.arange(1, np.max(H) + 1)
    left, tail = np.asarray(H)[..., None] - h, np.asarray(alpha)[..., None]
    products = np.where(left >= 0, tail ** (1.0 - h), 0)
    roots, spans = np.sqrt(products).sum(-1), (np.sqrt(products) * left / tail).sum(-1)
    uncovered = 8 * np.log(2 * S * H / delta) * ((left + 1) * products).sum(-1)
    widened = (S * np.log(2) + np.log(2 * S * A * H / delta)) / 2
    radius = np.sqrt(np.maximum(2 * np.log(S * A * H / delta * K), widened))
    z = c_star * S / K
    return np.sqrt(8 * z) * (roots + radius * spans) + z * uncovered


def entropic_5_1(*, beta, H, K, d, kappa, delta):
    zeta = np.log(6 * d * H / delta * K) + abs(beta)
    scale = 4 * 33.0774111 * d * H * np.expm1(abs(beta) * H) / abs(beta)
    return scale * np.sqrt(zeta / (K * kappa))


def _commands() -> Iterator[Row]:
    for name, last in (("bound", ["-K", "1e9"]), ("episodes", ["--target", "1"])):
        for claim, risk in COMMANDS:
            for horizon in (10, 10_000):
                arguments = [name, *claim.split(), "--risk", risk, "-H", str(horizon)]
                ours, base = seconds(
                    process(OCERL, *arguments, *OPTIONS, *last),
                    process(sys.executable, "-c", "import sympy"),
                    repeats=3,
                )
                work = f"ocerl {name} {claim}, {risk}, H = {horizon:,}"
                yield Row(work, ours, "import sympy", base)


def _grids() -> Iterator[Row]:
    random = np.random.default_rng(0)
    million, thousand = np.geomspace(1e3, 1e12, 10**6), np.geomspace(1e3, 1e12, 1000)
    scattered = {
        "K": million,
        "S": random.integers(2, 99, 10**6),
        "H": random.integers(2, 50, 10**6),
    }
    tabular = {
        "K": {"K": million},
        "K × C*": {"K": thousand, "c_star": np.linspace(1, 50, 1000)[:, None]},
        "K × H": {"K": million[::100], "H": np.arange(1, 101)[:, None]},
        "K × α": {"K": thousand, "alpha": np.linspace(0.01, 1, 1000)[:, None]},
    }
    base = {**SIZES, "alpha": 0.5, "H": 10}
    linear = {"H": 10, "d": 4, "kappa": 0.1, "delta": 0.05, "K": thousand}
    cases = [
        *(("oce-3.1", "cvar", printed_3_1, name, base | x) for name, x in tabular.items()),
        ("oce-3.1", "cvar", printed_3_1, "scattered K, S and H", base | scattered),
        *(("oce-3.1-repaired", "cvar", repaired_3_1, n, base | x) for n, x in tabular.items()),
        ("ent-5.1", "entropic", entropic_5_1, "K × β", linear | {"beta": -1 / thousand[:, None]}),
    ]
    for claim, risk, by_hand, name, given in cases:
        ours, theirs = partial(_printed, claim, risk, given), partial(by_hand, **given)
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-8)
        ours_time, their_time = seconds(ours, theirs, repeats=9)
        work = f"{claim} on 10⁶ points, {name}"
        yield Row(work, ours_time, "numpy by hand", their_time)


def _printed(claim, risk, given):
    return bound(claim, risk, **given).printed


def run() -> Iterator[Row]:
    yield from _commands()
    yield from _grids()
