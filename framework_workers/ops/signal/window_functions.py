"""Window functions. Each gives its symmetric form from `t`, the samples' distances from the middle."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any


def _reach(t: Any) -> Any:
    """The distances as shares of the outermost one."""
    return abs(t) * 2 / (len(t) - 1)


def _cosine_sum(xp: Any, t: Any, weights: tuple[float, ...]) -> Any:
    return sum(weight * xp.cos(order * math.pi * _reach(t)) for order, weight in enumerate(weights))


def _bartlett(xp: Any, t: Any) -> Any:
    return 1 - _reach(t)


def _triang(xp: Any, t: Any) -> Any:
    return 1 - abs(t) / ((len(t) + 1) // 2)


def _cosine(xp: Any, t: Any) -> Any:
    return xp.cos(math.pi * t / len(t))


def _bohman(xp: Any, t: Any) -> Any:
    angle = math.pi * _reach(t)
    return xp.where(_reach(t) < 1, ((math.pi - angle) * xp.cos(angle) + xp.sin(angle)) / math.pi, 0)


def _general_gaussian(xp: Any, t: Any, power: float, width: float) -> Any:
    return xp.exp(-(abs(t / width) ** (2 * power)) / 2)


def _gaussian(xp: Any, t: Any, width: float) -> Any:
    return _general_gaussian(xp, t, 1, width)


def _exponential(xp: Any, t: Any, center: float | None = None, tau: float = 1.0) -> Any:
    return xp.exp(-abs(t if center is None else t - t[0] - center) / tau)


def _kaiser(xp: Any, t: Any, beta: float) -> Any:
    return xp.i0(beta * xp.sqrt(xp.clip(1 - _reach(t) ** 2, 0))) / xp.i0(xp.full_like(t, beta))


def _tukey(xp: Any, t: Any, alpha: float = 0.5) -> Any:
    if alpha <= 0:
        return xp.ones_like(t)
    return (1 - xp.cos(math.pi * xp.clip((1 - _reach(t)) / min(alpha, 1), 0, 1))) / 2


def _taylor(xp: Any, t: Any, lobes: int = 4, suppression: float = 30, norm: bool = True) -> Any:
    """A cosine series that holds the nearest `lobes` sidelobes `suppression` decibels down."""
    orders, level = range(1, lobes), math.acosh(10 ** (suppression / 20)) / math.pi
    zeros = [lobes * math.hypot(level, n - 0.5) / math.hypot(level, lobes - 0.5) for n in orders]
    window, middle = xp.ones_like(t), 1.0
    for m in orders:
        weight = (-1) ** (m + 1) * math.prod(1 - (m / zero) ** 2 for zero in zeros)
        weight /= math.prod(1 - (m / n) ** 2 for n in orders if n != m)
        window, middle = window + weight * xp.cos(2 * math.pi * m * t / len(t)), middle + weight
    return window / middle if norm else window


_WINDOWS: dict[str, Callable[..., Any]] = {
    "bartlett": _bartlett,
    "blackman": partial(_cosine_sum, weights=(0.42, 0.5, 0.08)),
    "bohman": _bohman,
    "cosine": _cosine,
    "exponential": _exponential,
    "gaussian": _gaussian,
    "general_gaussian": _general_gaussian,
    "hamming": partial(_cosine_sum, weights=(0.54, 0.46)),
    "hann": partial(_cosine_sum, weights=(0.5, 0.5)),
    "kaiser": _kaiser,
    "nuttall": partial(_cosine_sum, weights=(0.3635819, 0.4891775, 0.1365995, 0.0106411)),
    "taylor": _taylor,
    "triang": _triang,
    "tukey": _tukey,
}


def get_window(xp: Any, window: Any, win_length: int, fftbins: bool, dtype: Any) -> Any:
    """A periodic window is the symmetric one of one more sample, less its last."""
    name, *options = (window,) if isinstance(window, str) else window
    if name not in _WINDOWS:
        raise ValueError(f"there is no window {name!r}")
    if win_length <= 1:
        return xp.ones(win_length, dtype=dtype)
    length = win_length + bool(fftbins)
    return _WINDOWS[name](xp, xp.arange(length, dtype=dtype) - (length - 1) / 2, *options)[:win_length]
