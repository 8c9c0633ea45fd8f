"""Translates JAX's padding into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.translations import dilated, padded
from framework_workers.spec import Unsupported

_LINEAR = ("linear", "bilinear", "trilinear", "triangle")


def pad(xp: Any, op: Any, x: Any, pad: Any, mode: Any, value: Any) -> Any:
    """The catalog's op mirrors only the last axes, and only once, so the other modes select by position."""
    widths = _widths(pad, x.ndim)
    if mode == "constant":
        if type(value) not in (bool, int, float):
            raise Unsupported("pad is bound only with one number for constant_values")
        return op(pad=ints(widths)) if any(ints(widths)) else x
    if mode not in ("edge", "wrap", "reflect", "symmetric"):
        raise Unsupported(f"pad is not bound in the mode {mode}")
    for axis, (before, after) in enumerate(widths):
        sources = _sources(xp, xp.arange(-before, x.shape[axis] + after), x.shape[axis], mode)
        x = x[(*[slice(None)] * axis, sources)]
    return x


def _widths(given: Any, ndim: int) -> list[tuple[int, int]]:
    """A number, a pair or a pair for each axis, as the last of those."""
    rows = given if isinstance(given, (list, tuple)) and isinstance(given[0], (list, tuple)) else [given]
    pairs = [(ints(row)[0], ints(row)[-1]) for row in rows]
    return pairs * ndim if len(pairs) == 1 else pairs


def _sources(xp: Any, positions: Any, length: int, mode: str) -> Any:
    """For positions around and within an axis, the element that each repeats."""
    if mode == "edge" or length == 1:
        return xp.clip(positions, 0, length - 1)
    if mode == "wrap":
        return positions % length
    period, last = (2 * length, 2 * length - 1) if mode == "symmetric" else (2 * length - 2, 2 * length - 2)
    return xp.minimum(positions % period, last - positions % period)


def pad_and_dilate(xp: Any, x: Any, padding_value: Any, padding_config: Any) -> Any:
    """`lax.pad` also fills in between the elements, and cuts where a width is negative."""
    is_original = xp.ones(tuple(x.shape), dtype=xp.int32)
    for axis, (before, after, between) in enumerate(padding_config):
        x, is_original = (
            padded(xp, dilated(xp, each, axis, between + 1), axis, before, after) for each in (x, is_original)
        )
    return xp.where(is_original == 1, x, padding_value)


def resize(xp: Any, op: Any, x: Any, shape: Any, method: Any, antialias: Any) -> Any:
    """JAX resizes any axes, each by itself. It smooths only those that shrink."""
    for axis, length in enumerate(shape):
        if length == x.shape[axis]:
            continue
        if method == "nearest":
            centres = (xp.astype(xp.arange(length), xp.float32) + 0.5) * x.shape[axis] / length
            x = x[(*[slice(None)] * axis, xp.astype(xp.floor(centres), xp.int64))]
        elif method in _LINEAR and xp.is_floating(x) and (length > x.shape[axis] or not antialias):
            rows = xp.moveaxis(x, axis, -1)
            resized = op(
                x=xp.reshape(rows, (1, -1, x.shape[axis])), size=[length], mode="linear", antialias=False
            )
            x = xp.moveaxis(xp.reshape(resized, (*rows.shape[:-1], length)), -1, axis)
        else:
            raise Unsupported("resize is bound only as nearest, or for floats as linear without smoothing")
    return x
