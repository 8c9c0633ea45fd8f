"""Translations that several families, or both vocabularies, use."""

from __future__ import annotations

import string
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.spec import Unsupported


def as_int64(xp: Any, op: Any) -> Any:
    return xp.astype(op(), xp.int64)


def in_input_dtype(xp: Any, op: Any, x: Any) -> Any:
    return xp.astype(op(), x.dtype)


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
    return xp.reshape(x, tuple(ints(shape))) if 0 in ints(shape) else op(shape=ints(shape))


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
