"""Rules for products and contractions."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains import Arguments
from pytest_tensorspec.catalog.domains.common import slots, with_elements


def contracted_axes(value: Any, call: Arguments) -> Any:
    """Values for tensors that serve as tensordot's axes, which pair axes of equal length."""
    x, y = call["x"].shape, call["y"].shape
    if isinstance(value, TensorSpec):
        lists = [[None] * value.shape[-1]] * (value.shape[0] if value.ndim > 1 else 1)
    else:
        lists = [slots(item) for item in value]
    first, second = list(lists[0]), list(lists[:2][-1])
    for at in range(max(len(first), len(second))):
        shared = len(lists) == 1 or at >= min(len(first), len(second))
        given = [axes[at] if at < len(axes) else None for axes in (first, second)]
        if None not in given:
            continue
        pairs = [
            (i, j)
            for i in _candidates(given[0], first, len(x))
            for j in _candidates(given[1], second, len(y))
            if x[i] == y[j] and (i == j or not shared)
        ]
        for axes, axis in zip((first, second), pairs[0], strict=True):
            if at < len(axes):
                axes[at] = axis
    ignored = [0 for axes in lists[2:] for _ in axes]
    return with_elements(value, first + second + ignored)


def _candidates(given: int | None, taken: list[Any], ndim: int) -> list[int]:
    return [axis for axis in range(ndim) if axis not in taken] if given is None else [given]
