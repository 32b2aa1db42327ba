"""Theorem 3.2 of the OCE paper and Lemmas B.10 to B.14: tabular models, static objective."""
