"""Checking another implementation of an algorithm against ours."""
