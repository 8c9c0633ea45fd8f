"""Routing tokens to experts, and float8 in blocks, as Paddle documents them."""

from __future__ import annotations

import itertools
import math
from typing import Any

from framework_workers.spec import Unsupported

_BLOCK = 128
_LARGEST_E4M3 = 448.0
_NO_EXPERT = -1


def permute(
    xp: Any,
    hidden_states: Any,
    scale: Any,
    expert_routemap_topk: list[list[int]],
    expert_prob_topk: Any,
    num_experts: int,
    tokens_per_expert: list[int],
    padding_alignment: int,
) -> Any:
    """Each expert gets a stretch of rows: its tokens in their order, and then zeros up to the alignment."""
    padded = [math.ceil(count / padding_alignment) * padding_alignment for count in tokens_per_expert]
    starts = [0, *itertools.accumulate(padded)]
    rowmap = [[_NO_EXPERT] * num_experts for _ in expert_routemap_topk]
    counts, rows, tokens, slots = [0] * num_experts, [], [], []
    for token, experts in enumerate(expert_routemap_topk):
        for slot, expert in enumerate(experts):
            if expert != _NO_EXPERT:
                rowmap[token][expert] = starts[expert] + counts[expert]
                counts[expert] += 1
                rows.append(rowmap[token][expert])
                tokens.append(token)
                slots.append(slot)
    if counts != list(tokens_per_expert):
        raise Unsupported("the routing map does not give each expert the tokens that tokens_per_expert says")
    to_rows, of_tokens, of_slots = (xp.asarray(each, dtype=xp.int64) for each in (rows, tokens, slots))

    def placed(source: Any, *index: Any) -> Any:
        """Few ops take float8, and float32 holds all its values."""
        moved = (xp.astype(source, xp.float32) if xp.is_floating(source) else source)[index]
        zeros = xp.zeros((starts[-1], *moved.shape[1:]), dtype=moved.dtype)
        return xp.astype(xp.set_at(zeros, to_rows, moved), source.dtype)

    return (
        placed(hidden_states, of_tokens),
        xp.asarray(rowmap, dtype=xp.int32),
        placed(expert_prob_topk, of_tokens, of_slots),
        xp.zeros((0,)) if scale is None else placed(scale, of_tokens),
    )


def unpermute(
    xp: Any,
    hidden_states_unzipped: Any,
    zipped_expertwise_rowmap: Any,
    expert_routemap_topk: Any,
    token_prob_unzipped: Any,
    using_weighted_combine: bool,
) -> Any:
    """Each token is the sum of its experts' rows, and gets back its probability for each of them."""
    rowmap, experts = (xp.astype(each, xp.int64) for each in (zipped_expertwise_rowmap, expert_routemap_topk))
    probabilities = token_prob_unzipped.reshape((-1,))[rowmap]
    weights = xp.where(
        rowmap >= 0, probabilities if using_weighted_combine else xp.ones_like(probabilities), 0
    )
    states = xp.astype(hidden_states_unzipped, weights.dtype)
    tokens = sum(states[rowmap[:, at]] * weights[:, at, None] for at in range(rowmap.shape[1]))
    chosen = xp.take_along_axis(probabilities, xp.where(experts >= 0, experts, 0), 1)
    return xp.astype(tokens, hidden_states_unzipped.dtype), xp.where(experts >= 0, chosen, 0)


def dequantise(xp: Any, x: Any, x_scale: Any) -> Any:
    if not xp.is_floating(x_scale):
        raise Unsupported("no formula for packed ue8m0 scales")
    scales = xp.repeat(x_scale, _BLOCK, 1)[:, : x.shape[1]]
    return xp.astype(xp.astype(x, scales.dtype) * scales, xp.bfloat16)


def quantise(
    xp: Any,
    x: Any,
    epsilon: float,
    input_transpose: bool,
    output_scale_transpose: bool,
    return_transpose_only: bool,
    quant_method: str,
) -> Any:
    """Each block is scaled by the largest power of two that keeps it within float8, and then rounded."""
    height = {"1x128": 1, "128x128": _BLOCK}[quant_method]

    def in_blocks(matrix: Any) -> tuple[Any, Any]:
        rows, columns = matrix.shape
        if rows % max(height, 4) or columns % _BLOCK:
            raise Unsupported("no formula for blocks that need padding")
        blocks = xp.astype(matrix, xp.float32).reshape((rows // height, height, columns // _BLOCK, _BLOCK))
        peaks = xp.max(xp.abs(blocks), (1, 3))
        peaks = xp.where(peaks < epsilon, epsilon, peaks)
        room = _LARGEST_E4M3 / xp.where(peaks == 0, _LARGEST_E4M3, peaks)
        factors = room / xp.frexp(room)[0] / 2
        levels = xp.astype((blocks * factors[:, None, :, None]).reshape((rows, columns)), xp.float8_e4m3fn)
        return levels, 1 / (factors.T if output_scale_transpose else factors)

    if not input_transpose:
        return in_blocks(x)
    return in_blocks(x.T) if return_transpose_only else (*in_blocks(x), *in_blocks(x.T))
