"""The certificate by importance weights, proved in docs/proofs/weights.md."""
