"""From a log to a risk-averse policy with a certificate.

    python examples/certified.py [PICTURE]

A press runs for ten shifts. Running it hard earns more and wears it, a worn press may break, and a
service costs a shift. The model only generates the log and scores the policies.
"""

import sys
import tempfile
from pathlib import Path

import ocerl

STATES, ACTIONS = ["sound", "worn"], ["gentle", "hard", "service"]
BREAKS = -1
# (state, action): (probability, next state, profit), before an even draw of −10, 0 or +10.
OUTCOMES = {
    (0, 0): [(0.95, 0, 70), (0.05, 1, 70)],
    (0, 1): [(0.7, 0, 100), (0.3, 1, 100)],
    (1, 0): [(0.995, 1, 50), (0.005, BREAKS, -150)],
    (1, 1): [(0.955, 1, 100), (0.045, BREAKS, -150)],
    (1, 2): [(1.0, 0, -40)],
}
RISK = ocerl.CVaR(0.1)


def press():
    rows = [
        (state, action, after, p / 3, profit + noise)
        for (state, action), outcomes in OUTCOMES.items()
        for p, after, profit in outcomes
        for noise in (-10, 0, 10)
    ]
    labels = {"states": STATES, "actions": ACTIONS}
    return ocerl.MDP.from_outcomes(*zip(*rows, strict=True), horizon=10, start="sound", **labels)


def main(picture="certified.png"):
    mdp = press()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "press.csv")
        ocerl.write_log(ocerl.Log.sample(mdp, episodes=20_000, seed=0), path)
        log = ocerl.read_log(path, horizon=10)
    options = {"objective": "static", "reward_range": (-160, 110), "stationary": True}
    fits = {
        "Learned for the mean": ocerl.learn(log, "mean", **options),
        "Learned for the worst 10%": ocerl.learn(log, RISK, **options),
    }
    print(fits["Learned for the worst 10%"], end="\n\n")
    for name, fit in fits.items():
        mean, tail = (
            ocerl.evaluate(mdp, fit.policy, r, objective="static") for r in ("mean", RISK)
        )
        print(f"{name}: true mean {mean:.0f}, true mean of the worst 10% {tail:.0f}")
    fits["Learned for the worst 10%"].plot(picture)
    return fits


if __name__ == "__main__":
    main(*sys.argv[1:])
