"""The Bernstein bounds and the lower bounds that match them (docs/proofs/minimax.md)."""

PAGE = "docs/proofs/minimax.md"
