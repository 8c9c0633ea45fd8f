"""The masks and factors of dropout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.axes import axis_index

SATURATION = -1.7580993408473768599402175208123
"""SELU's limit on the left, which alpha dropout puts in the place of a dropped element."""


def probability(p: Any) -> float:
    p = float(number(p))
    if not 0 <= p <= 1:
        raise ValueError(f"p must lie between 0 and 1, not {p}")
    return p


def upscales(mode: str) -> bool:
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(f"unknown mode {mode!r}")
    return mode == "upscale_in_train"


def mask_shape(shape: Sequence[int], axis: Any) -> tuple[int, ...]:
    """The mask varies along `axis`, or along all axes for None, and is shared along the others."""
    if axis is None:
        return tuple(shape)
    varying = [axis_index(each, len(shape)) for each in ints(axis)]
    return tuple(length if at in varying else 1 for at, length in enumerate(shape))


def channel_axes(data_format: str, ndim: int) -> tuple[int, int]:
    """The axes of the batch and the channels."""
    if len(data_format) != ndim:
        raise ValueError(f"{data_format} does not describe {ndim} dimension(s)")
    return 0, data_format.index("C")


def alpha_affine(p: float) -> tuple[float, float]:
    """The slope and the intercept that give alpha dropout's result a mean of 0 and a variance of 1 again."""
    slope = ((1 - p) * (1 + p * SATURATION**2)) ** -0.5
    return slope, -slope * p * SATURATION
