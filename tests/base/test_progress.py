import io
import time

import pytest

from ocerl.base import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def run(monkeypatch, stream, *, delay):
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "DELAY", delay)
    seen = []
    for i in progress.progress(range(3), "[b]outer"):
        seen += progress.progress([i], "inner")
        for _ in range(1000 if stream.isatty() and not delay else 1):
            time.sleep(0.01)
            if "outer" in stream.getvalue():
                break
    assert seen == [0, 1, 2]
    return stream.getvalue()


def test_a_slow_job_shows_its_outermost_loop(monkeypatch):
    shown = run(monkeypatch, Terminal(), delay=0)
    assert "[b]outer" in shown and "inner" not in shown


@pytest.mark.parametrize(("stream", "delay"), [(Terminal, 60), (io.StringIO, 0)])
def test_a_quick_job_or_a_pipe_shows_nothing(monkeypatch, stream, delay):
    assert run(monkeypatch, stream(), delay=delay) == ""


def test_an_error_frees_the_display(monkeypatch):
    monkeypatch.setattr("sys.stderr", Terminal())
    with pytest.raises(KeyError), progress.working("failing"):
        raise KeyError
    assert "outer" in run(monkeypatch, Terminal(), delay=0)
