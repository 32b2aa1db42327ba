"""The default learner: a policy, and a certificate of its value."""
