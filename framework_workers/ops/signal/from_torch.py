"""Translates torch's Fourier transforms into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import ints


def over_listed_axes(op: Any, axes: Any) -> Any:
    return op(axes=None if axes is None else ints(axes))


def complex_to_complex(xp: Any, op: Any, x: Any, normalization: Any, forward: Any) -> Any:
    """ATen divides by 1, by the root of the length, or by the length. Backward, it is the conjugate transform."""
    norm = ("backward", "ortho", "forward")[normalization]
    return op(norm=norm) if forward else xp.conj(op(x=xp.conj(x), norm=norm))


def istft(op: Any, x: Any, n_fft: Any, onesided: Any) -> Any:
    return op(onesided=x.shape[-2] != n_fft if onesided is None else onesided)
