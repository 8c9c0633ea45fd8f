"""Formulas for ops that move elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.manipulation.conventions import (
    Shape,
    infer_shape,
    shape_after_expand,
    shape_after_reshape,
)
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec import Unsupported
from framework_workers.spec.nests import leaves

# Shapes, and the order of axes and elements. Most of these only restate Paddle's arguments.


def reshape(xp: Any, x: Any, shape: Any) -> Any:
    return xp.reshape(x, shape_after_reshape(x.shape, shape))


def view(xp: Any, x: Any, shape_or_dtype: Any) -> Any:
    if isinstance(shape_or_dtype, (int, list, tuple)):
        return xp.reshape(x, infer_shape(ints(shape_or_dtype), math.prod(x.shape)))
    return x.view(shape_or_dtype)


def view_as(xp: Any, x: Any, other: Any) -> Any:
    return xp.reshape(x, other.shape)


def flatten(xp: Any, x: Any, start_axis: int, stop_axis: int) -> Any:
    start, stop = axis_index(start_axis, x.ndim), axis_index(stop_axis, x.ndim) + 1
    if start >= stop:
        raise ValueError("start_axis comes after stop_axis")
    return xp.reshape(x, (*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


def unflatten(xp: Any, x: Any, axis: int, shape: Any) -> Any:
    axis = axis_index(axis, x.ndim)
    return xp.reshape(x, (*x.shape[:axis], *infer_shape(ints(shape), x.shape[axis]), *x.shape[axis + 1 :]))


def squeeze(xp: Any, x: Any, axis: Any) -> Any:
    """An axis that is longer than 1 stays, and an empty list means every axis."""
    named = {axis_index(each, x.ndim) for each in ([] if axis is None else ints(axis))}
    axes = tuple(at for at, length in enumerate(x.shape) if length == 1 and (at in named or not named))
    return xp.squeeze(x, axes)


def unsqueeze(xp: Any, x: Any, axis: Any) -> Any:
    """Axes are inserted one after another, so each counts those before it."""
    for each in ints(axis):
        x = xp.expand_dims(x, each)
    return x


def _is_python_numbers(value: Any) -> bool:
    return all(isinstance(leaf, (int, float, complex)) for leaf in leaves(value))


def _as_tensor(xp: Any, value: Any) -> Any:
    if not _is_python_numbers(value):
        return value
    kinds = set(map(type, leaves(value)))
    return xp.asarray(
        value, dtype=xp.complex64 if complex in kinds else xp.float32 if float in kinds else None
    )


def at_least(xp: Any, inputs: Sequence[Any], ndim: int) -> Any:
    if len(inputs) == 1 and isinstance(inputs[0], (list, tuple)) and not _is_python_numbers(inputs[0]):
        inputs = inputs[0]
    return getattr(xp, f"atleast_{ndim}d")(*(_as_tensor(xp, each) for each in inputs))


def transpose(xp: Any, x: Any, perm: Any, dim1: Any) -> Any:
    return xp.swapaxes(x, perm, dim1) if isinstance(perm, int) else permute(xp, x, perm)


def permute(xp: Any, input: Any, dims: Any) -> Any:
    return xp.transpose(input, tuple(ints(dims)))


def moveaxis(xp: Any, x: Any, source: Any, destination: Any) -> Any:
    return xp.moveaxis(x, tuple(ints(source)), tuple(ints(destination)))


def t(xp: Any, input: Any) -> Any:
    if input.ndim > 2:
        raise ValueError(f"t takes at most 2 dimensions, not {input.ndim}")
    return input.T


def flip(xp: Any, x: Any, axis: Any) -> Any:
    return xp.flip(x, tuple(ints(axis)))


def roll(xp: Any, x: Any, shifts: Any, axis: Any) -> Any:
    shifts, axes = tuple(ints(shifts)), () if axis is None else tuple(ints(axis))
    if len(shifts) != max(len(axes), 1):
        raise ValueError(f"{len(shifts)} shifts do not fit the axes {axis}")
    return xp.roll(x, shifts, axes) if axes else xp.roll(x, shifts)


def rot90(xp: Any, x: Any, k: int, axes: Sequence[int]) -> Any:
    return xp.rot90(x, k, tuple(axes))


def expand(xp: Any, x: Any, shape: Any) -> Any:
    return xp.broadcast_to(x, shape_after_expand(x.shape, shape))


def expand_as(xp: Any, x: Any, y: Any) -> Any:
    return xp.broadcast_to(x, y.shape)


def broadcast_shape(xp: Any, x_shape: Sequence[int], y_shape: Sequence[int]) -> Shape:
    return broadcast_shapes(xp, (x_shape, y_shape))


def broadcast_shapes(xp: Any, shapes: Sequence[Sequence[int]]) -> Shape:
    if -1 in ints(shapes):
        raise Unsupported("only Paddle broadcasts lengths that are unknown (-1)")
    return tuple(xp.broadcast_shapes(*map(tuple, shapes)))


def tile(xp: Any, x: Any, repeat_times: Any) -> Any:
    return xp.tile(x, tuple(ints(repeat_times)))


# Joining, splitting and pairing.


def concat(xp: Any, x: Sequence[Any], axis: Any) -> Any:
    return xp.concatenate(x, axis=number(axis))


def tensor_split(xp: Any, x: Any, num_or_indices: Any, axis: Any) -> list[Any]:
    axis, cuts = axis_index(axis, x.ndim), num_or_indices
    if isinstance(cuts, int):
        if cuts <= 0:
            raise ValueError(f"the number of sections must be positive, not {cuts}")
        length, longer = divmod(x.shape[axis], cuts)
        cuts = [at * length + min(at, longer) for at in range(1, cuts)]
    before = (slice(None),) * axis
    return [x[(*before, slice(*ends))] for ends in itertools.pairwise([None, *cuts, None])]


def hsplit(xp: Any, x: Any, num_or_indices: Any) -> list[Any]:
    return tensor_split(xp, x, num_or_indices, int(x.ndim > 1))


def vsplit(xp: Any, x: Any, num_or_indices: Any) -> list[Any]:
    if x.ndim < 2:
        raise ValueError(f"vsplit needs at least 2 dimensions, not {x.ndim}")
    return tensor_split(xp, x, num_or_indices, 0)


def meshgrid(xp: Any, args: Sequence[Any], indexing: str | None) -> Sequence[Any]:
    if len(args) == 1 and isinstance(args[0], (list, tuple)):
        args = args[0]
    return xp.meshgrid(*map(xp.atleast_1d, args), indexing=indexing or "ij")


def cartesian_prod(xp: Any, x: Sequence[Any]) -> Any:
    grids = xp.meshgrid(*x, indexing="ij")
    if len(x) == 1:
        return grids[0]
    return xp.stack(grids, axis=-1).reshape(math.prod(grids[0].shape), len(x))


def combinations(xp: Any, x: Any, r: int, with_replacement: bool) -> Any:
    (length,) = x.shape
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    chosen = list(choose(range(length), r))
    return x[xp.asarray(chosen, dtype=xp.int64).reshape(len(chosen), r)] if r else x[:0]


# Diagonals with options that only Paddle has.


def diag(xp: Any, x: Any, offset: int, padding_value: float) -> Any:
    result = xp.diag(x, offset)
    if x.ndim != 1 or padding_value == 0:
        return result
    on_diagonal = xp.diag(xp.full(x.shape, True, xp.bool_), offset)
    return xp.where(on_diagonal, result, xp.full((), padding_value, x.dtype))


def fill_diagonal(xp: Any, x: Any, value: float, offset: int, wrap: bool) -> Any:
    """The offset moves along the last axis. With `wrap`, a tall matrix skips a row and starts again."""
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ValueError(f"a diagonal needs a matrix or equal lengths, not the shape {tuple(x.shape)}")
    first, *middle, last = (
        xp.arange(length).reshape(length, *[1] * (x.ndim - 1 - axis)) for axis, length in enumerate(x.shape)
    )
    if wrap:
        first = first % (x.shape[-1] + 1)
    on_diagonal = last == first + offset
    for positions in middle:
        on_diagonal = on_diagonal & (positions == first)
    return xp.where(on_diagonal, xp.full((), value, x.dtype), x)
