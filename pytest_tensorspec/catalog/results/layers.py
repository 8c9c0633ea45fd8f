"""The shapes of encodings, gates and recurrent layers."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.results.common import (
    Shape,
    broadcast,
    halved,
    largest,
    length,
)


def encoded(x: TensorSpec, count: Any, spare: int) -> Shape:
    """With a further axis of `count`, or else as long as the largest element and `spare`."""
    count = -1 if count is None else length(count)
    return *x.shape, count if count >= 0 else largest(x) + spare


def swiglu(x: TensorSpec, y: Any) -> Shape:
    return halved(x) if y is None else broadcast(x, y)


def bags(weight: TensorSpec, indices: TensorSpec, offsets: TensorSpec | None) -> Shape:
    return (indices if offsets is None else offsets).shape[0], weight.shape[1]


def recurrent(x: TensorSpec, hx: Any, bidirectional: bool) -> list[Shape]:
    """The output at each step, and the last states."""
    states = [spec.shape for spec in specs_in(hx)]
    return [(*x.shape[:-1], states[0][-1] * (1 + bidirectional)), *states]
