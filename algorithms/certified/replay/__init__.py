"""The replay certificate: held-out rows make episodes of the new policy (docs/proofs/replay.md)."""
