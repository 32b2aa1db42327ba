"""Exact planning, evaluation and coverage on a known model."""
