"""The shapes of ops that move elements, repeat them or leave some out."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.manipulation.conventions import shape_after_expand, shape_after_reshape
from framework_workers.ops.shared.axes import axis_index, reduced_shape
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.results.common import (
    Shape,
    along,
    broadcast,
    largest,
    length,
    lengths,
    plain,
)


def reshaped(x: TensorSpec, shape: Any) -> Shape:
    return tuple(shape_after_reshape(x.shape, lengths(shape)))


def transposed(
    x: TensorSpec, perm: Any = None, dim1: Any = None, other_dim: Any = None, dim0: Any = None
) -> Shape:
    """By a permutation, by two axes to swap, or else with all axes reversed."""
    other = other_dim if dim1 is None else dim1
    if other is None:
        return x.shape[::-1] if perm is None else tuple(x.shape[at] for at in lengths(perm))
    shape, one = list(x.shape), perm if dim0 is None else dim0
    shape[one], shape[other] = shape[other], shape[one]
    return tuple(shape)


def unsqueezed(x: TensorSpec, axis: Any) -> Shape:
    shape = list(x.shape)
    for at in lengths(axis):
        shape.insert(axis_index(at, len(shape) + 1), 1)
    return tuple(shape)


def expanded(x: Any, shape: Any) -> Shape:
    return shape_after_expand(broadcast(x), plain(shape))


def broadcast_together(x: Any) -> list[Shape]:
    return [broadcast(x)] * len(specs_in(x))


def tiled(x: TensorSpec, repeats: Any) -> Shape:
    times = lengths(repeats)
    spare = len(times) - x.ndim
    return tuple(map(math.prod, zip((1,) * spare + x.shape, (1,) * -spare + times, strict=True)))


def interleaved(x: TensorSpec, repeats: Any = None, axis: Any = None) -> Shape:
    """Without `repeats`, torch takes `x` for them."""
    repeats = x if repeats is None else repeats
    whole = x.size if axis is None else x.shape[length(axis)]
    listed = repeats.elements or (largest(repeats),) if type(repeats) is TensorSpec else lengths(repeats)
    total = length(sum(listed)) * (whole if len(listed) == 1 else 1)
    return (total,) if axis is None else along(x, total, axis)


def windows(x: TensorSpec, axis: int, size: int, step: int) -> Shape:
    return *along(x, (x.shape[axis] - size) // step + 1, axis), size


def concatenated(x: Any, axis: Any) -> Shape:
    """Frameworks pass over empty tensors of any shape."""
    parts = [spec for spec in specs_in(x) if spec.size]
    if axis is None or not parts:
        return (sum(spec.size for spec in parts),)
    at = length(axis)
    return along(parts[0], sum(spec.shape[at] for spec in parts), at)


def stacked(x: Any, axis: int) -> Shape:
    parts = specs_in(x)
    at = axis_index(axis, parts[0].ndim + 1)
    return *parts[0].shape[:at], len(parts), *parts[0].shape[at:]


def meshgrid(x: Any) -> list[Shape]:
    sizes = tuple(spec.size for spec in specs_in(x))
    return [sizes] * len(sizes)


def cartesian_product(x: Any) -> Shape:
    sizes = [spec.size for spec in specs_in(x)]
    return math.prod(sizes), len(sizes)


def combinations(x: TensorSpec, r: int, with_replacement: bool) -> Shape:
    pool = x.size + r - 1 if with_replacement else x.size
    # Choosing more than 64 and leaving as many gives more rows than any machine holds, so the count can stop there.
    return math.comb(pool, min(r, pool - r, 64)) if r <= pool else 0, r


def diagonal(x: TensorSpec, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Shape:
    count = min(x.shape[axis1] + min(offset, 0), x.shape[axis2] - max(offset, 0))
    return *reduced_shape(x.shape, [axis1, axis2], False), max(count, 0)


def on_diagonal(x: TensorSpec, offset: int) -> Shape:
    return *x.shape[:-1], *(x.shape[-1] + abs(offset),) * 2


def all_on_diagonal(x: TensorSpec, offset: int) -> Shape:
    return (x.size + abs(offset),) * 2


def diag(x: TensorSpec, offset: int) -> Shape:
    return diagonal(x, offset) if x.ndim == 2 else all_on_diagonal(x, offset)


def block_diagonal(x: Any) -> Shape:
    blocks = [(1, 1, *spec.shape)[-2:] for spec in specs_in(x)]
    return sum(rows for rows, _ in blocks), sum(columns for _, columns in blocks)


def flattened(x: TensorSpec, start_axis: int, stop_axis: int) -> Shape:
    start, stop = axis_index(start_axis, x.ndim), axis_index(stop_axis, x.ndim) + 1
    return *x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]
