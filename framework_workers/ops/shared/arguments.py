"""Turns the forms in which Paddle takes numbers and dtypes into plain Python values."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import DTYPES, DType


def ints(value: Any) -> list[int]:
    """A number or a nest of numbers, which is what a `static` tensor or list of tensors becomes, as one list."""
    if isinstance(value, (list, tuple)):
        return [number for item in value for number in ints(item)]
    return [int(value)]


def number(value: Any) -> Any:
    """A number, or the only one in a nest."""
    while isinstance(value, (list, tuple)):
        (value,) = value
    return value


def dtype_description(dtype: Any) -> DType:
    """Our description of a framework's dtype."""
    return DTYPES[getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]]
