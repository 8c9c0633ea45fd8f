"""Segments and graphs."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.graphs.conventions import receiver_count, sampled_edges
from framework_workers.ops.graphs.formulas import message

_REDUCTIONS = {"sum": "sum", "mean": "sum", "max": "amax", "min": "amin"}


def _reduced(rows: Tensor, ids: Tensor, count: int, reduce_op: str) -> Tensor:
    """A row that receives nothing is 0, and the mean of integers is truncated."""
    column = (-1, *[1] * (rows.ndim - 1))
    out = rows.new_zeros((count, *rows.shape[1:])).scatter_reduce(
        0, ids.reshape(column).expand_as(rows), rows, _REDUCTIONS[reduce_op], include_self=False
    )
    if reduce_op != "mean":
        return out
    sizes = torch.bincount(ids.reshape(-1), minlength=count).clamp(min=1).reshape(column).to(out.dtype)
    return torch.div(out, sizes, rounding_mode=None if out.is_floating_point() else "trunc")


def segment(data: Tensor, segment_ids: Tensor, reduce_op: str) -> Tensor:
    return _reduced(data, segment_ids, int(segment_ids.max()) + 1 if len(segment_ids) else 0, reduce_op)


def send_u_recv(x: Tensor, src_index: Tensor, dst_index: Tensor, reduce_op: str, out_size: Any) -> Tensor:
    return _reduced(x[src_index.reshape(-1)], dst_index, receiver_count(out_size, len(x)), reduce_op)


def send_ue_recv(
    x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str, reduce_op: str, out_size: Any
) -> Tensor:
    messages = message(x[src_index.reshape(-1)], y, message_op)
    return _reduced(messages, dst_index, receiver_count(out_size, len(x)), reduce_op)


def sample_neighbors(
    row: Tensor, colptr: Any, input_nodes: Any, sample_size: int, eids: Any, return_eids: bool
) -> list[Tensor]:
    edges, counts = sampled_edges(colptr, input_nodes, sample_size, lambda n: torch.randperm(n).tolist())
    results = [row.reshape(-1)[edges], torch.tensor(counts, dtype=torch.int32)]
    return [*results, eids.reshape(-1)[edges]] if return_eids else results
