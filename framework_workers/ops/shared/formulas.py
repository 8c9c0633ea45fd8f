"""Building blocks of the formulas for layers and losses."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from framework_workers.spec.nests import leaves, map_leaves


def accumulating(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Compute half precision in float32, and round once to the dtype of the first float input."""

    @functools.wraps(formula)
    def widened(xp: Any, *args: Any, **kwargs: Any) -> Any:
        halves = (xp.float16, xp.bfloat16)

        def is_float(leaf: Any) -> bool:
            return hasattr(leaf, "shape") and xp.is_floating(leaf)

        def widen(leaf: Any) -> Any:
            return xp.astype(leaf, xp.float32) if is_float(leaf) and leaf.dtype in halves else leaf

        first = next(filter(is_float, leaves([*args, *kwargs.values()])), None)
        keywords = {name: map_leaves(widen, value) for name, value in kwargs.items()}
        result = formula(xp, *map_leaves(widen, args), **keywords)
        if first is None or first.dtype not in halves:
            return result
        return map_leaves(lambda leaf: xp.astype(leaf, first.dtype) if is_float(leaf) else leaf, result)

    return widened


def scale_gradient(xp: Any, x: Any, factor: Any) -> Any:
    """`x` itself, with its gradient multiplied by `factor`."""
    held = xp.stop_gradient(x)
    return held + (x - held) * factor


def affine(x: Any, weight: Any = None, bias: Any = None) -> Any:
    """`x * weight + bias`, of which either may be None."""
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def indicator(xp: Any, label: Any, classes: int) -> Any:
    """True at each label's place on a new last axis."""
    return label[..., None] == xp.arange(classes)


def pick(xp: Any, scores: Any, label: Any) -> Any:
    """Each label's element of the last axis."""
    return xp.take_along_axis(scores, label[..., None], -1)[..., 0]


def halved(x: Any) -> tuple[Any, Any]:
    """The two halves of the last axis."""
    half, odd = divmod(x.shape[-1], 2)
    if odd:
        raise ValueError(f"the last axis has the odd length {x.shape[-1]}")
    return x[..., :half], x[..., half:]
