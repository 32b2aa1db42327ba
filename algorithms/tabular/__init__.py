"""The learners for finitely many states, each with its repair."""
