"""Appendix D of the OCE paper: the lemmas behind Theorems 5.1 and 5.2."""
