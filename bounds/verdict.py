"""What the evidence says of a claim."""

from enum import StrEnum


class Verdict(StrEnum):
    """A model-labelled verdict; none is peer-reviewed."""

    HOLDS = "holds"
    """Evidence that could have failed did not. Tested is not proved."""
    CONDITIONAL = "conditional"
    """It holds inside a stated condition, and a witness breaks it outside."""
    REFUTED = "refuted"
    """A witness meets its assumptions and breaks it, in rational or interval arithmetic."""
    OPEN = "open"
    """A step of its proof is refuted, and no witness against the claim itself is known."""
    UNTESTED = "untested"
    """A user's own theorem, whose evidence has not been run."""
    NOT_REFUTED = "not refuted"
    """A user's own theorem, to which a search found no counterexample. Nobody read its proof."""
