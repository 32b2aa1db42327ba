"""The claims of the entropic paper, by its own sections, each repair beside its claim."""
