"""Translates torch's losses into the catalog's."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from framework_workers.ops.losses.classification import class_weights
from framework_workers.ops.losses.formulas import reduced
from framework_workers.ops.shared.formulas import accumulating, indicator

_REDUCTIONS = ("none", "mean", "sum")


def numbered_reduction(op: Any, reduction: Any) -> Any:
    return op(reduction=_REDUCTIONS[reduction])


def smooth_l1_loss(xp: Any, op: Any, input: Any, label: Any, reduction: Any, delta: Any) -> Any:
    return op() if delta else reduced(xp, xp.abs(input - label), reduction)


def _in_rows(xp: Any, input: Any, label: Any) -> tuple[Any, Any]:
    """Scores as (rows, classes), and a class number for each row."""
    rows = xp.moveaxis(input, min(input.ndim - 1, 1), -1)
    count = math.prod(rows.shape[:-1])
    return xp.reshape(rows, (count, rows.shape[-1])), xp.reshape(xp.astype(label, xp.int64), (count,))


def _reduced_by_weight(xp: Any, losses: Any, weights: Any, reduction: Any, shape: Any) -> Any:
    """torch's mean is over the rows that count, and NaN where none does."""
    if reduction == "mean":
        return xp.sum(losses) / xp.sum(weights)
    return reduced(xp, xp.reshape(losses, tuple(shape)), reduction)


@accumulating
def nll_loss(xp: Any, op: Any, input: Any, label: Any, weight: Any, ignore_index: Any, reduction: Any) -> Any:
    rows, classes = _in_rows(xp, input, label)
    losses = op(input=rows, label=classes, weight=weight, reduction="none")
    weights = class_weights(xp, rows, classes, weight, ignore_index)
    return _reduced_by_weight(xp, losses, weights, reduction, label.shape)


@accumulating
def cross_entropy(
    xp: Any,
    op: Any,
    input: Any,
    label: Any,
    weight: Any,
    ignore_index: Any,
    reduction: Any,
    label_smoothing: Any,
) -> Any:
    """torch weighs each class's term, where Paddle weighs a whole row, and smooths with those weights too."""
    axis = min(input.ndim - 1, 1)
    if xp.is_floating(label):
        smoothed = (1 - label_smoothing) * label + label_smoothing / input.shape[axis]
        terms = xp.moveaxis(-xp.log_softmax(input, axis) * smoothed, axis, -1)
        return reduced(xp, xp.sum(terms if weight is None else terms * weight, axis=-1), reduction)
    rows, classes = _in_rows(xp, input, label)
    losses = op(input=rows, label=classes, weight=None, reduction="none", label_smoothing=0.0, axis=-1)
    weights = class_weights(xp, rows, classes, weight, ignore_index)
    losses = losses * weights
    if label_smoothing:
        terms = -xp.log_softmax(rows, -1)
        uniform = xp.mean(terms if weight is None else terms * weight, axis=-1)
        counted = xp.astype(classes != ignore_index, rows.dtype)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform * counted
    return _reduced_by_weight(xp, losses, weights, reduction, label.shape)


@accumulating
def nll_loss_forward(
    xp: Any, op: Any, input: Any, label: Any, weight: Any, reduction: Any, ignore_index: Any
) -> Any:
    """The second result is the sum of the rows' weights, which only a reduction works out."""
    total = xp.sum(class_weights(xp, *_in_rows(xp, input, label), weight, ignore_index))
    loss = nll_loss(xp, op, input, label, weight, ignore_index, _REDUCTIONS[reduction])
    return loss, xp.stop_gradient(total if reduction or input.ndim == 1 else xp.zeros_like(total))


@accumulating
def nll_loss_backward(
    xp: Any,
    grad_output: Any,
    input: Any,
    label: Any,
    weight: Any,
    reduction: Any,
    ignore_index: Any,
    total_weight: Any,
) -> Any:
    axis = min(input.ndim - 1, 1)
    factors = -grad_output * class_weights(xp, input, label, weight, ignore_index)
    factors = factors / total_weight if _REDUCTIONS[reduction] == "mean" else factors
    chosen = xp.astype(indicator(xp, label, input.shape[axis]), input.dtype)
    return xp.moveaxis(chosen * xp.expand_dims(factors, -1), -1, axis)


@accumulating
def loss_backward(
    xp: Any, op: Any, pull_back: Any, grad_output: Any, input: Any, label: Any, reduction: int
) -> Any:
    def loss(moved: Any) -> Any:
        return op(input=moved, label=label, reduction=_REDUCTIONS[reduction])

    return pull_back(loss, [input], grad_output)[0]


@accumulating
def weighted_loss_backward(
    xp: Any, op: Any, pull_back: Any, grad_output: Any, input: Any, label: Any, weight: Any, reduction: int
) -> Any:
    return loss_backward(xp, partial(op, weight=weight), pull_back, grad_output, input, label, reduction)


def numbered_smooth_l1_loss(xp: Any, op: Any, input: Any, label: Any, reduction: Any, delta: Any) -> Any:
    named = _REDUCTIONS[reduction]
    return smooth_l1_loss(xp, partial(op, reduction=named), input, label, named, delta)
