"""Putting a log's rows in order, and telling where each one led."""

import numpy as np

from ocerl.base.arrays import Bools, Ints
from ocerl.files.table import BLANK, Table
from ocerl.mdp.step import ENDED, UNKNOWN


class OrderedRows:
    """Sorts a table's rows into episodes, each of which must have every step once."""

    def __init__(self, table: Table) -> None:
        episode, step = table.sort_by_episode()
        self.table, first_step = table, step.min()
        self.last: Bools = np.append(episode[1:] != episode[:-1], True)
        self.h: Ints = step - first_step + 1
        expected = np.roll(step, 1) + 1
        expected[np.roll(self.last, 1)] = first_step

        def problem(row: int) -> str:
            found = f"episode {table.quote(row, 'episode')} has step {step[row]}"
            if expected[row] == first_step:
                other = table.quote(int(step.argmin()), "episode")
                return (
                    f"{found} but no step {first_step}, at which episode {other} begins; add the "
                    "missing row, or number all episodes alike"
                )
            if step[row] > expected[row]:
                return f"{found} but no step {expected[row]}; add the missing row"
            return (
                f"{found} twice, also in {table.row_name(row - 1)}; remove one, or give each "
                "episode its own name"
            )

        table.refuse(step != expected, problem)

    def next_states(
        self, state: Ints, stated: Ints | None, *, horizon: int, short_episodes: str | None
    ) -> Ints:
        """For each row a state, ENDED or UNKNOWN. `stated` is the next_state column, if any."""
        table, last = self.table, self.last
        next_state = np.roll(state, -1)
        next_state[last] = UNKNOWN
        if stated is not None:
            given = stated != BLANK
            table.refuse(
                given & ~last & (stated != next_state),
                lambda row: (
                    f"next_state is {table.quote(row, 'next_state')}, but the episode's next "
                    f"step, {table.row_name(row + 1)}, has state "
                    f"{table.quote(row + 1, 'state')}; make them agree"
                ),
            )
            np.copyto(next_state, stated, where=given & last)
        next_state[self._terminated(horizon, short_episodes)] = ENDED
        return next_state

    def _terminated(self, horizon: int, short_episodes: str | None) -> Bools:
        """Which rows end their episode for good. Taking a cut-off for one would bias the risk."""
        table = self.table
        terminated, truncated = table.flags("terminated"), table.flags("truncated")
        table.refuse(
            (terminated | truncated) & ~self.last,
            lambda row: (
                f"the episode is marked {'terminated' if terminated[row] else 'truncated'}, yet "
                f"goes on in {table.row_name(row + 1)}; mark only its last step, or "
                "remove the later ones"
            ),
        )
        unsaid = self.last & (self.h < horizon) & ~terminated & ~truncated
        # Alone, a terminated column says which: an episode that stops without it was cut off.
        if short_episodes is None and ("truncated" in table or "terminated" not in table):
            table.refuse(
                unsaid,
                lambda row: (
                    f"episode {table.quote(row, 'episode')} stops after {self.h[row]} of "
                    f"{horizon} steps. Did it terminate, and earn nothing more, or was it cut "
                    "off? Say so in a terminated or truncated column, or pass --short-episodes "
                    "terminated or truncated (in Python, short_episodes=)"
                ),
            )
        return terminated | (unsaid & (short_episodes == "terminated"))
