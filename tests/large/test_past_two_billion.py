"""The real size. These need 10 GB."""

import pytest

pytestmark = pytest.mark.slow
SIZE = 2_281_701_379


def test_a_wrap_at_two_to_the_31_is_caught_within_12_gb(repo):
    verdict = repo.judge(f"negate(Tensor.int8(({SIZE},)), 'wraps', {2**31})", "mine", memory_budget=12 << 30)
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")
    assert verdict.reason.endswith("the errors begin at element 2^31")


def test_all_of_so_many_booleans(lab):
    verdict = lab.judge(f'paddle.all(Tensor([{SIZE}],"bool"), )', memory_budget=12 << 30)
    assert verdict.passed, verdict.reason
