"""Theorem 4.1 of the OCE paper and its Appendix C: the lower bound."""
