"""The layouts that tensors have in real models, and what becomes of a layout when its tensor changes shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from framework_workers.spec import TensorSpec
from framework_workers.spec.layout import row_major

Shape = tuple[int, ...]


def contiguous(spec: TensorSpec) -> TensorSpec:
    return replace(spec, is_contiguous=True, strides=None, offset=0)


def in_real_layout(spec: TensorSpec, rng: Random, *, may_expand: bool = True) -> TensorSpec:
    """Transposed, channels-last, rows sliced from wider ones, every second element, or expanded along one axis."""
    spec, axes = contiguous(spec), list(range(spec.ndim))
    if spec.size <= 1:
        return spec
    kinds = ["sliced", "stepped", *["expanded"] * may_expand]
    kinds += ["transposed"] * 2 * (spec.ndim >= 2) + ["channels last"] * 2 * (spec.ndim >= 3)
    kind = rng.choice(kinds)
    if kind == "stepped":
        return replace(spec, is_contiguous=False)
    if kind == "sliced":
        wider = (*spec.shape[:-1], spec.shape[-1] + rng.choice([1, 3, 8]))
        return replace(spec, strides=row_major(wider), offset=rng.choice([1, wider[-1] - spec.shape[-1]]))
    if kind == "expanded":
        axes.remove(rng.choice([axis for axis in axes if spec.shape[axis] > 1]))
    else:
        axes.append(axes.pop(-2 if kind == "transposed" else 1))
    return replace(spec, strides=_packed(spec.shape, axes))


def _packed(shape: Shape, order: Sequence[int], gaps: Sequence[int] = ()) -> Shape:
    """Strides for axes that lie in that order, the outermost first. An axis that is left out gets a stride of 0.

    `gaps` has, by axis, the unused elements that follow each of its positions.
    """
    strides, extent = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = extent + (gaps[axis] if gaps else 0)
        extent = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def with_shape(spec: TensorSpec, shape: Shape) -> TensorSpec:
    """The spec in another shape and the same kind of layout: its axes keep their order, gaps and zero strides.

    With another rank, it keeps only its offset.
    """
    if spec.strides is None or shape == spec.shape:
        return replace(spec, shape=shape)
    if len(shape) != spec.ndim:
        return replace(spec, shape=shape, strides=None)
    old = spec.strides
    order = sorted(
        (axis for axis in range(spec.ndim) if old[axis]), key=lambda axis: (-old[axis], -spec.shape[axis])
    )
    gaps, extent = [0] * spec.ndim, 1
    for axis in reversed(order):
        gaps[axis] = max(old[axis] - extent, 0)
        extent = old[axis] * max(spec.shape[axis], 1)
    return replace(spec, shape=shape, strides=_packed(shape, order, gaps))


def without_axis(spec: TensorSpec, axis: int) -> TensorSpec:
    """For an axis of length 1."""
    strides = spec.strides and (*spec.strides[:axis], *spec.strides[axis + 1 :])
    return replace(spec, shape=(*spec.shape[:axis], *spec.shape[axis + 1 :]), strides=strides or None)
