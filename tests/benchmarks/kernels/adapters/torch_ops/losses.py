"""Losses."""

import torch
import torch.nn.functional as F

from torch_ops.styles import float32_inside


def masked_bce(logits, labels, mask):
    """Binary cross-entropy: the mean over each row, in which masked places count as zero."""
    return (F.binary_cross_entropy_with_logits(logits, labels, reduction="none") * mask).mean(-1)


def masked_bce_kernel(reducer, logits, labels, mask):
    losses = labels * F.softplus(-logits) + (1 - labels) * F.softplus(logits)
    return reducer.mean(losses * mask).squeeze(-1)


def masked_bce_rearranged(reducer, logits, labels, mask):
    losses = torch.logaddexp(logits, torch.zeros(())) - logits * labels
    return (losses * mask).mean(-1)


@float32_inside
def distillation_loss(student, teacher):
    """The Kullback-Leibler divergence between two rows of logits."""
    terms = F.kl_div(student.log_softmax(-1), teacher.log_softmax(-1), reduction="none", log_target=True)
    return terms.sum(-1)


def _log_softmax(reducer, x):
    shifted = x - x.detach().amax(-1, keepdim=True)
    return shifted - reducer.spread(reducer.sum(shifted.exp()).log(), x)


def _online_log_softmax(reducer, x):
    peak, total = torch.full((len(x), 1), torch.finfo().min), 0.0
    for block in x.split(64, -1):
        new_peak = torch.maximum(peak, block.detach().amax(-1, keepdim=True))
        total = total * torch.exp(peak - new_peak) + reducer.sum(torch.exp(block - new_peak))
        peak = new_peak
    return x - (peak + total.log())


def distillation_loss_kernel(reducer, student, teacher, log_softmax=_log_softmax):
    student, teacher = log_softmax(reducer, student), log_softmax(reducer, teacher)
    return reducer.sum(teacher.exp() * (teacher - student)).squeeze(-1)


def distillation_loss_online(reducer, student, teacher):
    return distillation_loss_kernel(reducer, student, teacher, _online_log_softmax)


def huber_loss(x, y):
    """One number for the whole batch."""
    return F.huber_loss(x, y)


def huber_loss_kernel(reducer, x, y):
    distance = (x - y).abs()
    losses = torch.where(distance < 1, 0.5 * distance.square(), distance - 0.5)
    return reducer.mean(losses.flatten()).squeeze()


def huber_loss_rearranged(reducer, x, y):
    """Without a branch."""
    distance = (x - y).abs()
    clipped = distance.clamp(max=1)
    return (clipped * (distance - 0.5 * clipped)).mean()
