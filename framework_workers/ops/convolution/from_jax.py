"""Translates JAX's convolutions into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.translations import dilated, in_preferred_dtype, padded
from framework_workers.spec import Unsupported


def general_convolution(
    xp: Any,
    op: Any,
    x: Any,
    weight: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    preferred_element_type: Any,
    lhs_dilation: Any = None,
    dimension_numbers: Any = None,
) -> Any:
    """The input is dilated and padded beforehand. A convolution along one axis is computed as along two."""
    rank = weight.ndim - 2
    if rank not in (1, 2, 3):
        raise Unsupported("a convolution is bound only along one, two or three axes")
    of_input, of_weight, of_result = _axis_orders(dimension_numbers, rank)
    x, weight = xp.transpose(x, of_input), xp.transpose(weight, of_weight)
    stride, dilation = list(stride), list(dilation) if isinstance(dilation, (list, tuple)) else [1] * rank
    for axis, step in enumerate(lhs_dilation or (), start=2):
        x = dilated(xp, x, axis, step)
    if isinstance(padding, str):
        extents = [(length - 1) * step + 1 for length, step in zip(weight.shape[2:], dilation, strict=True)]
        padding = [_named_padding(padding, *each) for each in zip(x.shape[2:], extents, stride, strict=True)]
    for axis, (before, after) in enumerate(padding, start=2):
        x = padded(xp, x, axis, before, after)

    def convolve(x: Any, weight: Any) -> Any:
        if rank > 1:
            return op(x=x, weight=weight, stride=stride, padding=0, dilation=dilation)
        x, weight = xp.expand_dims(x, 2), xp.expand_dims(weight, 2)
        return op(x=x, weight=weight, stride=[1, *stride], padding=0, dilation=[1, *dilation])[:, :, 0]

    result = in_preferred_dtype(xp, convolve, [x, weight], preferred_element_type)
    return xp.transpose(result, [of_result.index(axis) for axis in range(rank + 2)])


def _axis_orders(layouts: Any, rank: int) -> list[list[int]]:
    """For the input, the weight and the result, where each axis of the order NCHW or OIHW stands."""
    if layouts is None:
        return [list(range(rank + 2))] * 3
    spatial = [letter for letter in layouts[1] if letter not in "OI"]
    return [
        [layout.index(letter) for letter in (*first_two, *spatial)]
        for layout, first_two in zip(layouts, ("NC", "OI", "NC"), strict=True)
    ]


def _named_padding(name: str, length: int, extent: int, stride: int) -> tuple[int, int]:
    if name.upper() == "VALID":
        return 0, 0
    total = max((-(-length // stride) - 1) * stride + extent - length, 0)
    smaller, larger = total // 2, total - total // 2
    return (larger, smaller) if name.upper() == "SAME_LOWER" else (smaller, larger)


def convolve(xp: Any, op: Any, x: Any, weight: Any, mode: Any) -> Any:
    longer, shorter = (x, weight) if x.shape[0] >= weight.shape[0] else (weight, x)
    return _slide(xp, op, longer, xp.flip(shorter, [0]), mode)


def correlate(xp: Any, op: Any, x: Any, weight: Any, mode: Any) -> Any:
    if x.shape[0] >= weight.shape[0]:
        return _slide(xp, op, x, xp.conj(weight), mode)
    return xp.flip(_slide(xp, op, xp.conj(weight), x, mode), [0])


def _slide(xp: Any, op: Any, longer: Any, shorter: Any, mode: str) -> Any:
    reach = shorter.shape[0] - 1
    before, after = {"valid": (0, 0), "same": (reach - reach // 2, reach // 2), "full": (reach, reach)}[mode]
    signal = xp.reshape(padded(xp, longer, 0, before, after), (1, 1, -1))
    return op(x=signal, weight=xp.reshape(shorter, (1, 1, -1)))[0, 0]
