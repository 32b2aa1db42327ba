"""The project's own theorems and certificates."""
