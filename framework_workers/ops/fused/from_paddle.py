"""Paddle's kernels for training that no public op stands for."""

from __future__ import annotations

from typing import Any


def _in_float32(xp: Any, x: Any) -> Any:
    return xp.astype(x, xp.float32) if x.dtype in (xp.float16, xp.bfloat16) else x


def squared_l2_norm(xp: Any, x: Any) -> Any:
    wide = _in_float32(xp, x)
    return xp.astype(xp.sum(wide * wide).reshape((1,)), x.dtype)


def linear_param_grad_add(
    xp: Any, x: Any, dout: Any, dweight: Any, dbias: Any, multi_precision: bool, has_bias: bool
) -> Any:
    """The gradients of a linear layer's weight and bias, added to those that there are already."""
    rows, cotangents = (_in_float32(xp, each).reshape((-1, each.shape[-1])) for each in (x, dout))
    dtype = cotangents.dtype if multi_precision else dout.dtype

    def added(new: Any, old: Any) -> Any:
        return xp.astype(new if old is None else new + _in_float32(xp, old), dtype)

    return added(rows.T @ cotangents, dweight), added(xp.sum(cotangents, 0), dbias) if has_bias else None


def adamw(
    xp: Any,
    param: Any,
    grad: Any,
    learning_rate: Any,
    moment1: Any,
    moment2: Any,
    moment2_max: Any,
    beta1_pow: Any,
    beta2_pow: Any,
    master_param: Any,
    beta1: Any,
    beta2: Any,
    epsilon: Any,
    lr_ratio: float,
    coeff: float,
    with_decay: bool,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> Any:
    """One step. With `multi_precision` it is taken from the master copy, of which `param` is the rounding."""
    weights = master_param if multi_precision and master_param is not None else _in_float32(xp, param)
    grad, first, second = (xp.astype(each, weights.dtype) for each in (grad, moment1, moment2))
    rate, power1, power2 = (
        xp.astype(each, weights.dtype).reshape(())
        for each in (learning_rate * lr_ratio, beta1_pow, beta2_pow)
    )
    first = beta1 * first + (1 - beta1) * grad
    second = beta2 * second + (1 - beta2) * grad * grad
    largest = xp.maximum(second, xp.astype(moment2_max, weights.dtype)) if amsgrad else second
    decayed = weights * (1 - rate * coeff) if with_decay else weights
    stepped = decayed - rate * (first / (1 - power1)) / (xp.sqrt(largest / (1 - power2)) + epsilon)
    return (
        xp.astype(stepped, param.dtype),
        xp.astype(first, moment1.dtype),
        xp.astype(second, moment2.dtype),
        xp.astype(largest, moment2_max.dtype) if amsgrad else moment2_max,
        beta1_pow if use_global_beta_pow else beta1_pow * beta1,
        beta2_pow if use_global_beta_pow else beta2_pow * beta2,
        stepped if weights is master_param else master_param,
    )
