"""Matrix products, convolutions and other linear maps."""

import torch
import torch.nn.functional as F

from torch_ops.styles import float32_inside

RESIZED = (37, 48)


def linear(x, weight, bias):
    return F.linear(x, weight, bias)


def linear_kernel(reducer, x, weight, bias):
    y = reducer.matmul(x, weight.T)
    return y + reducer.spread(bias, y)


def head_scores(q, k):
    return torch.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5


def head_scores_kernel(reducer, q, k):
    return reducer.matmul(q.permute(1, 0, 2), k.permute(1, 2, 0)) * q.shape[-1] ** -0.5


def head_scores_rearranged(reducer, q, k):
    """The scale is applied to the queries."""
    return torch.einsum("qhd,khd->hqk", q * q.shape[-1] ** -0.5, k)


def conv1d(x, weight):
    return F.conv1d(x, weight, padding=weight.shape[-1] // 2)


def conv1d_kernel(reducer, x, weight):
    taps = weight.shape[-1]
    # Windows overlap, so their backward pass is a sum, which belongs in float32.
    windows = F.pad(x.float(), (taps // 2, taps // 2)).unfold(-1, taps, 1).to(x.dtype)
    y = reducer.matmul(windows.transpose(1, 2).flatten(2).flatten(0, 1), weight.flatten(1).T)
    return y.unflatten(0, (len(x), -1)).mT


def conv1d_rearranged(reducer, x, weight):
    """One product for each tap."""
    taps, length = weight.shape[-1], x.shape[-1]
    padded = F.pad(x, (taps // 2, taps // 2))
    return sum(weight[..., tap] @ padded[..., tap : tap + length] for tap in range(taps))


@float32_inside
def causal_depthwise_conv(x, weight):
    padded = F.pad(x, (weight.shape[-1] - 1, 0))
    return F.conv1d(padded, weight[:, None], groups=len(weight))


def causal_depthwise_conv_kernel(reducer, x, weight):
    taps = weight.shape[-1]
    windows = F.pad(x.float(), (taps - 1, 0)).unfold(-1, taps, 1).to(x.dtype)
    return reducer.sum(windows * reducer.spread(weight[:, None], windows)).squeeze(-1)


def embedding_bag(table, ids, weights):
    return F.embedding_bag(ids, table, mode="sum", per_sample_weights=weights)


def embedding_bag_kernel(reducer, table, ids, weights):
    rows = table.float()[ids].to(table.dtype)  # Ids repeat, so the backward pass is a sum.
    return reducer.sum(rows * reducer.spread(weights[..., None], rows), 1).squeeze(1)


def embedding_bag_rearranged(reducer, table, ids, weights):
    """A dense matrix of each bag's weights, times the table."""
    return weights.new_zeros(len(ids), len(table)).scatter_add(1, ids, weights) @ table


def bilinear_resize(x):
    return F.interpolate(x[None], RESIZED, mode="bilinear")[0]


def _neighbours(old_length, new_length):
    """For each new pixel: the old ones on either side, and the weight of the second."""
    position = ((torch.arange(new_length) + 0.5) * (old_length / new_length) - 0.5).clamp(min=0)
    before = position.long()
    return before, (before + 1).clamp(max=old_length - 1), position - before


def bilinear_resize_kernel(reducer, x):
    """One product with a matrix of weights for each axis."""
    for new_length in reversed(RESIZED):
        before, after, share = _neighbours(x.shape[-1], new_length)
        identity = torch.eye(x.shape[-1])
        weights = (identity[:, before] * (1 - share) + identity[:, after] * share).to(x.dtype)
        x = reducer.matmul(x.flatten(0, 1), weights).unflatten(0, x.shape[:2]).mT
    return x


def bilinear_resize_rearranged(reducer, x):
    """Gathers the neighbours, and interpolates between them."""
    for new_length in reversed(RESIZED):
        before, after, share = _neighbours(x.shape[-1], new_length)
        x = torch.lerp(x[..., before], x[..., after], share).mT
    return x
