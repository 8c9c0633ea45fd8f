"""The arithmetic of `metrics` and `weighing` for one chunk of two tensors, in a framework's own array functions.

Each kernel first reduces the chunk's rows, all figures together, so that a compiler can read it once.
A chunk may end in zeros that pad it. They differ nowhere, so they change no figure.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, NamedTuple

from framework_workers.backends import DeviceBackend
from framework_workers.execute.weighing import STRETCH, weigh_stretches
from framework_workers.spec.dtypes import FLOAT64, INT64

ROW = 1 << 12
"""Elements in a row. Every chunk's length is a multiple of it."""


class Figures(NamedTuple):
    """What `measure_chunk` returns, in order. The three sums of sizes are taken after scaling."""

    max_abs: float
    peak: float
    excess: float
    of_binade: float
    sum_abs: float
    squared_errors: float
    squared_sizes: float
    misplaced: float
    nans: float


class _Differences(NamedTuple):
    """By element, as `metrics` defines them. The sizes are 0 where either side is not finite."""

    apart: Any
    size_of_a: Any
    size_of_b: Any
    misplaced: Any
    a_is_nan: Any


def _in_rows(chunk: Any, kind: str) -> Any:
    """A complex chunk comes as pairs of reals, which get an axis of their own."""
    return chunk.reshape((-1, ROW, 2) if kind == "complex" else (-1, ROW))


def _integer_differences(backend: DeviceBackend, a: Any, b: Any) -> _Differences:
    xp, cast = backend.namespace, backend.cast
    a, b = cast(a, INT64), cast(b, INT64)
    apart = cast(xp.maximum(a, b) - xp.minimum(a, b), FLOAT64)
    apart = xp.where(apart < 0, apart + 2.0**64, apart)  # The subtraction wraps from 2**63.
    nowhere = a != a
    return _Differences(apart, xp.abs(cast(a, FLOAT64)), xp.abs(cast(b, FLOAT64)), nowhere, nowhere)


def _differences(backend: DeviceBackend, kind: str, a: Any, b: Any) -> _Differences:
    if kind in ("int", "bool"):
        return _integer_differences(backend, a, b)
    xp = backend.namespace
    a, b = backend.cast(a, FLOAT64), backend.cast(b, FLOAT64)
    finite, a_is_nan = xp.isfinite(a) & xp.isfinite(b), xp.isnan(a)
    misplaced = ~(finite | (a == b) | (a_is_nan & xp.isnan(b)))
    if kind == "complex":
        finite = finite[..., 0] & finite[..., 1]
        misplaced = misplaced[..., 0] | misplaced[..., 1]
        a_is_nan = a_is_nan[..., 0] | a_is_nan[..., 1]
        sizes = [xp.hypot(pairs[..., 0], pairs[..., 1]) for pairs in (a - b, a, b)]
    else:
        sizes = [xp.abs(each) for each in (a - b, a, b)]
    apart, size_of_a, size_of_b = (xp.where(finite, each, xp.zeros_like(each)) for each in sizes)
    apart = xp.minimum(apart, xp.full_like(apart, FLOAT64.highest))
    return _Differences(apart, size_of_a, size_of_b, misplaced, a_is_nan)


def _of_binade(xp: Any, apart: Any, size: Any, smallest_normal: Any) -> Any:
    """`apart` over the power of two at or below `size`, which the gap to the next float64 tells exactly."""
    size = xp.maximum(size, smallest_normal)
    # Towards 1, since XLA flushes a subnormal gap, and the largest float has no next one.
    shift = xp.where(size < 1, xp.full_like(size, 2.0**53), xp.full_like(size, 0.5))
    shifted = size * shift
    gap = xp.nextafter(shifted, shifted + shifted) - shifted
    return apart / (gap / FLOAT64.eps) * shift


def measure_chunk(
    backend: DeviceBackend, kind: str, a: Any, b: Any, rtol: Any, scale: Any, smallest_normal: Any
) -> tuple[Any, Any]:
    """The chunk's `Figures`: its maxima, then its sums. `scale` keeps the squares within float64's range."""
    xp, cast = backend.namespace, backend.cast
    found = _differences(backend, kind, _in_rows(a, kind), _in_rows(b, kind))
    apart, size_of_a, size_of_b = found.apart * scale, found.size_of_a * scale, found.size_of_b * scale
    maxima, sums = backend.reduce_rows(
        [
            found.apart,
            found.size_of_b,
            found.apart - rtol * found.size_of_b,
            _of_binade(xp, found.apart, found.size_of_b, smallest_normal),
        ],
        [
            apart,
            apart * apart,
            size_of_a * size_of_a + size_of_b * size_of_b,
            cast(found.misplaced, FLOAT64),
            cast(found.a_is_nan, FLOAT64),
        ],
    )
    return xp.max(xp.stack(maxima), axis=1), xp.sum(xp.stack(sums), axis=1)


def count_by_row(
    backend: DeviceBackend, kind: str, a: Any, b: Any, rtol: Any, atol: Any, scale: Any = None
) -> tuple[Any, Any]:
    """For each row: the largest `|a - b| - rtol * max(|b|, scale)`, and in how many elements that exceeds `atol`."""
    xp = backend.namespace
    found = _differences(backend, kind, _in_rows(a, kind), _in_rows(b, kind))
    size = found.size_of_b
    if scale is not None:
        size = xp.maximum(size, backend.cast(scale.reshape((-1, ROW)), FLOAT64))
    excess = found.apart - rtol * size
    excess = xp.where(found.misplaced, xp.full_like(excess, math.inf), excess)
    (largest,), (count,) = backend.reduce_rows([excess], [backend.cast(excess > atol, FLOAT64)])
    return largest, count


def weigh_chunk(
    backend: DeviceBackend,
    kind: str,
    a: Any,
    b: Any,
    unit: Any,
    floor: Any,
    stretch_bias: Any,
    outlier: Any,
    scale: Any = None,
) -> tuple[Any, Any]:
    """The maxima and the sums of `weighing.Weighed`."""
    xp = backend.namespace

    def parts(chunk: Any) -> list[Any]:
        chunk = backend.cast(chunk, FLOAT64)
        if kind == "complex":
            return [chunk.reshape((-1, STRETCH, 2))[..., part] for part in (0, 1)]
        return [chunk.reshape((-1, STRETCH))]

    ours, theirs = parts(a), parts(b)
    finite = functools.reduce(operator.and_, map(xp.isfinite, (*ours, *theirs)))
    zeros = xp.zeros_like(ours[0])
    ours, theirs = ([xp.where(finite, part, zeros) for part in each] for each in (ours, theirs))
    sizes = zeros if scale is None else backend.cast(scale, FLOAT64).reshape((-1, STRETCH))
    budget = unit, floor, stretch_bias, outlier
    maxima, sums = weigh_stretches(xp, lambda each: xp.sum(each, axis=-1), ours, theirs, sizes, budget)
    return xp.stack([xp.max(each) for each in maxima]), xp.stack([xp.sum(each) for each in sums])
