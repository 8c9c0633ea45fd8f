"""The shapes of segment reductions and of messages."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.results.common import (
    Shape,
    broadcast_shapes,
    largest,
    length,
)


def segments(data: TensorSpec, segment_ids: TensorSpec) -> Shape:
    return largest(segment_ids) + 1, *data.shape[1:]


def messages(x: TensorSpec, src_index: TensorSpec, y: Any = None) -> Shape:
    """One for each edge."""
    return src_index.size, *broadcast_shapes(spec.shape[1:] for spec in specs_in((x, y)))


def received(x: TensorSpec, src_index: TensorSpec, out_size: Any, y: Any = None) -> Shape:
    nodes = 0 if out_size is None else length(out_size)
    return nodes if nodes > 0 else x.shape[0], *messages(x, src_index, y)[1:]
