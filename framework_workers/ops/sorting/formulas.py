"""The positions of extremes, through the framework's own functions."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.axes import along_one_axis, reduced_shape


def position(xp: Any, x: Any, axis: Any, keepdim: bool, dtype: Any, function: str) -> Any:
    searched, at, _ = along_one_axis(x, axis)
    return xp.astype(getattr(xp, function)(searched, at), dtype).reshape(
        reduced_shape(x.shape, axis, keepdim)
    )
