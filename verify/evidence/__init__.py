"""The tools from which evidence for a claim is built."""
