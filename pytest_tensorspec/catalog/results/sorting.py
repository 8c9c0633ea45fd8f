"""The most that ops can return whose results' sizes depend on values."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    length,
)


def nonzero(x: TensorSpec) -> Shape:
    return x.size, x.ndim


def unique(x: TensorSpec, axis: Any = None) -> Shape:
    """For each of the indices, the inverse and the counts."""
    return (x.size if axis is None else x.shape[length(axis)],)
