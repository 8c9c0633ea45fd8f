import functools

import jax
import jax.numpy as jnp
import pytest

from pytest_tensorspec import Tensor

X = Tensor.float32((8,)).state(need_grad=True)
FIRST_SETTINGS = dict(jax.config.values)


@pytest.fixture
def check(tensor_comparator):
    return functools.partial(tensor_comparator.check, framework="jax")


def square(slope):
    kernel = jax.custom_vjp(lambda x: x * x)
    kernel.defvjp(lambda x: (x * x, x), lambda x, cotangent: (slope * x * cotangent,))
    return jax.jit(kernel)


def test_gradients(check):
    assert [each.name for each in check(square(2), jnp.square, X).tensors] == ["out", "grad.x"]
    with pytest.raises(AssertionError, match=r"culprit: kernel\): grad.x"):
        check(square(2.01), jnp.square, X)


def test_the_float64_rerun_has_64_bits(check):
    with pytest.raises(AssertionError, match="only kernel's out is far from it"):
        check(lambda x: (x + 1e4) - 1e4, lambda x: x * 1, Tensor.float32((8,)))


def test_64_bits_are_on_only_for_a_call_that_has_them(check):
    for dtype in ("float32", "float64"):
        verdict = check(lambda x: x + jnp.zeros(8), lambda x: x * 1, getattr(Tensor, dtype)((8,)), time=True)
        assert (verdict.tensors[0].dtype, verdict.timing.target > 0) == (dtype, True)


def test_the_tests_above_have_changed_no_setting():
    assert dict(jax.config.values) == FIRST_SETTINGS
    assert jnp.zeros(1).dtype == "float32"
