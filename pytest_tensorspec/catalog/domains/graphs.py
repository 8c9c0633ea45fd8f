"""Rules for graphs."""

from __future__ import annotations

from framework_workers.ops.graphs.conventions import receiver_count
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, known, slots


@each_tensor
def node_count(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """An `out_size` with one row more than there are nodes."""
    return spec.with_values(call["x"].shape[0] + 1)


@each_tensor
def receivers(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Destinations of edges, each a row of the result."""
    count = receiver_count(known(call["out_size"]), call["x"].shape[0])
    return constrained(spec, {"low": 0, "high": max(count, 1)})


@each_tensor
def nodes(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Nodes of the graph that `colptr` describes."""
    return constrained(spec, {"low": 0, "high": call["colptr"].size - 1})


@each_tensor
def column_starts(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Shares out all edges, more to each later node."""
    count = len(slots(spec)) - 1
    return spec.with_values([call["row"].size * at**2 // count**2 for at in range(count + 1)])
