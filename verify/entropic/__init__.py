"""The claims of "Pessimism Meets Risk", by the paper's sections, each repair beside its claim."""
