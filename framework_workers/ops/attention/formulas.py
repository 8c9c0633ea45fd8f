"""Attention under each kind of mask, and rotary position embeddings."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.attention.conventions import check_heads, score_scale
from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.dropout import dropout_factor
from framework_workers.ops.shared.formulas import accumulating, halved, indicator


def masked_softmax(xp: Any, x: Any, *masks: Any) -> Any:
    """A float mask is added. Any other is true where an element takes part."""
    for mask in masks:
        if mask is not None:
            x = x + mask if xp.is_floating(mask) else xp.where(mask != 0, x, -math.inf)
    return xp.softmax(x, -1)


def causal_mask(xp: Any, queries: int, keys: int) -> Any:
    """True where a query may see a key: at its own position or an earlier one."""
    return xp.arange(queries)[:, None] >= xp.arange(keys)


def shared_heads(xp: Any, x: Any, heads: int) -> Any:
    """Keys or values with each head repeated for the query heads that share it."""
    return x if x.shape[-3] in (0, heads) else xp.repeat(x, heads // x.shape[-3], -3)


def attend(xp: Any, query: Any, key: Any, value: Any, scale: float | None, *masks: Any) -> Any:
    """Attention on tensors that end in (heads, sequence, features)."""
    key, value = (shared_heads(xp, each, query.shape[-3]) for each in (key, value))
    scores = query @ xp.swapaxes(key, -1, -2) * score_scale(scale, query.shape[-1])
    return masked_softmax(xp, scores, *masks) @ value


def _attend_by_sequence(xp: Any, query: Any, key: Any, value: Any, scale: float | None, *masks: Any) -> Any:
    """`attend` for tensors that have the sequence axis before the heads, as Paddle's do."""
    query, key, value = (xp.swapaxes(each, -2, -3) for each in (query, key, value))
    return xp.swapaxes(attend(xp, query, key, value, scale, *masks), -2, -3)


@accumulating
def scaled_dot_product_attention(
    xp: Any,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any,
    dropout_p: float,
    is_causal: bool,
    training: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    dropout_factor(dropout_p, training)
    check_heads(query, key, value, enable_gqa)
    if query.ndim == 3:
        return scaled_dot_product_attention(
            xp,
            query[None],
            key[None],
            value[None],
            attn_mask,
            dropout_p,
            is_causal,
            training,
            scale,
            enable_gqa,
        )[0]
    mask = causal_mask(xp, query.shape[1], key.shape[1]) if is_causal else attn_mask
    return _attend_by_sequence(xp, query, key, value, scale, mask)


@accumulating
def flashmask_attention(
    xp: Any,
    query: Any,
    key: Any,
    value: Any,
    startend_row_indices: Any,
    dropout: float,
    causal: bool,
    window_size: Any,
    training: bool,
    softmax_scale: float | None,
) -> Any:
    dropout_factor(dropout, training)
    rows, columns = xp.arange(query.shape[1])[:, None], xp.arange(key.shape[1])
    masks = [rows + key.shape[1] - query.shape[1] >= columns] if causal else []
    if window_size is not None:
        window = ints(window_size)
        masks += [columns >= rows - window[0], columns <= rows + window[-1]]
    if startend_row_indices is not None:
        count = startend_row_indices.shape[-1]
        before = [
            rows < shared_heads(xp, startend_row_indices[:, :, None, :, at], query.shape[2])
            for at in range(count)
        ]
        if count == 1:
            masks += before
        elif count == 2 and not causal:
            masks += [before[0], ~before[1]]
        else:
            masks += [before[at] | ~before[at + 1] for at in range(0, count, 2)]
    return _attend_by_sequence(xp, query, key, value, softmax_scale, *masks)


@accumulating
def sparse_attention(
    xp: Any,
    query: Any,
    key: Any,
    value: Any,
    sparse_csr_offset: Any,
    sparse_csr_columns: Any,
    key_padding_mask: Any,
    attn_mask: Any,
) -> Any:
    stored, offsets = xp.arange(sparse_csr_columns.shape[-1]), sparse_csr_offset[..., None]
    in_row = (offsets[..., :-1, :] <= stored) & (stored < offsets[..., 1:, :])
    in_column = indicator(xp, sparse_csr_columns, key.shape[-2])
    masks = [xp.astype(in_row, xp.float32) @ xp.astype(in_column, xp.float32), attn_mask]
    if key_padding_mask is not None:
        masks.append(key_padding_mask[:, None, None, :])
    return attend(xp, query, key, value, None, *(mask != 0 for mask in masks if mask is not None))


@accumulating
def variable_length_attention(
    xp: Any,
    query: Any,
    key: Any,
    value: Any,
    kv_seq_lens: Any,
    mask: Any,
    scale: float | None,
    causal: bool,
) -> Any:
    """The mask may be larger than the scores, as it is made for the longest sequence."""
    queries, keys = query.shape[2], key.shape[2]
    masks = [
        xp.arange(keys) < kv_seq_lens.reshape(-1, 1, 1, 1),
        None if mask is None else mask[..., :queries, :keys],
        causal_mask(xp, queries, keys) if causal else None,
    ]
    return attend(xp, query, key, value, scale, *masks)


@accumulating
def softmax_mask_fuse(xp: Any, x: Any, mask: Any) -> Any:
    return masked_softmax(xp, x, mask)


@accumulating
def softmax_mask_fuse_upper_triangle(xp: Any, x: Any) -> Any:
    return masked_softmax(xp, x, causal_mask(xp, *x.shape[-2:]))


@accumulating
def rotary_position_embedding(
    xp: Any,
    q: Any,
    k: Any,
    v: Any,
    sin: Any,
    cos: Any,
    position_ids: Any,
    use_neox_rotary_style: bool,
    time_major: bool,
    rotary_emb_base: float,
) -> Any:
    """Paddle's "neox" style pairs neighbours. The other pairs the first half with the second."""
    length, width = q.shape[0 if time_major else 1], q.shape[-1]
    if sin is None or cos is None:
        exponents = xp.astype(xp.arange(width) // 2 * 2, xp.float64) / width
        angles = xp.arange(length)[:, None] / rotary_emb_base**exponents
        sin, cos = xp.astype(xp.sin(angles), q.dtype), xp.astype(xp.cos(angles), q.dtype)
    positions = xp.arange(length)[None] if position_ids is None else position_ids

    def at_positions(table: Any) -> Any:
        rows = (table if table.ndim == 2 else table[0, :, 0])[positions][:, :, None]
        return xp.swapaxes(rows, 0, 1) if time_major else rows

    def rotated(x: Any) -> Any:
        if use_neox_rotary_style:
            turned = xp.stack([-x[..., 1::2], x[..., ::2]], axis=-1).reshape(x.shape)
        else:
            first, second = halved(x)
            turned = xp.concatenate([-second, first], axis=-1)
        return x * at_positions(cos) + turned * at_positions(sin)

    return tuple(None if x is None else rotated(x) for x in (q, k, v))


def longest_sequences(xp: Any, seq_lens_encoder: Any, seq_lens_decoder: Any, batch_size: Any) -> Any:
    """The length of `batch_size` is the size of the batch."""
    return tuple(xp.max(each[: len(batch_size)]).reshape(1) for each in (seq_lens_encoder, seq_lens_decoder))
