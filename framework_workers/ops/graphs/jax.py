"""Segments and graphs."""

from __future__ import annotations

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.jax import keys
from framework_workers.ops.graphs.conventions import receiver_count, sampled_edges
from framework_workers.ops.graphs.formulas import message

_REDUCTIONS = {
    "sum": jax.ops.segment_sum,
    "mean": jax.ops.segment_sum,
    "max": jax.ops.segment_max,
    "min": jax.ops.segment_min,
}


def _reduced(rows: Array, ids: Array, count: int, reduce_op: str) -> Array:
    """A row that receives nothing is 0, and the mean of integers is truncated."""
    ids = ids.reshape(-1)
    out = _REDUCTIONS[reduce_op](rows, ids, count)
    sizes = jax.ops.segment_sum(jnp.ones_like(ids), ids, count).reshape(count, *[1] * (rows.ndim - 1))
    if reduce_op == "mean":
        return jax.lax.div(out, jnp.maximum(sizes, 1).astype(out.dtype))
    return jnp.where(sizes > 0, out, 0)


def segment(data: Array, segment_ids: Array, reduce_op: str) -> Array:
    return _reduced(data, segment_ids, int(segment_ids.max(initial=-1)) + 1, reduce_op)


def send_u_recv(x: Array, src_index: Array, dst_index: Array, reduce_op: str, out_size: Any) -> Array:
    return _reduced(x[src_index.reshape(-1)], dst_index, receiver_count(out_size, len(x)), reduce_op)


def send_ue_recv(
    x: Array, y: Array, src_index: Array, dst_index: Array, message_op: str, reduce_op: str, out_size: Any
) -> Array:
    messages = message(x[src_index.reshape(-1)], y, message_op)
    return _reduced(messages, dst_index, receiver_count(out_size, len(x)), reduce_op)


def sample_neighbors(
    row: Array, colptr: Any, input_nodes: Any, sample_size: int, eids: Any, return_eids: bool
) -> list[Array]:
    draws = itertools.count()

    def permutation(count: int) -> list[int]:
        return jax.random.permutation(jax.random.fold_in(keys.key(), next(draws)), count).tolist()

    edges, counts = sampled_edges(colptr, input_nodes, sample_size, permutation)
    index = jnp.asarray(edges, jnp.int64)
    results = [row.reshape(-1)[index], jnp.asarray(counts, jnp.int32)]
    return [*results, eids.reshape(-1)[index]] if return_eids else results
