"""The claims of the OCE paper, by its own sections, each repair beside its claim."""
