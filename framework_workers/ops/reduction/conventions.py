"""The defaults of Paddle's medians, histograms and integrals."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.axes import as_rows


def ranked_rows(xp: Any, x: Any, axis: Any) -> Any:
    """`as_rows` for medians and quantiles. Those of no elements are NaN, so an empty row gets one NaN."""
    rows = as_rows(xp, x, axis)
    return rows if rows.shape[-1] else rows.mean(-1)[..., None]


def median_arguments(x: Any, axis: Any, mode: str | None, input: Any, dim: Any) -> tuple[Any, Any, str]:
    """The tensor, axis and mode. A call that uses one of torch's keywords gets torch's mode by default."""
    default = "avg" if input is None and dim is ... else "min"
    return x if input is None else input, axis if dim is ... else dim, mode or default


def median_is_averaged(mode: str) -> bool:
    if mode not in ("avg", "min"):
        raise ValueError(f"mode must be 'avg' or 'min', not {mode!r}")
    return mode == "avg"


def histogram_range(x: Any, low: float, high: float) -> tuple[float, float]:
    """A range of no width stands for that of the data, which is widened by 1 if it has none either."""
    if low > high:
        raise ValueError(f"min={low} is above max={high}")
    if low == high and 0 not in x.shape:
        low, high = float(x.min()), float(x.max())
    return (low - 1, high + 1) if low == high else (low, high)


def trapezoid_step(x: Any, dx: Any) -> Any:
    """The distance between samples, for where `x` does not give their positions."""
    if x is not None and dx is not None:
        raise ValueError("x and dx cannot both be given")
    return 1.0 if dx is None else number(dx)
