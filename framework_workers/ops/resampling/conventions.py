"""What `nn.interpolate` and `nn.pad` are asked for, and which input positions make each output position."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.windows import Pair, Taps, channel_axis, per_axis, round_to_float32

_SPATIAL_RANKS_BY_MODE = {
    "nearest": (1, 2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "trilinear": (3,),
}
_CUBIC_A = -0.75
"""The parameter `a` of Keys' cubic kernel."""


def pad_widths(ndim: int, pad: Any, mode: str, data_format: str | None, from_left: bool) -> list[Pair]:
    """`nn.pad`'s padding for every axis. What the list means depends on its length."""
    numbers = ints(pad)
    pairs = list(zip(numbers[::2], numbers[1::2], strict=True))
    if pairs and len(pairs) == ndim - 2:
        widths = [(0, 0), *reversed(pairs)]
        widths.insert(channel_axis(data_format, ndim), (0, 0))
        return widths
    if len(pairs) > ndim or (pairs and mode != "constant"):
        raise ValueError(f"{len(numbers)} paddings do not suit {ndim} dimension(s) in mode {mode}")
    return pairs if len(pairs) == ndim and from_left else [(0, 0)] * (ndim - len(pairs)) + pairs[::-1]


@dataclass(frozen=True, slots=True)
class Resize:
    axis: int
    """Where the channels are."""
    lengths: list[int]
    sizes: list[int]
    scales: list[float] | None
    """The factors that place the samples, or None where the sizes do."""
    mode: str
    align_corners: bool
    from_origin: bool
    """Paddle's `align_mode=1`: sample at `ratio * index`, with no shift by half a pixel."""
    antialias: bool

    @property
    def ratios(self) -> list[float]:
        """How far apart the samples lie in the input."""
        axes = zip(self.lengths, self.sizes, strict=True)
        if self.align_corners:
            return [(length - 1) / (size - 1) if size > 1 else 0.0 for length, size in axes]
        return (
            [1 / scale for scale in self.scales] if self.scales else [length / size for length, size in axes]
        )

    def nearest(self) -> list[list[int]]:
        """Paddle and torch both find the pixel in float32, which decides a sample on a pixel's edge."""
        return [
            [min(int(round_to_float32(at * round_to_float32(ratio))), length - 1) for at in range(size)]
            for length, size, ratio in zip(self.lengths, self.sizes, self.ratios, strict=True)
        ]

    def taps(self) -> list[Taps]:
        shift = 0.0 if self.align_corners or self.from_origin else 0.5
        around = _cubic if self.mode == "bicubic" else _linear
        return [
            [
                [
                    (min(max(source, 0), length - 1), weight)
                    for source, weight in around((at + shift) * ratio - shift)
                ]
                for at in range(size)
            ]
            for length, size, ratio in zip(self.lengths, self.sizes, self.ratios, strict=True)
        ]


def _linear(position: float) -> list[tuple[int, float]]:
    left = math.floor(position)
    return [(left, left + 1 - position), (left + 1, position - left)]


def _cubic(position: float) -> list[tuple[int, float]]:
    """Keys' cubic convolution."""
    taps = []
    for source in range(math.floor(position) - 1, math.floor(position) + 3):
        t = abs(source - position)
        near, far = ((_CUBIC_A + 2) * t - _CUBIC_A - 3) * t * t + 1, _CUBIC_A * (t - 1) * (t - 2) ** 2
        taps.append((source, near if t <= 1 else far))
    return taps


def resize(
    shape: Sequence[int],
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool,
    align_mode: Any,
    data_format: Any,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Resize:
    """Check `nn.interpolate`'s arguments, and work out the output's size."""
    if type(align_mode) is not int:  # The second documented signature, which is torch's, by position.
        recompute_scale_factor, antialias = align_mode, antialias or data_format is True
        align_mode, data_format = 0, data_format if isinstance(data_format, str) else None
    mode, axis = mode.lower(), channel_axis(data_format, len(shape))
    lengths = [length for at, length in enumerate(shape) if at not in (0, axis)]
    if len(lengths) not in _SPATIAL_RANKS_BY_MODE.get(mode, ()):
        raise ValueError(f"there is no mode {mode} for {len(shape)} dimension(s)")
    if (align_corners and mode == "nearest") or (antialias and mode not in ("bilinear", "bicubic")):
        raise ValueError(f"mode {mode} does not take these options")
    scales = None
    if size is not None:
        sizes = per_axis(size, len(lengths))
    else:
        factors = scale_factor if isinstance(scale_factor, (list, tuple)) else [scale_factor] * len(lengths)
        factors = [float(number(factor)) for factor in factors]
        sizes = [int(length * factor) for length, factor in zip(lengths, factors, strict=True)]
        scales = None if recompute_scale_factor or sizes == lengths else factors
    if min(*lengths, *sizes) < 1:
        raise ValueError(f"the size {lengths} cannot be resampled to {sizes}")
    from_origin = align_mode == 1 and mode.endswith("linear") and not align_corners
    return Resize(
        axis, lengths, sizes, scales, mode, align_corners and mode != "area", from_origin, antialias
    )
