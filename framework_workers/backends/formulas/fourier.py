"""The frequencies of Fourier transforms."""

from __future__ import annotations

from typing import Any


def frequencies(xp: Any, n: int, d: float, dtype: Any, onesided: bool) -> Any:
    function = xp.fft.rfftfreq if onesided else xp.fft.fftfreq
    return function(n, d, dtype=xp.float32 if dtype is None else dtype)
