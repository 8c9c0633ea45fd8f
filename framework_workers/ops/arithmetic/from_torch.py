"""Translates torch's arithmetic into the catalog's."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import as_tensor, is_number
from framework_workers.spec import Unsupported


def by_unrounded_number(xp: Any, op: Any, x: Any, y: Any) -> Any:
    """torch multiplies and divides half precision by a number in float32, so the number cannot overflow."""
    if not (is_number(y) and x.dtype in (xp.float16, xp.bfloat16)):
        return op(y=as_tensor(xp, y, x.dtype))
    return xp.astype(op(x=xp.astype(x, xp.float32), y=as_tensor(xp, y, xp.float32)), x.dtype)


def divide(xp: Any, op: Any, x: Any, y: Any, rounding_mode: Any) -> Any:
    if rounding_mode is None and not dtype_description(x.dtype).inexact:
        x, y = xp.astype(x, xp.float32), y if is_number(y) else xp.astype(y, xp.float32)
        return op(x=x, y=as_tensor(xp, y, xp.float32))
    return by_unrounded_number(xp, op, x, y)


@accumulating
def addcmul(xp: Any, op: Any, x: Any, tensor1: Any, tensor2: Any) -> Any:
    return op(x=x, y=tensor1 * tensor2)


@accumulating
def addcdiv(xp: Any, op: Any, x: Any, tensor1: Any, tensor2: Any) -> Any:
    return op(x=x, y=tensor1 / tensor2)


def float_power(xp: Any, op: Any, x: Any, y: Any) -> Any:
    dtype = xp.complex128 if dtype_description(x.dtype).kind == "complex" else xp.float64
    return op(x=xp.astype(x, dtype), y=y if is_number(y) else xp.astype(y, dtype))


def ldexp(xp: Any, op: Any, x: Any, y: Any) -> Any:
    return xp.astype(op(), xp.promote_types(x.dtype, y.dtype) if xp.is_floating(y) else x.dtype)


def nan_to_num(op: Any, nan: Any) -> Any:
    return op(nan=nan or 0.0)


# The operators on lists of tensors. Each further argument is a list too, or else holds for every tensor.


def _in_turn(tensors: Any, *others: Any) -> Iterator[tuple[Any, ...]]:
    lists = (each if isinstance(each, (list, tuple)) else [each] * len(tensors) for each in others)
    return zip(tensors, *lists, strict=True)


@accumulating
def _with_other(xp: Any, op: Any, x: Any, y: Any) -> Any:
    if not xp.is_floating(x):
        raise Unsupported("an operator on lists is bound only for floats")
    if not is_number(y) and y.ndim and y.dtype != x.dtype:
        raise Unsupported("an operator on lists is bound only for tensors of one dtype")
    return op(x=x, y=as_tensor(xp, y, x.dtype))


def each_with_other(xp: Any, op: Any, tensors: Any, other: Any) -> Any:
    return [_with_other(xp, op, x, y) for x, y in _in_turn(tensors, other)]


def each_addcmul(xp: Any, op: Any, tensors: Any, tensor1: Any, tensor2: Any, factors: Any) -> Any:
    turns = _in_turn(tensors, tensor1, tensor2, factors)
    return [addcmul(xp, partial(op, alpha=factor), *operands) for *operands, factor in turns]


def each_addcdiv(xp: Any, op: Any, tensors: Any, tensor1: Any, tensor2: Any, factors: Any) -> Any:
    turns = _in_turn(tensors, tensor1, tensor2, factors)
    return [addcdiv(xp, partial(op, alpha=factor), *operands) for *operands, factor in turns]


def each_lerp(op: Any, tensors: Any, tensors1: Any, weights: Any) -> Any:
    return [op(x=x, y=y, weight=weight) for x, y, weight in _in_turn(tensors, tensors1, weights)]
