"""Translates torch's Fourier transforms into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import ints

_NORMS = ("backward", "ortho", "forward")
"""By ATen's numbers, for a forward transform: it divides by 1, by the root of the length, or by the length."""


def over_listed_axes(op: Any, axes: Any) -> Any:
    return op(axes=None if axes is None else ints(axes))


def complex_to_complex(xp: Any, op: Any, x: Any, normalization: Any, forward: Any) -> Any:
    """Backward, it is the conjugate transform."""
    norm = _NORMS[normalization]
    return op(norm=norm) if forward else xp.conj(op(x=xp.conj(x), norm=norm))


def istft(op: Any, x: Any, n_fft: Any, onesided: Any) -> Any:
    return op(onesided=x.shape[-2] != n_fft if onesided is None else onesided)


def real_to_complex(op: Any, normalization: Any) -> Any:
    return op(norm=_NORMS[normalization])


def complex_to_real(op: Any, x: Any, axes: Any, normalization: Any, last_dim_size: Any) -> Any:
    """To an inverse transform, the names of the two one-sided norms mean the opposite."""
    return op(s=[*(x.shape[axis] for axis in axes[:-1]), last_dim_size], norm=_NORMS[::-1][normalization])
