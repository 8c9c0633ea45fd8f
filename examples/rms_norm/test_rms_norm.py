from functools import partial

import pytest
from norms import FAULTS, reference, rms_norm

from pytest_tensorspec import Tensor

FAILS = pytest.mark.xfail(raises=AssertionError, strict=True)


@pytest.mark.parametrize("fault", [None, *(pytest.param(each, marks=FAILS) for each in FAULTS)])
def test_rms_norm(tensor_comparator, fault):
    x, weight = Tensor.bfloat16((4, 120)), Tensor.bfloat16((120,))
    tensor_comparator.check(partial(rms_norm, fault=fault), reference, x, weight, repeat=True, explore=20)
