"""A module for each theorem. Its tuple `STATEMENTS` holds the theorem and its repairs."""
