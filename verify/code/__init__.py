"""Checks of the implementation against independent routes."""
