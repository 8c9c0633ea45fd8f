import json

import numpy as np
import pytest
from hypothesis import given, settings

from pytest_tensorspec import (
    Device,
    DeviceType,
    SpecError,
    Tensor,
    TensorComparator,
    TensorSpec,
    TensorspecError,
    Unsupported,
)
from pytest_tensorspec.strategies import arrays, variants

X = np.array([1.0, 2.0, 3.0, 4.0], "float32")
FEW = settings(max_examples=20, derandomize=True, deadline=None, database=None)


def test_a_pass(tensor_comparator: TensorComparator):
    verdict = tensor_comparator.assert_close({"y": [X, 2]}, {"y": [X.copy(), 2]})
    assert isinstance(tensor_comparator, TensorComparator)
    assert (verdict.passed, verdict.outcome, verdict.reason) == (True, "passed", "")
    assert [tensor.name for tensor in verdict.tensors] == ["out.y.0", "out.y.1"]
    first = verdict.tensors[0]
    assert (first.passed, first.rule, first.max_abs, first.mean_abs, first.rel) == (True, "default", 0, 0, 0)


def test_a_mismatch(tensor_comparator):
    verdict = tensor_comparator.compare(actual=X + np.float32([0, 0, 0, 1]), expected=X, name="logits")
    (tensor,) = verdict.tensors
    assert verdict.passed is False
    assert verdict.outcome in ("mismatch", "error")
    assert f"{verdict.outcome}" == str(verdict.outcome) == "mismatch"
    assert verdict.reason == "logits: values differ, max_abs 1, rel 0.0145"
    assert (tensor.name, tensor.passed, tensor.rule) == ("logits", False, "default")
    assert (tensor.max_abs, tensor.mean_abs, tensor.rel) == (1.0, 0.25, pytest.approx(1 / 69))
    assert json.dumps([verdict.outcome, tensor.name, tensor.rule]) == '["mismatch", "logits", "default"]'
    assert tensor.name.startswith("log")


def test_values_that_cannot_be_compared(tensor_comparator):
    (tensor,) = tensor_comparator.compare(X[1:], X).tensors
    assert (tensor.passed, tensor.max_abs, tensor.mean_abs, tensor.rel) == (False, None, None, None)


def test_assert_close_raises(tensor_comparator):
    with pytest.raises(AssertionError, match=r"^mismatch: out: "):
        tensor_comparator.assert_close(X + 1, X)


@pytest.mark.parametrize(
    ("keywords", "passed", "rule"),
    [
        ({"threshold": "max_abs <= 0.3"}, True, "max_abs <= 0.3"),
        ({"threshold": 0.1}, True, "rel <= 0.1"),
        ({"threshold": ["other: default", "out: bitwise"]}, False, "bitwise"),
        ({"op": "loosely"}, True, "allclose(atol=0.5, rtol=0)"),
    ],
)
def test_rules(tensor_comparator, keywords, passed, rule):
    (tensor,) = tensor_comparator.compare(X + 0.25, X, **keywords).tensors
    assert (tensor.passed, tensor.rule) == (passed, rule)


def test_elementwise(tensor_comparator):
    actual, expected = np.float32([1e6, 1.5]), np.float32([1e6, 1.0])
    assert tensor_comparator.compare(actual, expected).passed
    assert not tensor_comparator.compare(actual, expected, elementwise=True).passed


def test_exact(tensor_comparator):
    exact = X.astype("float64")
    verdict = tensor_comparator.compare(X - 1e-4, X + 1e-4, exact=exact)
    assert (verdict.outcome, verdict.tensors[0].rule) == ("passed", "default (float64 rerun)")


def test_specs_devices_and_errors():
    spec = Tensor.float32((2, 3)).stats(min=0.0).state(need_grad=True)
    assert isinstance(spec, TensorSpec)
    assert (spec.shape, spec.dtype.name, spec.need_grad) == ((2, 3), "float32", True)
    assert spec == Tensor.float32((2, 3)).state(need_grad=True).stats(min=0.0)
    assert Device.cuda(1) == Device(DeviceType.CUDA, 1)
    assert (str(Device.cpu()), Device.cuda(1).__dlpack_device__()) == ("cpu", (2, 1))
    with pytest.raises(SpecError):
        Tensor.float32((2,)).stats(min=1.0, max=0.0)
    assert issubclass(SpecError, TensorspecError)
    assert issubclass(SpecError, ValueError)
    assert issubclass(Unsupported, TensorspecError)


@FEW
@given(arrays(spec=Tensor.float32((17,)).stats(min=0.0)))
def test_arrays(x):
    assert (x.dtype, x.shape) == (np.float32, (17,))
    assert (x >= 0).all()


@FEW
@given(variants(case="clamp_negatives(Tensor.float32((4, 5)))"))
def test_variants(text):
    assert text.startswith("clamp_negatives(")


def test_a_text_that_is_no_case():
    with pytest.raises(TensorspecError):
        variants("abs(")
