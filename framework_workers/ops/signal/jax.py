"""The Fourier transforms that JAX lacks, or scales and pads in SciPy's way."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

_OPPOSITE_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def hfftn(x: Array, s: Any, axes: Any, norm: str) -> Array:
    return jnp.fft.irfftn(jnp.conj(x), s, axes, _OPPOSITE_NORM[norm])


def ihfftn(x: Array, s: Any, axes: Any, norm: str) -> Array:
    return jnp.conj(jnp.fft.rfftn(x, s, axes, _OPPOSITE_NORM[norm]))


def _centred_window(window: Array | None, win_length: int | None, n_fft: int, dtype: Any) -> Array:
    win_length = n_fft if win_length is None else win_length
    window = jnp.ones(win_length, dtype) if window is None else window
    before = (n_fft - win_length) // 2
    return jnp.pad(window, (before, n_fft - win_length - before))


def _positions(n_fft: int, hop: int, frames: int) -> Array:
    """Where in the signal each sample of each frame lies."""
    return hop * jnp.arange(frames)[:, None] + jnp.arange(n_fft)


def stft(
    x: Array,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Array | None,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: bool | None,
) -> Array:
    hop = n_fft // 4 if hop_length is None else hop_length
    if center:
        x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    frames = x[..., _positions(n_fft, hop, 1 + (x.shape[-1] - n_fft) // hop)]
    frames *= _centred_window(window, win_length, n_fft, x.dtype)
    onesided = not jnp.iscomplexobj(frames) if onesided is None else onesided
    return (jnp.fft.rfft if onesided else jnp.fft.fft)(frames, norm="ortho" if normalized else None).mT


def istft(
    x: Array,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Array | None,
    center: bool,
    normalized: bool,
    onesided: bool,
    length: int | None,
    return_complex: bool,
) -> Array:
    """Overlap and add the windowed frames, and divide by the sum of the squared windows."""
    if x.shape[-2] != (n_fft // 2 + 1 if onesided else n_fft):
        raise ValueError(f"{x.shape[-2]} frequencies do not fit n_fft={n_fft} with onesided={onesided}")
    hop = n_fft // 4 if hop_length is None else hop_length
    window = _centred_window(window, win_length, n_fft, x.real.dtype)
    inverse = jnp.fft.ifft if return_complex else jnp.fft.irfft
    frames = inverse(x.mT, n_fft, norm="ortho" if normalized else None) * window
    positions, total = _positions(n_fft, hop, x.shape[-1]), n_fft + hop * (x.shape[-1] - 1)
    signal = jnp.zeros((*x.shape[:-2], total), frames.dtype).at[..., positions].add(frames)
    envelope = jnp.zeros(total, window.dtype).at[positions].add(window * window)
    start = n_fft // 2 if center else 0
    end = total - start if length is None else start + length
    signal = signal[..., start:end] / envelope[start:end]
    return jnp.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(0, max(end - total, 0))])
