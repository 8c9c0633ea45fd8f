"""Sparse convolution and pooling, channels last. A site is active if any of its channels is nonzero."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.sparse.formulas import mask_as
from framework_workers.spec import Unsupported


def _per_axis(value: Any, x: Any) -> list[int]:
    values, count = ints(value), x.ndim - 2
    return values * count if len(values) == 1 else values


def _padding(padding: Any, x: Any) -> list[int]:
    if isinstance(padding, str) or len(_per_axis(padding, x)) != x.ndim - 2:
        raise Unsupported("the formula takes one padding for each axis")
    return _per_axis(padding, x)


def _active_sites(xp: Any, x: Any) -> Any:
    return xp.any(x != 0, axis=-1, keepdims=True)


def _taps(xp: Any, x: Any, kernel: Sequence[int], stride: Any, padding: Sequence[int], dilation: Any) -> Any:
    """What each position of the kernel sees, stacked along a new first axis."""
    stride, dilation = _per_axis(stride, x), _per_axis(dilation, x)
    lengths = [length + 2 * pad for length, pad in zip(x.shape[1:-1], padding, strict=True)]
    inside = [slice(pad, length - pad) for length, pad in zip(lengths, padding, strict=True)]
    padded = xp.set_at(xp.zeros((len(x), *lengths, x.shape[-1]), dtype=x.dtype), (slice(None), *inside), x)
    slices = [
        [slice(at * gap, length - (size - 1 - at) * gap, step) for at in range(size)]
        for length, size, step, gap in zip(lengths, kernel, stride, dilation, strict=True)
    ]
    return xp.stack([padded[(slice(None), *index)] for index in itertools.product(*slices)])


def _convolved(xp: Any, x: Any, weight: Any, bias: Any, geometry: tuple[Any, ...]) -> Any:
    taps = _taps(xp, mask_as(xp, x, _active_sites(xp, x)), weight.shape[:-2], *geometry)
    out = xp.einsum("k...i,kio->...o", taps, weight.reshape(len(taps), *weight.shape[-2:]))
    return out if bias is None else out + bias


def convolve(xp: Any, x: Any, weight: Any, bias: Any, stride: Any, padding: Any, dilation: Any) -> Any:
    """The result, with its bias, is stored wherever the window meets an active site."""
    geometry = stride, _padding(padding, x), dilation
    reached = xp.any(_taps(xp, _active_sites(xp, x), weight.shape[:-2], *geometry), axis=0)
    return mask_as(xp, _convolved(xp, x, weight, bias, geometry), reached)


def convolve_submanifold(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    """The result is stored at the active sites alone."""
    if any(size % 2 == 0 for size in weight.shape[:-2]):
        raise Unsupported("a kernel of even size has no centre")
    geometry = 1, [size // 2 for size in weight.shape[:-2]], 1
    return mask_as(xp, _convolved(xp, x, weight, bias, geometry), _active_sites(xp, x))


def max_pool(xp: Any, x: Any, kernel_size: Any, stride: Any, padding: Any) -> Any:
    geometry = _per_axis(kernel_size, x), stride or kernel_size, _padding(padding, x), 1
    active = _taps(xp, _active_sites(xp, x), *geometry)
    largest = xp.max(xp.where(active, _taps(xp, x, *geometry), -math.inf), axis=0)
    return mask_as(xp, largest, xp.any(active, axis=0))
