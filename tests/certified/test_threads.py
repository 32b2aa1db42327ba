"""Threads change no result."""

import ocerl


def test_a_threaded_fit_is_the_plain_one(monkeypatch):
    log = ocerl.Log.sample(ocerl.instances.appendix_f(horizon=6), episodes=2000)

    def summary():
        return ocerl.learn(log, "cvar:0.3", objective="static", reward_range=(0, 1)).summary()

    plain = summary()
    monkeypatch.setattr("ocerl.base.threads._WORTH_THREADS", 0)
    assert summary() == plain
