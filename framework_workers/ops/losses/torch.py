"""Losses. torch's kernels hold weights constant, so those that Paddle differentiates are applied outside."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from framework_workers.backends.torch.namespace import TorchNamespace
from framework_workers.ops.losses import classification, formulas, sequences
from framework_workers.ops.shared.formulas import affine

_XP = TorchNamespace()


def smooth_l1_loss(input: Any, label: Any, reduction: str, delta: float, is_huber: bool) -> Any:
    if is_huber:
        return functional.huber_loss(input, label, reduction=reduction, delta=delta)
    return functional.smooth_l1_loss(input, label, reduction=reduction, beta=delta)


def binary_cross_entropy(input: Any, label: Any, weight: Any, reduction: str) -> Any:
    if weight is None:
        return functional.binary_cross_entropy(input, label, reduction=reduction)
    return formulas.reduced(
        _XP, functional.binary_cross_entropy(input, label, reduction="none") * weight, reduction
    )


def binary_cross_entropy_with_logits(
    logit: Any, label: Any, weight: Any, reduction: str, pos_weight: Any
) -> Any:
    each = functional.binary_cross_entropy_with_logits(logit, label, reduction="none", pos_weight=pos_weight)
    return formulas.reduced(_XP, affine(each, weight), reduction)


def kl_div(input: Any, label: Any, reduction: str, log_target: bool) -> Any:
    each = functional.kl_div(input, label, reduction="none", log_target=log_target)
    return formulas.reduced_divergence(_XP, each, reduction)


def soft_margin_loss(input: Any, label: Any, reduction: str) -> Any:
    return functional.soft_margin_loss(input, label.to(input.dtype), reduction=reduction)


def margin_ranking_loss(input: Any, other: Any, label: Any, margin: float, reduction: str) -> Any:
    input, other, label = torch.broadcast_tensors(input, other, label)
    return functional.margin_ranking_loss(input, other, label, margin, reduction=reduction)


def triplet_margin_loss(
    input: Any,
    positive: Any,
    negative: Any,
    margin: float,
    swap: bool,
    reduction: str,
    p: float = 2,
    epsilon: float = 1e-6,
) -> Any:
    """Through the operator, as the functional form refuses the margin 0."""
    each = torch.triplet_margin_loss(input, positive, negative, margin, p, epsilon, swap, 0)
    return formulas.reduced(_XP, each, reduction)


def multi_margin_loss(input: Any, label: Any, p: int, margin: float, weight: Any, reduction: str) -> Any:
    if p not in (1, 2):
        return formulas.multi_margin_loss(_XP, input, label, p, margin, weight, reduction)
    label = label.reshape(-1)
    each = functional.multi_margin_loss(input, label, p, margin, reduction="none")
    return formulas.reduced(_XP, affine(each, None if weight is None else weight[label]), reduction)


def _row_losses_from_logits(logits: Any, label: Any) -> Any:
    rows = logits.shape[:-1].numel()
    label = label.reshape(rows, *label.shape[logits.ndim - 1 :])
    each = functional.cross_entropy(logits.reshape(rows, logits.shape[-1]), label, reduction="none")
    return each.reshape(logits.shape[:-1])


cross_entropy = partial(classification.cross_entropy, _XP, of_logits=_row_losses_from_logits)
softmax_with_cross_entropy = partial(
    classification.softmax_with_cross_entropy, _XP, of_logits=_row_losses_from_logits
)


def nll_loss(input: Any, label: Any, weight: Any, ignore_index: int, reduction: str) -> Any:
    label = label.reshape(len(input), *input.shape[2:])
    if reduction != "mean":
        return functional.nll_loss(input, label, weight, ignore_index=ignore_index, reduction=reduction)
    total = functional.nll_loss(input, label, weight, ignore_index=ignore_index, reduction="sum")
    return classification.weighted_mean(
        _XP, total, classification.class_weights(_XP, input, label, weight, ignore_index)
    )


def ctc_loss(
    log_probs: Any,
    labels: Any,
    input_lengths: Any,
    label_lengths: Any,
    blank: int,
    reduction: str,
    norm_by_times: bool,
    zero_infinity: bool,
) -> Any:
    def of_logs(logs: Any) -> Any:
        return functional.ctc_loss(logs, labels, input_lengths, label_lengths, blank, "none", zero_infinity)

    return sequences.ctc_loss(_XP, of_logs, log_probs, input_lengths, label_lengths, reduction, norm_by_times)
