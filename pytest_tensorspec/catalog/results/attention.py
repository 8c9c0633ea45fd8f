"""The shapes of attention's results and scores."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
)


def attended(query: TensorSpec, value: TensorSpec) -> Shape:
    return *query.shape[:-1], value.shape[-1]


def scores(query: TensorSpec, key: TensorSpec, steps: int) -> Shape:
    """One for each query and key. `steps` is the axis of the sequence."""
    return *query.shape[:-1], key.shape[steps]
