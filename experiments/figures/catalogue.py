"""The figures by name."""

from ocerl.base.arrays import whole
from ocerl.base.errors import InputError
from ocerl.base.limits import require_room
from ocerl.experiments.figures.bounds import bounds
from ocerl.experiments.figures.papers import appendix_f, model_win
from ocerl.experiments.figures.reproduction import Reproduction

FIGURES = {"appendix-f": appendix_f, "modelwin": model_win, "bounds": bounds}
MAX_TRIALS = 1000


def figure_name(typed: str) -> str:
    """The figure that a name means, whatever its case and punctuation."""
    for name in FIGURES:
        if name.replace("-", "") == "".join(filter(str.isalnum, typed.lower())):
            return name
    raise InputError(f"there is no figure {typed!r}; pass one of {', '.join(FIGURES)}")


def reproduce(figure: str, *, trials: int = 20, seed: int = 0) -> Reproduction:
    """Run a figure's experiment, with `trials` logs at each point."""
    run = FIGURES[figure_name(figure)]
    trials, seed = whole(trials, "trials", least=2), whole(seed, "the seed", least=0)
    require_room(trials, "the number of trials", "run fewer, or use a sweep", limit=MAX_TRIALS)
    return run(trials=trials, seed=seed)
