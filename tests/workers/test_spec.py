import math

import numpy as np
import pytest

from framework_workers.spec import DTYPES
from pytest_tensorspec import Device, DeviceType, SpecError, Tensor


def test_specs_are_values():
    plain = Tensor.float32((2, 3))
    changed = plain.with_stats(min=0).with_state(need_grad=True)
    assert changed == Tensor.float32([2, 3]).stats(min=0.0).state(need_grad=True)
    assert plain == Tensor.float32((2, 3))
    assert len({plain, changed}) == 2
    with pytest.raises(AttributeError):
        plain.shape = (1,)


def test_devices_have_dlpack_numbers():
    assert (DeviceType.CPU, DeviceType.CUDA) == (1, 2)
    assert Device.cuda(3).__dlpack_device__() == tuple(Device.cuda(3)) == (2, 3)
    assert Device.cpu().__dlpack_device__() == np.zeros(1).__dlpack_device__()


@pytest.mark.parametrize(
    ("spec", "stats", "message"),
    [
        (Tensor.float32((3,)), {"min": 2, "max": 1}, "min=2.0 is above max=1.0"),
        (Tensor.float32((3,)), {"positive": True, "max": 0}, "positive with max"),
        (Tensor.float32((3,)), {"nonzero": True, "min": 0, "max": 0}, "nonzero"),
        (Tensor.float32((3,)), {"mean": 5, "max": 1}, "mean=5.0 is outside"),
        (Tensor.float32((3,)), {"std": -1}, "negative"),
        (Tensor.float32((3,)), {"std": 3, "min": 0, "max": 1}, "cannot fit"),
        (Tensor.float32((3,)), {"has_inf": True, "min": 0, "max": 1}, "has_inf"),
        (Tensor.float32((0,)), {"has_nan": True}, "need an element"),
        (Tensor.float32((2, 3)), {"symmetric": True}, "square"),
        (Tensor.float32((3,)), {"positive_definite": True}, "needs matrices"),
        (Tensor.float32((3, 3)), {"symmetric": True, "unique": True}, "cannot be combined"),
        (Tensor.float32((4,)), {"normalized": True, "min": 0.5}, "cannot sum to 1"),
        (Tensor.float32((3,)), {"min": math.nan}, "finite number"),
        (Tensor.float32((3,)), {"low": 0}, "low is a stat of int tensors"),
        (Tensor.float32((3,)), {"postive": True}, "did you mean 'positive'"),
        (Tensor.float16((3,)), {"max": 1e6}, "beyond float16"),
        (Tensor.float16((70000,)), {"unique": True}, "unique needs 70000"),
        (Tensor.bfloat16((3,)), {"min": 1.001, "max": 1.002}, "no value between"),
        (Tensor.int32((3,)), {"low": 3, "high": 3}, "must be below"),
        (Tensor.int32((3,)), {"low": 0, "high": 3, "unique": True, "nonzero": True}, "unique needs 3"),
        (Tensor.int32((3,)), {"low": 0.5}, "whole number"),
        (Tensor.uint8((3,)), {"low": -1}, "beyond uint8"),
        (Tensor.bool((3,)), {"all_true": True, "all_false": True}, "contradict"),
        (Tensor.bool((3,)), {"all_true": True, "true_ratio": 0.5}, "contradict"),
        (Tensor.bool((3,)), {"true_ratio": 2}, "between 0 and 1"),
        (Tensor.complex64((2, 2)), {"hermitian": True, "imag_min": 1}, "hermitian"),
        (Tensor.complex64((2,)), {"real_min": 1, "real_max": 0}, "real_min=1.0 is above"),
    ],
)
def test_stats_that_cannot_hold_are_refused(spec, stats, message):
    with pytest.raises(SpecError, match=message):
        spec.with_stats(**stats)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tensor.int8((1,)).values([128]), "cannot hold"),
        (lambda: Tensor.int8((1,)).values([1.5]), "cannot hold"),
        (lambda: Tensor.float32((1,)).values(1e40), "cannot hold"),
        (lambda: Tensor.float32((3,)).values([1, 2]), "needs 3 values"),
        (lambda: Tensor.float32((2, 2)).values([[1, 2, 3], [4]]), "nested values"),
        (lambda: Tensor.float32((1,)).values(1).stats(min=0), "not both"),
        (lambda: Tensor.int32((1,)).state(need_grad=True), "float or complex"),
        (lambda: Tensor.float32((-1,)), "whole number from 0"),
        (lambda: Tensor.float32((1,) * 33), "at most 32"),
    ],
)
def test_bad_values_state_and_shapes_are_refused(make, message):
    with pytest.raises(SpecError, match=message):
        make()


def test_ordinals_count_every_float16():
    finite = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(float).tolist()
    dtype = DTYPES["float16"]
    assert [dtype.ordinal(value) for value in finite] == list(range(0x7C00))
    assert [dtype.from_ordinal(-rank) for rank in range(0x7C00)] == [-value for value in finite]
