"""The value of a theorem's bound at given parameters, and the episodes that it needs."""
