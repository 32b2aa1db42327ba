"""Appendix A of the OCE paper: the measure and the two objectives."""
