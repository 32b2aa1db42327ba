"""The guarantees of the default learner, and the steps of their proofs."""
