"""References as people write them."""

import torch
from torch.nn import functional


def rms_norm(x, weight):
    """It casts to float32 inside, so a rerun in float64 gains nothing."""
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6) * weight.float()).to(x.dtype)


def product(x, y):
    return x @ y


def attention(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def fused_attention(q, k, v):
    mask = torch.full((q.shape[-2], k.shape[-2]), -80.0).triu(1)
    return (q @ k.mT / q.shape[-1] ** 0.5 + mask).softmax(-1) @ v


def logistic(x):
    return x.sigmoid()


def log_softmax_rows(x):
    return x.log_softmax(-1)


def row_maximum(x):
    return x.amax(-1)


def rectifier(x):
    return x.relu()


def take_even(x):
    return x[::2]


def quotient(x, y):
    return torch.floor(x.double() / y.double()).to(x.dtype)


def soft_plus(x):
    """It cancels for negative inputs."""
    return torch.log(1 + torch.exp(x))


def lower_triangle(x):
    return x.exp().tril()


def total(x):
    """It rounds at every step."""
    result = torch.zeros_like(x[0])
    for row in x:
        result = result + row
    return result


def adam_step(weight, moment, gradient):
    moment.lerp_(gradient, 0.1)
    weight.sub_(moment, alpha=0.5)
    return moment.norm()


def half_only(x):
    return x * 3


def sample(count):
    return torch.randn(count)


def gate(x):
    return functional.logsigmoid(x).exp()


def stretch(x):
    return functional.interpolate(x, size=300, mode="linear")


def commonest(x):
    return x.mode(-1).values
