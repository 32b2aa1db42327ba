"""Certify by importance weights, from a log that records its propensities."""
