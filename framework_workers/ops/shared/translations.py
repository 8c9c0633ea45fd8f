"""Translations that several families, or both vocabularies, use."""

from __future__ import annotations

import string
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.spec import Unsupported


def is_number(value: Any) -> bool:
    return type(value) in (bool, int, float, complex)


def as_tensor(xp: Any, value: Any, dtype: Any) -> Any:
    return xp.full((), value, dtype) if is_number(value) else value


def as_int64(xp: Any, op: Any) -> Any:
    return xp.astype(op(), xp.int64)


def in_input_dtype(xp: Any, op: Any, x: Any) -> Any:
    return xp.astype(op(), x.dtype)


def in_preferred_dtype(xp: Any, function: Any, operands: Any, dtype: Any) -> Any:
    """A function of operands with one dtype, computed in the wider of that and `dtype`, in which it is returned."""
    given = operands[0].dtype
    if dtype is not None and dtype_description(dtype).itemsize >= dtype_description(given).itemsize:
        operands = [xp.astype(each, dtype) for each in operands]
    return xp.astype(function(*operands), dtype or given)


def clip(xp: Any, op: Any, x: Any, min: Any, max: Any) -> Any:
    """Paddle's bounds are single numbers."""
    if all(bound is None or is_number(bound) for bound in (min, max)):
        return op()
    x = x if min is None else xp.maximum(x, as_tensor(xp, min, x.dtype))
    return x if max is None else xp.minimum(x, as_tensor(xp, max, x.dtype))


def padded(xp: Any, x: Any, axis: int, before: int, after: int) -> Any:
    """With that many zeros at the two ends of an axis. A negative number cuts."""

    def zeros(count: int) -> list[Any]:
        return [xp.zeros((*x.shape[:axis], count, *x.shape[axis + 1 :]), dtype=x.dtype)] if count > 0 else []

    if before > 0 or after > 0:
        x = xp.concatenate([*zeros(before), x, *zeros(after)], axis)
    if before >= 0 and after >= 0:
        return x
    return x[(*[slice(None)] * axis, slice(max(-before, 0), min(after, 0) or None))]


def dilated(xp: Any, x: Any, axis: int, step: int) -> Any:
    """With its elements `step` apart along an axis, and zeros between them."""
    if step == 1 or not x.shape[axis]:
        return x
    spread = padded(xp, xp.expand_dims(x, axis + 1), axis + 1, 0, step - 1)
    merged = xp.reshape(spread, (*x.shape[:axis], x.shape[axis] * step, *x.shape[axis + 1 :]))
    return padded(xp, merged, axis, 0, 1 - step)


@accumulating
def input_gradient(xp: Any, op: Any, pull_back: Any, grad_output: Any, x: Any) -> Any:
    """A backward operator, as the gradient of its forward op."""
    return pull_back(lambda moved: op(x=moved), [x], grad_output)[0]


def values_and_indices(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    """For an op that gives positions along an axis, the elements at them too."""
    indices = op()
    if not x.ndim:
        return x, indices
    kept = indices if indices.ndim == x.ndim else xp.expand_dims(indices, axis)
    return xp.reshape(xp.take_along_axis(x, kept, axis), tuple(indices.shape)), indices


def reshape(xp: Any, op: Any, x: Any, shape: Any) -> Any:
    """To Paddle a length of 0 means that of the input."""
    return xp.reshape(x, tuple(ints(shape))) if 0 in ints(shape) else op(x=x, shape=ints(shape))


def broadcast_together(xp: Any, op: Any, arrays: Any) -> Any:
    """Paddle's `broadcast_tensors` wants one dtype."""
    shape = list(xp.broadcast_shapes(*(tuple(each.shape) for each in arrays)))
    return [op(x=each, shape=shape) for each in arrays]


def squeeze(op: Any, x: Any, axis: Any) -> Any:
    """To Paddle an empty list means every axis."""
    return x if axis in ((), []) else op()


def einsum(op: Any, equation: Any, operands: Any) -> Any:
    """To Paddle a label has no case. The new labels sort as the old ones do, which orders an implicit result."""
    if not isinstance(equation, str):
        raise Unsupported("einsum is bound only with its labels in a string")
    labels = sorted(set(filter(str.isalpha, equation)))
    if len(labels) > len(string.ascii_lowercase):
        raise Unsupported("einsum is bound only with up to 26 labels")
    lowered = equation.translate(dict(zip(map(ord, labels), string.ascii_lowercase, strict=False)))
    return op(equation=lowered, operands=operands[0] if isinstance(operands[0], (list, tuple)) else operands)


def matrix_or_vector_norm(op: Any, x: Any, p: Any, axis: Any) -> Any:
    """With an order and no axis, numpy's norm of a matrix is a matrix norm, where Paddle's flattens."""
    return op(axis=[0, 1] if p is not None and axis is None and x.ndim == 2 else axis)


def sign_and_logarithm(xp: Any, op: Any) -> Any:
    """Paddle stacks the two results of `slogdet`."""
    both = op()
    return both[0], xp.real(both[1])


def with_batch_axis(xp: Any, op: Any, x: Any, rank: int) -> Any:
    """`op` on an image that may lack its batch axis. `rank` counts the spatial axes."""
    if x.ndim > rank + 1:
        return op(x=x)
    result = op(x=xp.expand_dims(x, 0))
    return tuple(each[0] for each in result) if isinstance(result, (tuple, list)) else result[0]


def as_first_result(op: Any) -> Any:
    """For an operator whose further results are scratch space."""
    return (op(),)


def dense(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    """A dense layer with torch's weight, of the shape (outputs, inputs)."""
    product = x @ xp.swapaxes(weight, 0, 1)
    return product if bias is None else product + bias


def of_each(op: Any, x: Any) -> Any:
    return [op(x=each) for each in x]
