"""The figures by name."""

from ocerl.base.arrays import whole
from ocerl.base.errors import InputError
from ocerl.base.limits import require_room
from ocerl.base.progress import working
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
    """Run the experiment behind one of the figures, and judge the trends that it should show.

    Args:
        figure: `"appendix-f"`, `"modelwin"` or `"bounds"`.
        trials: The number of logs to sample at each point, from 2 to 1,000.
        seed: The seed of those logs.

    Returns:
        The numbers, the settings and the `trends`. Its `draw()` gives a matplotlib figure.

    Raises:
        InputError: If there is no such figure, or `trials` or `seed` is not a suitable count.
        LimitError: If there are more than 1,000 trials.

    Examples:
        >>> import ocerl
        >>> ocerl.reproduce("bounds", trials=2).trends[2].outcome
        'holds'
    """
    run = FIGURES[figure_name(figure)]
    trials, seed = whole(trials, "trials", least=2), whole(seed, "the seed", least=0)
    require_room(trials, "the number of trials", "run fewer, or use a sweep", limit=MAX_TRIALS)
    with working(f"Sampling {figure}"):
        return run(trials=trials, seed=seed)
