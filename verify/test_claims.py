"""One case for each claim. It passes when the evidence reproduces the recorded verdict."""

import pytest

from ocerl.verify.claim import THOROUGH, USUAL
from ocerl.verify.ledger import ledger
from ocerl.verify.result import run


@pytest.mark.parametrize("claim", ledger().values(), ids=ledger().keys())
def test_claim(claim, results, pytestconfig):
    result = run(claim, THOROUGH if pytestconfig.getoption("--thorough", default=False) else USUAL)
    results.append(result)
    if not result.ok:
        pytest.fail(str(result), pytrace=False)
