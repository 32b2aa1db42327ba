"""Where the calculator offers a lower bound."""

import pytest

from ocerl.bounds.calculator.bound import bound


@pytest.mark.parametrize("claim", ["oce-4.1", "oce-4.1-rate", "oce-iterated-cvar-lower"])
def test_two_steps_have_no_valid_lower_bound(claim):
    """One that grew as √S would contradict oce-two-step-upper."""
    sizes = {"S": 10**7, "A": 2, "K": 10**14, "c_star": 2}
    assert bound(claim, "cvar:1", H=2, **sizes).valid is None
    assert bound(claim, "cvar:1", H=3, **sizes).valid > 0


def test_the_repair_needs_a_deciding_step_after_the_start():
    sizes = {"H": 10, "S": 3, "A": 2, "K": 100, "c_star": 2}
    assert bound("oce-4.1-repaired", "mean", rho=0.9, **sizes).valid is None
    assert bound("oce-4.1-repaired", "mean", rho=0.89, **sizes).valid > 0
