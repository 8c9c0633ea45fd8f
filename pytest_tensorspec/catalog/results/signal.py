"""The shapes of Fourier transforms."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    lengths,
)


def _transformed(x: TensorSpec, n: Any, axis: Any, s: Any, axes: Any) -> tuple[list[int], int, bool]:
    """The shape once it is cut or padded, the last axis to transform, and whether the call gives its length."""
    sizes = lengths(n if n is not None else () if s is None else s)
    if axes is None:
        axes = axis if axis is not None else list(range(-(len(sizes) or x.ndim), 0))
    shape, axes = list(x.shape), lengths(axes)
    for at, size in zip(axes, sizes, strict=False):
        shape[at] = shape[at] if size == -1 else size
    return shape, axes[-1], bool(sizes) and sizes[-1] != -1


def whole(x: TensorSpec, n: Any = None, axis: Any = None, s: Any = None, axes: Any = None) -> Shape:
    return tuple(_transformed(x, n, axis, s, axes)[0])


def to_half(x: TensorSpec, n: Any = None, axis: Any = None, s: Any = None, axes: Any = None) -> Shape:
    """Only half of a real signal's spectrum is kept."""
    shape, last, _ = _transformed(x, n, axis, s, axes)
    shape[last] = shape[last] // 2 + 1
    return tuple(shape)


def from_half(x: TensorSpec, n: Any = None, axis: Any = None, s: Any = None, axes: Any = None) -> Shape:
    shape, last, is_given = _transformed(x, n, axis, s, axes)
    shape[last] = shape[last] if is_given else 2 * (shape[last] - 1)
    return tuple(shape)


def frequencies(n_fft: int, n_mels: int = 1) -> Shape:
    return n_mels, n_fft // 2 + 1


def stft(x: TensorSpec, n_fft: int, hop_length: int | None, center: bool, onesided: bool | None) -> Shape:
    is_halved = x.dtype.kind != "complex" if onesided is None else onesided
    frames = 1 + (x.shape[-1] - (n_fft % 2 if center else n_fft)) // (hop_length or n_fft // 4)
    return *x.shape[:-1], n_fft // 2 + 1 if is_halved else n_fft, frames


def istft(x: TensorSpec, n_fft: int, hop_length: int | None, center: bool, length: int | None) -> Shape:
    covered = (x.shape[-1] - 1) * int(hop_length or n_fft // 4) + (0 if center else n_fft)
    return *x.shape[:-2], length or covered
