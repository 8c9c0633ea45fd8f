"""Formulas for elementwise and margin losses. Those over classes and sequences have modules of their own."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.normalization.formulas import norm
from framework_workers.ops.shared.formulas import accumulating, affine, indicator, pick

_NORM_GUARD = 1e-11


# Losses that compare a prediction with its label element by element.


def reduced(xp: Any, losses: Any, reduction: str) -> Any:
    """Apply a loss's `reduction` argument."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"unknown reduction {reduction!r}")
    return losses if reduction == "none" else xp.mean(losses) if reduction == "mean" else xp.sum(losses)


def softplus(xp: Any, x: Any) -> Any:
    """Exact for large `x` too, where torch's own turns linear."""
    return xp.logaddexp(x, xp.zeros_like(x))


def logistic(xp: Any, logit: Any, label: Any, pos_weight: Any = None) -> Any:
    """The binary cross entropy of `sigmoid(logit)`, element by element."""
    return affine(label * softplus(xp, -logit), pos_weight) + (1 - label) * softplus(xp, logit)


def identity_loss(xp: Any, x: Any, reduction: str | int) -> Any:
    return reduced(
        xp, x, reduction.lower() if isinstance(reduction, str) else ("sum", "mean", "none")[reduction]
    )


@accumulating
def l1_loss(xp: Any, input: Any, label: Any, reduction: str) -> Any:
    return reduced(xp, xp.abs(input - label), reduction)


@accumulating
def mse_loss(xp: Any, input: Any, label: Any, reduction: str) -> Any:
    return reduced(xp, xp.square(input - label), reduction)


@accumulating
def smooth_l1_loss(xp: Any, input: Any, label: Any, reduction: str, delta: float, is_huber: bool) -> Any:
    error = input - label
    losses = xp.where(xp.abs(error) <= delta, error * error / 2, delta * (xp.abs(error) - delta / 2))
    return reduced(xp, losses if is_huber else losses / delta, reduction)


@accumulating
def binary_cross_entropy(xp: Any, input: Any, label: Any, weight: Any, reduction: str) -> Any:
    """Paddle and torch both stop each logarithm at -100."""
    yes, no = xp.clip(xp.log(input), -100, None), xp.clip(xp.log1p(-input), -100, None)
    return reduced(xp, affine(-label * yes - (1 - label) * no, weight), reduction)


@accumulating
def binary_cross_entropy_with_logits(
    xp: Any, logit: Any, label: Any, weight: Any, reduction: str, pos_weight: Any
) -> Any:
    return reduced(xp, affine(logistic(xp, logit, label, pos_weight), weight), reduction)


@accumulating
def sigmoid_focal_loss(
    xp: Any, logit: Any, label: Any, normalizer: Any, alpha: float, gamma: float, reduction: str
) -> Any:
    missed = label * xp.sigmoid(-logit) + (1 - label) * xp.sigmoid(logit)
    losses = (alpha * label + (1 - alpha) * (1 - label)) * missed**gamma * logistic(xp, logit, label)
    return reduced(xp, losses if normalizer is None else losses / normalizer, reduction)


@accumulating
def log_loss(xp: Any, input: Any, label: Any, epsilon: float) -> Any:
    return -label * xp.log(input + epsilon) - (1 - label) * xp.log(1 - input + epsilon)


def reduced_divergence(xp: Any, losses: Any, reduction: str) -> Any:
    """`reduced`, with the further reduction `batchmean` of `kl_div`."""
    if reduction != "batchmean":
        return reduced(xp, losses, reduction)
    return xp.sum(losses) / losses.shape[0] if losses.ndim else losses


@accumulating
def kl_div(xp: Any, input: Any, label: Any, reduction: str, log_target: bool) -> Any:
    if log_target:
        return reduced_divergence(xp, xp.exp(label) * (label - input), reduction)
    return reduced_divergence(xp, label * (xp.log(xp.where(label == 0, 1, label)) - input), reduction)


def poisson_nll_loss(
    xp: Any, input: Any, label: Any, log_input: bool, full: bool, epsilon: float, reduction: str
) -> Any:
    losses = xp.exp(input) - label * input if log_input else input - label * xp.log(input + epsilon)
    if full:
        count = xp.where(label > 1, label, 1)
        stirling = count * xp.log(count) - count + xp.log(2 * math.pi * count) / 2
        losses = losses + xp.where(label > 1, stirling, 0)
    return reduced(xp, losses, reduction)


@accumulating
def gaussian_nll_loss(
    xp: Any, input: Any, label: Any, variance: Any, full: bool, epsilon: float, reduction: str
) -> Any:
    if variance.shape == input.shape[:-1] != input.shape:
        variance = variance[..., None]
    held = xp.stop_gradient(variance)  # The bound changes the value and lets the gradient through.
    variance = variance - held + xp.clip(held, epsilon, None)
    losses = xp.log(variance) + xp.square(input - label) / variance + full * math.log(2 * math.pi)
    return reduced(xp, losses / 2, reduction)


@accumulating
def soft_margin_loss(xp: Any, input: Any, label: Any, reduction: str) -> Any:
    return reduced(xp, softplus(xp, -xp.astype(label, input.dtype) * input), reduction)


@accumulating
def multi_label_soft_margin_loss(xp: Any, input: Any, label: Any, weight: Any, reduction: str) -> Any:
    return reduced(xp, xp.mean(affine(logistic(xp, input, label), weight), axis=-1), reduction)


# Losses that ask for a margin between scores or distances.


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
