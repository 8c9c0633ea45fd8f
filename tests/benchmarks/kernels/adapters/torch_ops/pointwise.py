"""Fused pointwise ops."""

import math

import torch
import torch.nn.functional as F

from torch_ops.styles import float32_inside, refuses_float64

CAP = 30.0
BETA_1, BETA_2, LEARNING_RATE, EPS = 0.9, 0.999, 0.01, 1e-8


def rotary(x, angles):
    """`x` is [heads, tokens, features], and its two halves are rotated against each other."""
    first, second = x.chunk(2, -1)
    angles = torch.cat([angles, angles], -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


def rotary_kernel(reducer, x, angles):
    first, second = x.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def rotary_rearranged(reducer, x, angles):
    rotated = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([rotated.real, rotated.imag], -1)


@float32_inside
def softcap(x):
    return CAP * torch.tanh(x / CAP)


def softcap_kernel(reducer, x):
    return torch.tanh(x * (1 / CAP)) * CAP


def softcap_rearranged(reducer, x):
    grown = torch.expm1(x * (2 / CAP))
    return CAP * grown / (grown + 2)


def geglu(x):
    gate, up = x.chunk(2, -1)
    return F.gelu(gate) * up


def geglu_kernel(reducer, x):
    gate, up = x.chunk(2, -1)
    return 0.5 * gate * torch.erfc(gate * -math.sqrt(0.5)) * up


def geglu_rearranged(reducer, x):
    gate, up = x.chunk(2, -1)
    return (gate * up) * (0.5 + 0.5 * torch.erf(gate / math.sqrt(2)))


def mish(x):
    return F.mish(x)


def mish_kernel(reducer, x):
    return x * torch.tanh(F.softplus(x))


def mish_rearranged(reducer, x):
    """With one exponential."""
    grown = x.clamp(max=20).exp()
    numerator = grown * (grown + 2)
    return x * numerator / (numerator + 2)


def modulate(x, scale, shift):
    """The conditioning step of a diffusion transformer."""
    return x * (1 + scale[:, None]) + shift[:, None]


def modulate_kernel(reducer, x, scale, shift):
    return x * reducer.spread(1 + scale[:, None], x) + reducer.spread(shift[:, None], x)


def modulate_rearranged(reducer, x, scale, shift):
    return torch.addcmul(x + shift[:, None], x, scale[:, None])


@refuses_float64
@float32_inside
def adam_update(parameter, gradient, momentum, second_moment):
    """A step so late in training that the bias correction is 1."""
    momentum = momentum.lerp(gradient, 1 - BETA_1)
    second_moment = torch.addcmul(second_moment * BETA_2, gradient, gradient, value=1 - BETA_2)
    parameter = parameter.addcdiv(momentum, second_moment.sqrt() + EPS, value=-LEARNING_RATE)
    return parameter, momentum, second_moment


def adam_update_kernel(reducer, parameter, gradient, momentum, second_moment):
    momentum = BETA_1 * momentum + (1 - BETA_1) * gradient
    second_moment = BETA_2 * second_moment + (1 - BETA_2) * gradient.square()
    return parameter - LEARNING_RATE * (momentum / (second_moment.sqrt() + EPS)), momentum, second_moment
