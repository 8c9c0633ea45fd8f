"""The sizes of a graph's results, and the edges that a sample takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework_workers.ops.shared.arguments import ints, number


def receiver_count(out_size: Any, nodes: int) -> int:
    """Without a positive `out_size`, there is a row for each node."""
    size = number(out_size) or 0
    return size if size > 0 else nodes


def sampled_edges(
    colptr: Any, input_nodes: Any, sample_size: int, permutation: Callable[[int], list[int]]
) -> tuple[list[int], list[int]]:
    """The positions of at most `sample_size` edges of each node, and how many each node got."""
    starts, edges, counts = ints(colptr), [], []
    for node in ints(input_nodes):
        chosen = permutation(starts[node + 1] - starts[node])[: None if sample_size < 0 else sample_size]
        edges += [starts[node] + at for at in chosen]
        counts.append(len(chosen))
    return edges, counts
