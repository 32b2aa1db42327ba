"""What is not about risk: errors, arrays, labels, limits and threads."""
