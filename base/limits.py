"""The sizes past which a job is refused before it starts."""

from ocerl.base.arrays import whole
from ocerl.base.errors import LimitError

MAX_HORIZON = 100_000
MAX_EPISODES = 10**18
MAX_PARTS = 100_000
MAX_OUTCOMES = 50_000_000
"""The entries of a list of outcomes, each of which takes 40 to 70 bytes while a model is built."""
MAX_CELLS = 200_000_000
"""The entries of any one table, such as steps × states or budgets × states × actions."""


def checked_horizon(horizon: object) -> int:
    """Return the horizon as an integer."""
    steps = whole(horizon, "the horizon")
    if steps > MAX_HORIZON:
        raise LimitError(f"the horizon {steps:,} is past the limit of {MAX_HORIZON:,}; shorten it")
    return steps


def require_room(cells: float, table: str, remedy: str, *, limit: int = MAX_CELLS) -> None:
    """Refuse a table with too many entries."""
    if cells > limit:
        raise LimitError(f"{table} is {cells:.3g}, past the limit of {limit:.3g}; {remedy}")
