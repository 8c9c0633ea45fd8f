"""Translates torch's ways of moving elements into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import dtype_description
from framework_workers.ops.shared.axes import axis_index
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import reshape


def reshape_as(xp: Any, op: Any, x: Any, other: Any) -> Any:
    return reshape(xp, op, x, list(other.shape))


def transpose(op: Any, x: Any, dim0: Any, other_dim: Any) -> Any:
    first, second = axis_index(dim0, x.ndim), axis_index(other_dim, x.ndim)
    return op(perm=[{first: second, second: first}.get(at, at) for at in range(x.ndim)])


def adjoint(xp: Any, op: Any, x: Any) -> Any:
    return xp.conj(op() if x.ndim else x)


def as_strided(op: Any, x: Any, offset: Any) -> Any:
    """Paddle counts the offset in bytes."""
    return op(offset=(offset or 0) * dtype_description(x.dtype).itemsize)


def cat(op: Any, x: Any) -> Any:
    """torch passes over tensors of the shape (0,), whatever the rank of the others."""
    kept = [each for each in x if tuple(each.shape) != (0,)]
    return op(x=kept) if kept else x[0]


def split(op: Any, x: Any, num_or_sections: Any, axis: Any) -> Any:
    """To torch a number is the length of each part, and to Paddle it is how many there are."""
    if not isinstance(num_or_sections, int):
        return op(num_or_sections=list(num_or_sections))
    length = x.shape[axis]
    lengths = [min(num_or_sections, length - start) for start in range(0, length, max(num_or_sections, 1))]
    return op(num_or_sections=lengths or [0])


def chunk(op: Any, x: Any, chunks: Any, axis: Any) -> Any:
    return split(op, x, -(-x.shape[axis] // chunks) or [0] * chunks, axis)


@accumulating
def unfold_backward(xp: Any, op: Any, pull_back: Any, grad_in: Any, input_sizes: Any) -> Any:
    return pull_back(lambda x: op(x=x), [xp.zeros(tuple(input_sizes), dtype=grad_in.dtype)], grad_in)[0]


def diagonal_backward(xp: Any, op: Any, y: Any, input_sizes: Any) -> Any:
    return op(x=xp.zeros(tuple(input_sizes), dtype=y.dtype))
