"""Dense layers, embeddings and encodings."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.formulas import accumulating, affine, halved, scale_gradient


@accumulating
def linear(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    return affine(x @ weight, bias=bias)


@accumulating
def bilinear(xp: Any, x1: Any, x2: Any, weight: Any, bias: Any) -> Any:
    return affine(xp.einsum("ni,oij,nj->no", x1, weight, x2), bias=bias)


@accumulating
def embedding(
    xp: Any,
    x: Any,
    weight: Any,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
) -> Any:
    rows = weight[x]
    if max_norm:  # The table is rescaled in place, outside the graph.
        held = xp.stop_gradient(rows)
        norm = xp.linalg.vector_norm(held, ord=norm_type, axis=-1, keepdims=True)
        rows = rows - held + held * xp.where(norm > max_norm, max_norm / (norm + 1e-7), 1)
    if scale_grad_by_freq:
        counts = xp.add_at(xp.zeros_like(weight[:, 0]), (x,), xp.ones_like(rows[..., 0]))
        rows = scale_gradient(xp, rows, 1 / counts[x][..., None])
    return without_padding(xp, rows, x, padding_idx, weight.shape[0])


def without_padding(xp: Any, rows: Any, x: Any, padding_idx: int | None, length: int) -> Any:
    """Paddle gives zeros for the padding id, whatever the table holds."""
    if padding_idx is None:
        return rows
    if length and not -length <= padding_idx < length:
        raise IndexError(f"padding_idx {padding_idx} is out of range for {length} rows")
    padding = x == (padding_idx + length if padding_idx < 0 else padding_idx)
    return xp.where(padding[..., None], 0, rows)


@accumulating
def label_smooth(xp: Any, label: Any, prior_dist: Any, epsilon: float) -> Any:
    prior = 1 / max(label.shape[-1], 1) if prior_dist is None else prior_dist.reshape(-1)
    return (1 - epsilon) * label + epsilon * prior


def sequence_mask(xp: Any, x: Any, maxlen: Any, dtype: Any) -> Any:
    maxlen = number(maxlen)
    if maxlen is None or maxlen < 0:
        maxlen = 0 if 0 in x.shape else int(xp.max(x))
    return xp.astype(xp.arange(maxlen) < x[..., None], dtype)


def gather_tree(xp: Any, ids: Any, parents: Any) -> Any:
    """Follow each beam's parents back from the last step."""
    if 0 in ids.shape:
        return ids
    steps, beams = [ids[-1]], parents[-1]
    for step in reversed(range(len(ids) - 1)):
        steps.append(xp.take_along_axis(ids[step], beams, -1))
        beams = xp.take_along_axis(parents[step], beams, -1)
    return xp.stack(steps[::-1])


@accumulating
def swiglu(xp: Any, x: Any, y: Any) -> Any:
    gate, value = halved(x) if y is None else (x, y)
    return xp.silu(gate) * value
