"""Formulas for the frequencies of Fourier transforms, and for audio features."""

from __future__ import annotations

import math
from typing import Any

# Slaney's scale is linear up to 1 kHz, which is 15 mel. Above, 27 mel make a factor of 6.4.
_KNEE_HZ, _KNEE_MEL, _LOG_PER_MEL = 1000.0, 15.0, math.log(6.4) / 27
# HTK's scale is logarithmic throughout.
_HTK_HZ, _HTK_MEL = 700.0, 2595 / math.log(10)


# The frequencies of Fourier transforms.


def frequencies(xp: Any, n: int, d: float, dtype: Any, onesided: bool) -> Any:
    function = xp.fft.rfftfreq if onesided else xp.fft.fftfreq
    return function(n, d, dtype=xp.float32 if dtype is None else dtype)


# The mel scale, and the matrices of audio features.


def hz_to_mel(xp: Any, freq: Any, htk: bool) -> Any:
    if isinstance(freq, (int, float)):
        return hz_to_mel(xp, xp.asarray(freq, dtype=xp.float64), htk).item()
    if htk:
        return _HTK_MEL * xp.log1p(freq / _HTK_HZ)
    above = _KNEE_MEL + xp.log(xp.clip(freq, _KNEE_HZ) / _KNEE_HZ) / _LOG_PER_MEL
    return xp.where(freq > _KNEE_HZ, above, freq * (_KNEE_MEL / _KNEE_HZ))


def mel_to_hz(xp: Any, mel: Any, htk: bool) -> Any:
    if isinstance(mel, (int, float)):
        return mel_to_hz(xp, xp.asarray(mel, dtype=xp.float64), htk).item()
    if htk:
        return _HTK_HZ * xp.expm1(mel / _HTK_MEL)
    above = _KNEE_HZ * xp.exp((mel - _KNEE_MEL) * _LOG_PER_MEL)
    return xp.where(mel > _KNEE_MEL, above, mel * (_KNEE_HZ / _KNEE_MEL))


def mel_frequencies(xp: Any, n_mels: int, f_min: float, f_max: float, htk: bool, dtype: Any) -> Any:
    low, high = hz_to_mel(xp, xp.asarray([f_min, f_max], dtype=dtype), htk)
    return mel_to_hz(xp, xp.linspace(low, high, n_mels, dtype=dtype), htk)


def fft_frequencies(xp: Any, sr: float, n_fft: int, dtype: Any) -> Any:
    return xp.linspace(0, sr / 2, n_fft // 2 + 1, dtype=dtype)


def filter_bank(
    xp: Any,
    sr: float,
    n_fft: int,
    n_mels: int,
    f_min: float,
    f_max: float | None,
    htk: bool,
    norm: Any,
    dtype: Any,
) -> Any:
    """Triangles over the FFT's bins, each from one mel point over the next to the third."""
    points = mel_frequencies(xp, n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk, dtype)[:, None]
    start, peak, end = points[:-2], points[1:-1], points[2:]
    bins = fft_frequencies(xp, sr, n_fft, dtype)
    triangles = xp.clip(xp.minimum((bins - start) / (peak - start), (end - bins) / (end - peak)), 0)
    if norm == "slaney":
        return triangles * 2 / (end - start)
    if isinstance(norm, (int, float)):
        return triangles / xp.clip(xp.linalg.vector_norm(triangles, ord=norm, axis=-1, keepdims=True), 1e-12)
    return triangles


def power_to_db(xp: Any, spect: Any, ref_value: float, amin: float, top_db: float | None) -> Any:
    decibels = 10 * (xp.log10(xp.clip(spect, amin)) - math.log10(max(ref_value, amin)))
    return decibels if top_db is None else xp.maximum(decibels, xp.max(decibels) - top_db)


def dct_matrix(xp: Any, n_mfcc: int, n_mels: int, norm: str | None, dtype: Any) -> Any:
    """The DCT-II, with one coefficient a column."""
    orders, samples = xp.arange(n_mfcc, dtype=dtype), xp.arange(n_mels, dtype=dtype)[:, None]
    cosines = xp.cos((samples + 0.5) * orders * (math.pi / n_mels))
    if norm is None:
        return 2 * cosines
    return xp.where(orders == 0, cosines, cosines * math.sqrt(2)) / math.sqrt(n_mels)
