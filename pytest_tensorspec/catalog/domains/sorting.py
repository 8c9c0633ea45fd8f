"""Inputs with equal elements, which random floats would never have, and counts that fit an axis."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, length_of


def _from_few_values(spec: TensorSpec, choices: int, unique: bool = False) -> TensorSpec:
    """Draws from that many neighbouring values of the dtype."""
    dtype = spec.dtype
    if dtype.kind != "float":
        return constrained(spec, {"low": 0, "high": choices, "unique": unique})
    last = min(dtype.ordinal(1.0) + choices - 1, dtype.ordinal(dtype.highest))
    return constrained(spec, {"min": 1.0, "max": dtype.from_ordinal(last), "unique": unique})


@each_tensor
def count(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """About half of the axis, for `topk`."""
    length = length_of(call, "x", -1 if call["axis"] is None else "axis")
    return spec.with_values(max(1, min((length + 1) // 2, 100)))


@each_tensor
def repeating(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Each value about twice along the axis."""
    return _from_few_values(spec, max(3, length_of(call, "x", "axis") // 2))


@each_tensor
def overlapping(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `isin`: so few values that some elements are found and some are not."""
    unique = bool(call["assume_unique"])
    return _from_few_values(spec, max(2 * call["test_x"].size, call["x"].size if unique else 0, 2), unique)
