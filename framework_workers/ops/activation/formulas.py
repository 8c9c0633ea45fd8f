"""Activations that a framework lacks, or has with fewer options."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.axes import along_one_axis, axis_index
from framework_workers.spec import Unsupported


def thresholded_relu(xp: Any, x: Any, threshold: float, value: float) -> Any:
    return xp.where(x <= threshold, value, x)


def gelu(xp: Any, x: Any, approximate: bool | str) -> Any:
    if approximate not in (True, False, "tanh", "none"):
        raise ValueError(f"approximate must be a bool, 'tanh' or 'none', not {approximate!r}")
    return xp.gelu(x, approximate=approximate in (True, "tanh"))


def silu(xp: Any, x: Any, inplace: bool | None) -> Any:
    if inplace:
        raise Unsupported("silu is compared only with inplace=False")
    return xp.silu(x)


def softplus(xp: Any, x: Any, beta: float, threshold: float) -> Any:
    return xp.where(beta * x > threshold, x, xp.softplus(beta * x) / beta)


def hardsigmoid(xp: Any, x: Any, slope: float, offset: float) -> Any:
    return xp.clip(slope * x + offset, 0, 1)


def hardshrink(xp: Any, x: Any, threshold: float) -> Any:
    return xp.where(abs(x) <= threshold, 0, x)


def softshrink(xp: Any, x: Any, threshold: float) -> Any:
    return x - xp.clip(x, -threshold, threshold)


def tanhshrink(xp: Any, x: Any) -> Any:
    return x - xp.tanh(x)


def maxout(xp: Any, x: Any, groups: int, axis: int) -> Any:
    """The largest of each run of `groups` channels."""
    axis = axis_index(axis, x.ndim)
    runs = x.reshape(*x.shape[:axis], x.shape[axis] // groups, groups, *x.shape[axis + 1 :])
    return xp.max(runs, axis=axis + 1)


def normalised(xp: Any, x: Any, axis: Any, dtype: Any, function: str) -> Any:
    x, axis, shape = along_one_axis(x if dtype is None else xp.astype(x, dtype), axis)
    return getattr(xp, function)(x, axis).reshape(shape)


def implicit_softmax(xp: Any, x: Any, axis: int | None, dtype: Any) -> Any:
    """`paddle.softmax`, whose default axis is the one that torch once chose by the rank."""
    if axis is None:
        axis = 0 if x.ndim in (0, 1, 3) else 1
    return normalised(xp, x, axis, dtype, "softmax")
