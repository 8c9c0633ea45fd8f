"""Translates torch's pools and their backward operators into the catalog's."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import with_batch_axis
from framework_workers.spec import Unsupported


def pool(xp: Any, op: Any, x: Any, rank: Any) -> Any:
    """The positions of maxima are int64."""
    result = with_batch_axis(xp, op, x, rank)
    return (result[0], xp.astype(result[1], xp.int64)) if isinstance(result, (tuple, list)) else result


def max_pool(xp: Any, op: Any, x: Any, stride: Any, dilation: Any, rank: Any) -> Any:
    if set(ints(dilation)) != {1}:
        raise Unsupported("a max pool is bound only without dilation")
    return pool(xp, partial(op, stride=stride or None), x, rank)


def avg_pool(xp: Any, op: Any, x: Any, stride: Any, count_include_pad: Any, rank: Any) -> Any:
    return pool(xp, partial(op, stride=stride or None, exclusive=not count_include_pad), x, rank)


def lp_pool(xp: Any, op: Any, x: Any, ceil_mode: Any, rank: Any) -> Any:
    if ceil_mode:
        raise Unsupported("torch scales the partial windows of an Lp pool, and the catalog's op does not")
    return pool(xp, op, x, rank)


@accumulating
def avg_pool_backward(
    xp: Any, op: Any, pull_back: Any, grad_output: Any, x: Any, stride: Any, count_include_pad: Any, rank: Any
) -> Any:
    return pull_back(
        lambda moved: avg_pool(xp, op, moved, stride, count_include_pad, rank), [x], grad_output
    )[0]


@accumulating
def adaptive_avg_pool_backward(xp: Any, op: Any, pull_back: Any, grad_output: Any, x: Any, rank: Any) -> Any:
    to_size = partial(op, output_size=list(grad_output.shape[-rank:]))
    return pull_back(lambda moved: pool(xp, to_size, moved, rank), [x], grad_output)[0]


@accumulating
def max_pool_backward(xp: Any, grad_output: Any, x: Any, indices: Any) -> Any:
    """Each gradient goes to the position that its index names, within its channel."""
    channels, size = math.prod(x.shape[:-2]), math.prod(x.shape[-2:])
    places = xp.reshape(indices, (channels, -1)) + xp.expand_dims(xp.arange(channels) * size, 1)
    flat = xp.zeros((channels * size,), dtype=grad_output.dtype)
    return xp.reshape(
        xp.add_at(flat, (xp.reshape(places, (-1,)),), xp.reshape(grad_output, (-1,))), tuple(x.shape)
    )
