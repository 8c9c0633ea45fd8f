"""Normalisations, and statistics of rows."""

import torch
import torch.nn.functional as F

from torch_ops.styles import float32_inside, refuses_float64

EPS = 1e-5
GROUPS = 4


def _two_pass_moments(reducer, x):
    """The mean and the biased variance, along the last axis."""
    mean = reducer.mean(x)
    return mean, reducer.mean((x - reducer.spread(mean, x)).square())


def _welford_moments(reducer, x):
    """The same in one pass, which merges block after block into the running figures."""
    count, mean, squares = 0, 0.0, 0.0
    for block in x.split(64, -1):
        block_mean, block_variance = _two_pass_moments(reducer, block)
        added = block.shape[-1]
        step, share = block_mean - mean, added / (count + added)
        squares = squares + block_variance * added + step.square() * count * share
        mean, count = mean + step * share, count + added
    return mean, squares / count


def _standardised(reducer, x, moments):
    mean, variance = moments(reducer, x)
    return (x - reducer.spread(mean, x)) * reducer.spread(torch.rsqrt(variance + EPS), x)


def group_norm(x, weight, bias):
    return F.group_norm(x, GROUPS, weight, bias, EPS)


def group_norm_kernel(reducer, x, weight, bias, moments=_two_pass_moments):
    y = _standardised(reducer, x.reshape(len(x), GROUPS, -1), moments).reshape(x.shape)
    return y * reducer.spread(weight[:, None], y) + reducer.spread(bias[:, None], y)


def group_norm_online(reducer, x, weight, bias):
    return group_norm_kernel(reducer, x, weight, bias, _welford_moments)


def batch_norm(x, weight, bias):
    return F.batch_norm(x, None, None, weight, bias, training=True, eps=EPS)


def batch_norm_kernel(reducer, x, weight, bias, moments=_two_pass_moments):
    y = _standardised(reducer, x.T, moments).T
    return y * reducer.spread(weight, y) + reducer.spread(bias, y)


def batch_norm_online(reducer, x, weight, bias):
    return batch_norm_kernel(reducer, x, weight, bias, _welford_moments)


def batch_norm_rearranged(reducer, x, weight, bias):
    """Folded into one scale and one shift for each channel."""
    variance, mean = torch.var_mean(x, 0, correction=0)
    scale = weight / torch.sqrt(variance + EPS)
    return x * scale + (bias - mean * scale)


def variance(x):
    return x.var(-1)


def variance_kernel(reducer, x, moments=_two_pass_moments):
    length = x.shape[-1]
    return moments(reducer, x)[1].squeeze(-1) * (length / (length - 1))


def variance_online(reducer, x):
    return variance_kernel(reducer, x, _welford_moments)


def cosine_similarity(x, y):
    return F.cosine_similarity(x, y, dim=-1)


def cosine_similarity_kernel(reducer, x, y):
    lengths = reducer.sum(x * x).sqrt() * reducer.sum(y * y).sqrt()
    return (reducer.sum(x * y) / lengths).squeeze(-1)


def cosine_similarity_rearranged(reducer, x, y):
    return (x * y).sum(-1) * torch.rsqrt(x.square().sum(-1) * y.square().sum(-1))


@refuses_float64
@float32_inside
def pairwise_distance(x, y):
    return torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist")


def pairwise_distance_kernel(reducer, x, y):
    pairs = x.new_empty(len(x), *y.shape)
    differences = reducer.spread(x[:, None], pairs) - reducer.spread(y, pairs)
    return reducer.sum(differences.square()).squeeze(-1).sqrt()


def pairwise_distance_rearranged(reducer, x, y):
    """Through a matrix product, as torch does by default. No two of the points are close."""
    return (x.square().sum(-1, keepdim=True) + y.square().sum(-1) - 2 * x @ y.T).sqrt()
