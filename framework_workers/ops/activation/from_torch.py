"""Translates torch's activations and their backward operators into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.formulas import accumulating


def prelu(xp: Any, op: Any, x: Any, weight: Any) -> Any:
    if x.ndim > 1:
        return op(weight=xp.reshape(weight, (-1,)))
    return xp.reshape(op(x=xp.reshape(x, (-1, 1)), weight=xp.reshape(weight, (1,))), tuple(x.shape))


@accumulating
def scaled_elu(xp: Any, op: Any, x: Any, scale: Any, input_scale: Any) -> Any:
    return scale * xp.where(x > 0, x, op(x=xp.where(x > 0, xp.zeros_like(x), x * input_scale)))


def along_implicit_axis(op: Any, x: Any, axis: Any) -> Any:
    """Without an axis, torch chooses one by the rank."""
    return op(x=x, axis=int(x.ndim not in (0, 1, 3)) if axis is None else axis)


def softmin(op: Any, x: Any, axis: Any) -> Any:
    return along_implicit_axis(op, -x, axis)


def half_to_float(xp: Any, op: Any, half_to_float: Any) -> Any:
    return op(dtype=xp.float32 if half_to_float else None)


def safe_softmax(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    """A row that is masked throughout gives zeros."""
    is_masked = xp.sum(xp.astype(x != -math.inf, xp.int64), axis=axis, keepdims=True) == 0
    result = op(x=xp.where(is_masked, xp.zeros_like(x), x))
    return xp.where(is_masked, xp.zeros_like(result), result)


# Backward operators.


def _unless(xp: Any, condition: Any, gradient: Any) -> Any:
    return xp.where(condition, xp.zeros_like(gradient), gradient)


@accumulating
def threshold_backward(xp: Any, grad_output: Any, input: Any, threshold: Any) -> Any:
    return _unless(xp, input <= threshold, grad_output)


@accumulating
def hardtanh_backward(xp: Any, grad_output: Any, input: Any, min_val: Any, max_val: Any) -> Any:
    return _unless(xp, (input <= min_val) | (input >= max_val), grad_output)


@accumulating
def leaky_relu_backward(xp: Any, grad_output: Any, input: Any, negative_slope: Any) -> Any:
    return xp.where(input > 0, grad_output, grad_output * negative_slope)


@accumulating
def hardsigmoid_backward(xp: Any, grad_output: Any, input: Any) -> Any:
    return _unless(xp, (input <= -3) | (input >= 3), grad_output / 6)


@accumulating
def hardswish_backward(xp: Any, grad_output: Any, input: Any) -> Any:
    return _unless(xp, input <= -3, xp.where(input < 3, grad_output * (input / 3 + 0.5), grad_output))


@accumulating
def elu_backward(
    xp: Any, grad_output: Any, alpha: Any, scale: Any, input_scale: Any, is_result: Any, self_or_result: Any
) -> Any:
    given = self_or_result
    below = given + alpha * scale if is_result else alpha * scale * xp.exp(given * input_scale)
    return xp.where(given <= 0, grad_output * input_scale * below, grad_output * scale)


def _widened(xp: Any, x: Any) -> Any:
    return xp.astype(x, xp.float32) if x.dtype in (xp.float16, xp.bfloat16) else x


def _row_sums(xp: Any, x: Any, dim: Any) -> Any:
    return xp.sum(x, axis=dim, keepdims=True) if x.ndim else x


def softmax_backward(xp: Any, grad_output: Any, output: Any, dim: Any, input_dtype: Any) -> Any:
    gradient, output = _widened(xp, grad_output), _widened(xp, output)
    return xp.astype(output * (gradient - _row_sums(xp, gradient * output, dim)), input_dtype)


def log_softmax_backward(xp: Any, grad_output: Any, output: Any, dim: Any, input_dtype: Any) -> Any:
    gradient, output = _widened(xp, grad_output), _widened(xp, output)
    return xp.astype(gradient - xp.exp(output) * _row_sums(xp, gradient, dim), input_dtype)


@accumulating
def shrink_backward(xp: Any, grad_output: Any, input: Any, lambd: Any) -> Any:
    return _unless(xp, (input >= -lambd) & (input <= lambd), grad_output)


def prelu_kernel(xp: Any, x: Any, weight: Any) -> Any:
    """Its weight is broadcast as any operand is."""
    return xp.where(x > 0, x, x * weight)


def prelu_kernel_backward(xp: Any, grad_output: Any, x: Any, weight: Any) -> Any:
    """The gradient by the weight is not yet summed."""
    return xp.where(x > 0, grad_output, grad_output * weight), _unless(xp, x > 0, grad_output * x)
