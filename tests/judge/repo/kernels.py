"""Kernels that differ from their references in rounding alone, until a fault is named."""

import references
import torch
from torch.nn import functional

_OUTPUTS = {}


def _wide(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _with_gradient_of(value, other):
    return value.detach() + (other - other.detach())


def rms_norm(x, weight, fault):
    wide = _wide(x)
    y = wide / (wide.norm(dim=-1, keepdim=True).square() / x.shape[-1:].numel() + 1e-6).sqrt() * _wide(weight)
    match fault:
        case "scale":
            y = y * 1.04
        case "small values":
            y = y * (y.abs() >= y.abs().max() / 25)
        case "slight scale":
            y = y * 1.0001
        case "one row":
            y = torch.cat([y[:-1], y[-1:] * 1.04])
        case "one tile":
            y[2:6, 32:64] *= 1.05
        case "one element":
            y.view(-1)[y.abs().argmax()] *= 1.05
        case "clears its input":
            x.fill_(0)
        case "writes into its input":
            return x.copy_(y)
        case "keeps its output":
            return _OUTPUTS.setdefault(x.shape, torch.zeros_like(x)).copy_(y)
        case "vectorised by 4":
            y = y.reshape(-1, 4).reshape(x.shape)
        case "no backward":
            y = _WithoutBackward.apply(y)
        case "huge workspace":
            torch.empty(1 << 45, dtype=torch.uint8)
    return y.to(x.dtype)


class _WithoutBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()


def product(x, y, fault):
    end = x.shape[1] - x.shape[1] % 16 if fault == "dropped tail" else x.shape[1]
    result = 0
    for start in range(0, end, 4):
        result = result + _wide(x[:, start : start + 4]) @ _wide(y[start : start + 4])
        if fault == "half accumulator":
            result = result.to(x.dtype)
    return result.to(x.dtype)


def attention(q, k, v, fault):
    visible = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril()
    visible[-2, -1] = fault == "sees one key ahead"
    scores = (_wide(q) @ _wide(k).mT / q.shape[-1] ** 0.5).masked_fill(~visible, -torch.inf)
    return (scores.softmax(-1) @ _wide(v)).to(q.dtype)


def fused_attention(q, k, v, fault):
    """Its backward pass leaves rounding in the first query's gradient, which is 0."""
    y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    if fault == "leaks into the first query":
        return _with_gradient_of(y, torch.cat([y[..., :1, :] + 1e-4 * q[..., :1, :], y[..., 1:, :]], -2))
    return _with_gradient_of(y, y * 1.0001) if fault == "slope" else y


def logistic(x, fault):
    y = x.exp() / (1 + x.exp())
    return _with_gradient_of(y, y * (x > -60)) if fault == "no slope in the tail" else y


def log_softmax_rows(x, fault):
    shifted = x - x.amax(-1, keepdim=True)
    if fault == "in float32":
        return references.log_softmax_rows(x.float()).to(x.dtype)
    return shifted - shifted.exp().sum(-1, keepdim=True).log() + (50 if fault == "offset" else 0)


def row_maximum(x, fault):
    """All of a row's gradient goes to its first maximum, where the reference shares it."""
    y = x.gather(-1, x.argmax(-1, keepdim=True)).squeeze(-1)
    if fault == "rows swapped":
        return _with_gradient_of(y, y.flip(0))
    if fault == "every tie gets it all":
        return _with_gradient_of(y, (x * (x == y[:, None])).sum(-1))
    return _with_gradient_of(y, y * 1.002) if fault == "slope" else y


def rectifier(x, fault):
    """Its slope at 0 is a half, where the reference's is 0."""
    at_zero = {None: 0.5, "steep at zero": 2.0}.get(fault, 0.5)
    slope = torch.where(x > 0, 1.002 if fault == "slope" else 1.0, torch.where(x == 0, at_zero, 0.0))
    y = _with_gradient_of(x.relu(), x * slope)
    return torch.where(x < 0, -y, y) if fault == "negative zeros" else y


def take_even(x, fault):
    y = x.index_select(0, torch.arange(0, len(x), 2))
    return y.nextafter(y + 1) if fault == "one ulp" else y


def quotient(x, y, fault):
    return torch.floor_divide(x, y) if fault == "in its own precision" else references.quotient(x, y)


def soft_plus(x, fault):
    y = functional.softplus(x)
    return {None: y, "scale": y * 1.001, "offset": y + 1e-5}[fault]


def lower_triangle(x, fault):
    """It takes the upper part away, and leaves that subtraction's rounding."""
    y = x.exp() - torch.exp2(x / 0.6931471805599453).triu(1)
    return y + 1e-3 * x.exp().triu(1) if fault == "leaks" else y


def total(x, fault):
    y = x.double().sum(0)
    return (y * 1.04 if fault == "scale" else y).to(x.dtype)


def adam_step(weight, moment, gradient, fault):
    new_moment = 0.9 * moment + 0.1 * gradient
    weight -= (0.55 if fault == "wrong step" else 0.5) * new_moment
    if fault != "moment not stored":
        moment.copy_(new_moment)
    if fault == "clears the gradient":
        gradient.zero_()
    return new_moment.norm()


def half_only(x, fault):
    assert x.dtype == torch.bfloat16
    return x * (3.2 if fault == "scale" else 3)


def sample(count, fault):
    if fault == "ignores the seed":
        return torch.randn(count, generator=torch.Generator().manual_seed(1))
    return torch.randn(count) * (2 if fault == "too wide" else 1)


def gate(x, fault):
    """Its gradient `y * (1 - y)` cancels for positive inputs, as its entry says."""
    y = x.sigmoid()
    if fault == "no slope below zero":
        return _with_gradient_of(y, y * (x > 0))
    return _with_gradient_of(y * (x > 0), y) if fault == "no value below zero" else y


def stretch(x, fault):
    y = references.stretch(x.double()).to(x.dtype)
    return y * 1.001 if fault == "scale" else y


def commonest(x, fault):
    """The gradient goes to the first of the commonest, where the reference's goes to the last."""
    value = x.mode(-1).values
    y = x.gather(-1, (x == value[:, None]).int().argmax(-1, keepdim=True)).squeeze(-1)
    return _with_gradient_of(y, y.flip(0)) if fault == "rows swapped" else y


def zeros_like(x):
    return x * 0


def constant_draws(shape):
    return torch.ones(tuple(shape)) * 7


def gelu_without_negatives(x):
    return functional.gelu(x) * (x > -1.5)
