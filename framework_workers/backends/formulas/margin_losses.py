"""Losses that ask for a margin between scores or distances."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.formulas.layers import accumulating, affine, indicator, pick
from framework_workers.backends.formulas.losses import reduced
from framework_workers.backends.formulas.normalization import norm

_NORM_GUARD = 1e-11


@accumulating
def margin_ranking_loss(xp: Any, input: Any, other: Any, label: Any, margin: float, reduction: str) -> Any:
    return reduced(xp, xp.relu(label * (other - input) + margin), reduction)


@accumulating
def hinge_embedding_loss(xp: Any, input: Any, label: Any, margin: float, reduction: str) -> Any:
    return reduced(
        xp, xp.where(label == 1, input, 0) + xp.where(label == -1, xp.relu(margin - input), 0), reduction
    )


@accumulating
def cosine_embedding_loss(
    xp: Any, input1: Any, input2: Any, label: Any, margin: float, reduction: str
) -> Any:
    first, second = (xp.sum(each * each, axis=-1) + _NORM_GUARD for each in (input1, input2))
    cosine = xp.sum(input1 * input2, axis=-1) / xp.sqrt(first * second)
    losses = xp.where(label == 1, 1 - cosine, 0) + xp.where(label == -1, xp.relu(cosine - margin), 0)
    return reduced(xp, losses, reduction)


@accumulating
def triplet_margin_loss(
    xp: Any,
    input: Any,
    positive: Any,
    negative: Any,
    margin: float,
    swap: bool,
    reduction: str,
    p: float = 2,
    epsilon: float = 1e-6,
) -> Any:
    def distance(x: Any, y: Any) -> Any:
        return norm(xp, x - y + epsilon, p, -1, keepdims=False)

    apart = distance(input, negative)
    if swap:
        apart = xp.minimum(apart, distance(positive, negative))
    return reduced(xp, xp.relu(distance(input, positive) - apart + margin), reduction)


@accumulating
def multi_margin_loss(
    xp: Any, input: Any, label: Any, p: int, margin: float, weight: Any, reduction: str
) -> Any:
    if input.shape[1] == 0:
        raise ValueError("there are no classes")
    label = label.reshape(-1)
    short = xp.relu(margin - pick(xp, input, label)[:, None] + input) ** p
    losses = xp.mean(xp.where(indicator(xp, label, input.shape[1]), 0, short), axis=1)
    return reduced(xp, affine(losses, None if weight is None else weight[label]), reduction)


@accumulating
def multi_label_margin_loss(xp: Any, input: Any, label: Any, reduction: str) -> Any:
    """A row's labels end at its first -1."""
    classes, listed = input.shape[1], xp.cumsum(label < 0, 1) == 0
    is_target = xp.any(indicator(xp, label, classes) & listed[..., None], axis=1)
    targets = xp.take_along_axis(input, xp.where(listed, label, 0), 1)
    short = xp.relu(1 - targets[:, :, None] + input[:, None, :])
    counted = listed[:, :, None] & ~is_target[:, None, :]
    return reduced(xp, xp.sum(xp.where(counted, short, 0), axis=(1, 2)) / classes, reduction)
