"""Losses over a choice among classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from framework_workers.ops.losses.formulas import logistic, reduced
from framework_workers.ops.shared.formulas import accumulating, affine, indicator, pick

RowLosses = Callable[[Any, Any], Any]
"""The cross entropy of logits, whose classes come last, with class numbers or with probabilities."""


def weighted_mean(xp: Any, losses: Any, weights: Any) -> Any:
    """Paddle gives 0, not NaN, where every label is ignored."""
    total = xp.sum(weights)
    return xp.sum(losses) / xp.where(total == 0, 1, total)


def _row_losses_from_log_probabilities(xp: Any, logs: Any, label: Any) -> Any:
    if label.ndim < logs.ndim:
        return -pick(xp, logs, label)
    return -xp.sum(label * logs, axis=-1)


@accumulating
def cross_entropy(
    xp: Any,
    input: Any,
    label: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "none",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    of_logits: RowLosses | None = None,
) -> Any:
    """Paddle's shapes, weights and means, around a framework's own `of_logits` where there is one."""
    scores, keeps_axis = xp.moveaxis(input, axis, -1), label.ndim == input.ndim
    classes = scores.shape[-1]
    label = xp.moveaxis(label, axis, -1) if keeps_axis else label[..., None]
    hard = label.shape[-1] != classes or not keeps_axis if label_smoothing else not soft_label
    counted = xp.ones(scores.shape[:-1], dtype=xp.bool_)
    if hard:
        label = xp.astype(xp.squeeze(label, -1), xp.int64).reshape(scores.shape[:-1])
        counted = label != ignore_index
        label = xp.where(counted, label, 0)
    if label_smoothing:
        label = xp.astype(indicator(xp, label, classes) if hard else label, scores.dtype)
        label = (1 - label_smoothing) * label + label_smoothing / classes
    if use_softmax and of_logits:
        losses = of_logits(scores, label)
    else:
        losses = _row_losses_from_log_probabilities(
            xp, xp.log_softmax(scores, -1) if use_softmax else xp.log(scores), label
        )
    weights = xp.astype(counted, losses.dtype)
    if weight is not None:  # A soft label weighs its whole loss by the expected weight.
        weights = weights * (weight[label] if label.ndim < scores.ndim else xp.sum(label * weight, axis=-1))
    losses = xp.where(counted, losses * weights, 0)
    # A negative ignore_index is documented to ignore nothing, so the plain mean counts every row.
    if reduction == "mean" and (weight is not None or ignore_index >= 0) and 0 not in input.shape:
        return weighted_mean(xp, losses, weights)
    return reduced(xp, xp.expand_dims(losses, axis) if keeps_axis or label_smoothing else losses, reduction)


def softmax_with_cross_entropy(
    xp: Any,
    logits: Any,
    label: Any,
    soft_label: bool,
    ignore_index: int,
    return_softmax: bool,
    axis: int,
    of_logits: RowLosses | None = None,
) -> Any:
    label = label if label.ndim == logits.ndim else xp.expand_dims(label, axis)
    losses = cross_entropy(
        xp, logits, label, ignore_index=ignore_index, soft_label=soft_label, axis=axis, of_logits=of_logits
    )
    return (losses, xp.softmax(logits, axis)) if return_softmax else losses


def class_weights(xp: Any, input: Any, label: Any, weight: Any, ignore_index: int) -> Any:
    """Each row's weight: that of its class, or 0 where its label is ignored."""
    counted = label != ignore_index
    return affine(
        xp.astype(counted, input.dtype), None if weight is None else weight[xp.where(counted, label, 0)]
    )


@accumulating
def nll_loss(xp: Any, input: Any, label: Any, weight: Any, ignore_index: int, reduction: str) -> Any:
    logs = xp.moveaxis(input, 1, -1)
    label = label.reshape(logs.shape[:-1])
    counted, weights = label != ignore_index, class_weights(xp, input, label, weight, ignore_index)
    losses = xp.where(counted, -pick(xp, logs, xp.where(counted, label, 0)) * weights, 0)
    return weighted_mean(xp, losses, weights) if reduction == "mean" else reduced(xp, losses, reduction)


@accumulating
def margin_cross_entropy(
    xp: Any,
    logits: Any,
    label: Any,
    margin1: float,
    margin2: float,
    margin3: float,
    scale: float,
    return_softmax: bool,
    reduction: str | None,
) -> Any:
    label = label.reshape(logits.shape[:-1])
    target = xp.cos(margin1 * xp.arccos(pick(xp, logits, label)) + margin2) - margin3
    scores = scale * xp.where(indicator(xp, label, logits.shape[-1]), target[..., None], logits)
    loss = reduced(xp, -pick(xp, xp.log_softmax(scores, -1), label)[..., None], reduction or "none")
    return (loss, xp.softmax(scores, -1)) if return_softmax else loss


@accumulating
def dice_loss(xp: Any, input: Any, label: Any, epsilon: float) -> Any:
    truth = xp.astype(indicator(xp, label[..., 0], input.shape[-1]), input.dtype)
    axes = tuple(range(1, input.ndim))
    return xp.mean(1 - 2 * xp.sum(input * truth, axis=axes) / (xp.sum(input + truth, axis=axes) + epsilon))


@accumulating
def npair_loss(xp: Any, anchor: Any, positive: Any, labels: Any, l2_reg: float) -> Any:
    alike = xp.astype(labels.reshape(-1, 1) == labels.reshape(-1), anchor.dtype)
    alike = alike / xp.sum(alike, axis=1, keepdims=True)
    losses = _row_losses_from_log_probabilities(xp, xp.log_softmax(anchor @ positive.T, -1), alike)
    return xp.mean(losses) + l2_reg / 4 * xp.mean(xp.sum(anchor * anchor + positive * positive, axis=1))


@accumulating
def hsigmoid_loss(
    xp: Any, input: Any, label: Any, num_classes: int, weight: Any, bias: Any, path_table: Any, path_code: Any
) -> Any:
    """The default tree is a heap whose leaves follow its inner nodes. A node of -1 lies past a path's end."""
    if path_table is None:
        heap = (label.reshape(-1, 1) + num_classes) >> xp.arange((num_classes - 1).bit_length())
        path_table, path_code = (heap >> 1) - 1, heap & 1
    on_path = xp.cumsum(path_table < 0, 1) == 0
    nodes = xp.where(on_path, path_table, 0)
    logits = xp.sum(weight[nodes] * input[:, None, :], axis=-1)
    logits = affine(logits, bias=None if bias is None else bias.reshape(-1)[nodes])
    losses = logistic(xp, logits, xp.astype(path_code != 0, input.dtype))
    return xp.sum(xp.where(on_path, losses, 0), axis=1, keepdims=True)


@accumulating
def adaptive_log_softmax_with_loss(
    xp: Any,
    input: Any,
    label: Any,
    head_weight: Any,
    tail_weights: Sequence[Sequence[Any]],
    cutoffs: Sequence[int],
    head_bias: Any,
) -> Any:
    head = xp.log_softmax(affine(input @ head_weight, bias=head_bias), -1)
    tails = [
        head[..., cutoffs[0] + at, None] + xp.log_softmax(input @ projection @ classes, -1)
        for at, (projection, classes) in enumerate(tail_weights)
    ]
    output = pick(xp, xp.concatenate([head[..., : cutoffs[0]], *tails], axis=-1), label)
    return output, -xp.mean(output)
