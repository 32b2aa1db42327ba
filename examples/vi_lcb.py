"""A third paper's theorem, declared and tested through ocerl's public names alone.

The paper is Li, Shi, Chen, Chi and Wei's "Settling the Sample Complexity of Model-Based Offline
Reinforcement Learning". Its Theorem 3 is about Algorithm 3: value iteration with lower confidence
bounds (VI-LCB), on a subsample of the log in which the transitions are independent.

    python examples/vi_lcb.py
    ocerl verify vi-lcb vi-lcb-variance-only --theorems examples/vi_lcb.py
    ocerl bound vi-lcb --theorems examples/vi_lcb.py -H 10 -S 20 --c-clipped 2 -K 1e12 --delta 0.05

Where the constants come from:

- Theorem 3 asks only that c_b and c_k be large enough. Remark 4 gives c_b ≥ 16 and
  c_k = 12800·c_b as a conservative choice, and those are used here, with c_b = 16.
- The 10 in the subsampling is that of equation (56), and the penalty is equation (55).
- The theorem holds with probability 1 − 12δ. Here δ is the whole chance of failure, so the paper's
  δ is δ/12 throughout.
- The paper does not say how to round K/2 or the trimmed counts. The counts are rounded down.

The text was read in a copy of the paper that lacks its displayed formulas. Equations (55),
(56) and (59) were read in a third party's transcription of the paper, and not in the original.
"""

from functools import partial

import numpy as np
from sympy import log, sqrt

import ocerl

PAPER = ocerl.Paper(
    title="Settling the Sample Complexity of Model-Based Offline Reinforcement Learning",
    authors=("Gen Li", "Laixi Shi", "Yuxin Chen", "Yuejie Chi", "Yuting Wei"),
    venue="arXiv:2204.05275",
    year=2022,
    key="li2022settling",
)
C_B = 16
MEAN = ocerl.Mean()


def trimmed(counts, delta, seed):
    """Algorithm 3's subsample: one half of the episodes says how much to keep of the other."""
    main, auxiliary = counts.parts
    H, S = counts.horizon, len(counts.states)
    N = np.array([auxiliary.visits(h).sum(axis=1) for h in range(1, H + 1)])
    return main.subsample(np.maximum(N - 10 * np.sqrt(N * np.log(H * S / delta)), 0), seed=seed)


def vi_lcb(counts, risk, delta, seed, range_term=True):
    """Algorithms 2 and 3. Without `range_term`, the penalty lacks its part in 1/N."""
    delta, H = delta / 12, counts.horizon
    data = trimmed(counts, delta, seed)
    visits = [data.visits(h) for h in range(1, H + 1)]
    L = C_B * np.log(max(np.sum(visits), 1) * H / delta)
    V, actions = np.zeros(len(counts.states)), []
    for h in range(H, 0, -1):
        N, step = visits[h - 1], data.empirical(h)
        mean, square = step.backup(MEAN, np.array([V, V**2])) - step.mean_reward
        variance, n = np.maximum(square - mean**2, 0), np.maximum(N, 1)
        penalty = np.where(N > 0, np.sqrt(L * variance / n) + range_term * H * L / n, H)
        Q = np.maximum(step.mean_reward + mean - np.minimum(penalty, H), 0)
        V = Q.max(axis=1)
        actions.insert(0, Q.argmax(axis=1))
    return actions


def variance_only(counts, risk, delta, seed):
    """A classic slip, which the paper does not make: a Bernstein penalty without its 1/N term."""
    return vi_lcb(counts, risk, delta, seed, range_term=False)


def suboptimality(H, S, K, c_clipped, delta, c_k=12800 * C_B):
    """The least accuracy ε for which K episodes meet the theorem's condition (59)."""
    return sqrt(c_k * H**3 * S * c_clipped * log(12 * K * H / delta) / K)


theorem = partial(ocerl.Theorem, bound=suboptimality, risk="mean", parts=2, random_start=True)
VI_LCB = theorem("vi-lcb", learner=vi_lcb, name="Theorem 3", paper=PAPER)
VARIANCE_ONLY = theorem("vi-lcb-variance-only", learner=variance_only, name="VI-LCB with a slip")


def main():
    sizes = {"H": 10, "S": 20, "c_clipped": 2, "delta": 0.05}
    print(ocerl.bound(VI_LCB, K=1e12, **sizes), end="\n\n")
    needed = ocerl.episodes_needed(VI_LCB, target=0.5, **sizes)
    print(f"By the theorem, {needed.printed:.3g} episodes bring the suboptimality down to 0.5.")
    slack = ocerl.slack(VI_LCB, "mean", trials=5)
    print(f"On hard models its bound is {slack.ratios['loss']:,g} times the loss.", end="\n\n")
    print(VI_LCB, ocerl.falsify(VI_LCB, instances=100, max_horizon=2), sep="\n", end="\n\n")
    print(VARIANCE_ONLY, ocerl.falsify(VARIANCE_ONLY, max_horizon=2), sep="\n")


if __name__ == "__main__":
    main()
