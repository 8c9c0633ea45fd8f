"""The shapes of reductions, differences and histograms."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.axes import reduced_shape
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.results.common import (
    Shape,
    along,
    largest,
    length,
    plain,
)


def reduced(x: TensorSpec, axis: Any = None, keepdim: Any = False) -> Shape:
    if (axis is None or type(axis) is bool) and not keepdim:  # torch's `var` takes `unbiased` there too.
        return ()
    return tuple(reduced_shape(x.shape, plain(axis), keepdim))


def of_integers(x: TensorSpec) -> list[Shape]:
    """The copy that a sum makes of integers and booleans, to add them in 64 bits."""
    return [] if x.dtype.inexact or x.dtype.itemsize == 8 else [x.shape]


def of_bool_and_int32(x: TensorSpec) -> list[Shape]:
    """As `of_integers`, for Paddle's sum, which widens only these."""
    return [x.shape] if x.dtype.name in ("bool", "int32") else []


def median(x: Any, axis: Any, keepdim: Any, input: Any = None, dim: Any = ...) -> Shape:
    return reduced(input if x is None else x, axis if dim is ... else dim, keepdim)


def median_indices(x: Any, axis: Any, mode: Any, input: Any = None, dim: Any = ...) -> list[Shape]:
    """They come with the lower median along one axis."""
    has_indices = type(dim) is int or (mode == "min" and type(axis) is int)
    return [median(x, axis, False, input, dim)] if has_indices else []


def quantile(x: TensorSpec, q: Any, axis: Any, keepdim: Any) -> Shape:
    levels = q.shape if type(q) is TensorSpec else (len(q),) if isinstance(q, (list, tuple)) else ()
    return *levels, *reduced(x, axis, keepdim)


def diff(x: TensorSpec, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Shape:
    joined = sum(spec.shape[axis] if spec.shape else 1 for spec in specs_in((x, prepend, append)))
    return along(x, joined - n, axis)


def histogram(bins: Any, edges: bool = False) -> Shape:
    return (length(bins) + edges,)


def histogramdd(x: TensorSpec, bins: Any) -> list[Shape]:
    """The counts, and the edges of all axes together."""
    if type(bins) is int:
        counts = (bins,) * min(x.shape[-1], 64)  # No tensor has more axes.
    else:
        counts = tuple(each.size - 1 if type(each) is TensorSpec else each for each in bins)
    return [counts, (sum(counts) + len(counts),)]


def bincount(x: TensorSpec, minlength: Any) -> Shape:
    return (max(largest(x) + 1 if x.size else 0, length(minlength)),)
