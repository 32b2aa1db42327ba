"""Section 5 of the OCE paper: linear models."""
