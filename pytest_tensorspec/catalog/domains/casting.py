"""Rules for casts."""

from __future__ import annotations

from framework_workers.spec import DTYPES, DType, TensorSpec
from pytest_tensorspec.catalog.domains import Arguments, constrained, each_tensor

_REACH = 100


@each_tensor
def representable(spec: TensorSpec, call: Arguments, to: str = "dtype") -> TensorSpec:
    """Floats that an integer dtype can hold, as the cast of any other is undefined. For bool, some zeros."""
    target = call[to]
    if isinstance(target, str):
        target = DTYPES["int64" if target == "int" else target]
    dtype: DType = target.dtype if isinstance(target, TensorSpec) else target
    if dtype.kind == "bool":
        return constrained(spec, {"zero_ratio": 0.3, "low": -1, "high": 3})
    if dtype.kind != "int":
        return spec
    least = max(dtype.lowest, -_REACH)
    return constrained(spec, {"min": least, "max": _REACH, "real_min": least, "real_max": _REACH})
