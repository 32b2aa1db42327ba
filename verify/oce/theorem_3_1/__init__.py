"""Theorem 3.1 of the OCE paper and Lemmas B.1 to B.9: tabular models, dynamic objective."""
