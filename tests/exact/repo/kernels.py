import torch
import torch.nn.functional as F


def with_gradient(value, x, change):
    """`value(x)`, whose gradient passes through `change`."""
    x = x.clone()
    if x.requires_grad:
        x.register_hook(change)
    return value(x)


def exp_sound(x):
    return x.exp()


def exp_by_float32(x):
    return x.float().exp().to(x.dtype)


def exp_slightly_large(x):
    return x.exp() * 1.02


def exp_biased(x):
    return (x.float().exp() * 1.025).to(x.dtype)


def exp_without_tail(x):
    return x.expm1() + 1


def exp_overflowing_early(x):
    return (x + 2).exp() / torch.e**2


def exp_without_gradient(x):
    return x.detach().exp()


def exp_tail_and_bad_layout(x):
    return exp_without_tail(x) + (not x.is_contiguous())


def exp_tail_and_no_backward(x):
    return with_gradient(exp_without_tail, x, lambda gradient: 1 / 0)


def sin_of_rounded(x):
    return (x * (1 + 2.0**-23)).sin()


def sin_of_half(x):
    return x.half().to(x.dtype).sin()


def relu_whole_at_zero(x):
    return torch.where(x >= 0, x, 0)


def relu_steep_at_zero(x):
    return torch.where(x == 0, 3 * x, x.relu())


def log_anything_at_pole(x):
    return with_gradient(torch.log, x, lambda gradient: torch.where(x == 0, 7, gradient))


def log_of_size(x):
    return x.abs().log()


def softmax_sound(x, axis):
    return x.softmax(axis)


def softmax_leaky_gradient(x, axis):
    return with_gradient(lambda x: x.softmax(axis), x, lambda gradient: gradient + 1e-4)


def softmax_without_small_values(x, axis):
    found = x.softmax(axis)
    return found * (found > 1e-9)


def sum_without_last(x):
    return x[:-1].sum()


def multiply_to_zero(x, y):
    return x * y * 0


def interpolate_large(x, size, mode):
    return F.interpolate(x, size, mode=mode) * 1.002


def cosine_with_offset(x1, x2, axis):
    return with_gradient(lambda x: F.cosine_similarity(x, x2, axis), x1, lambda gradient: gradient + 1e-4)


def exp_with_a_bad_band(x):
    return x.exp() * torch.where((x > 2.99) & (x < 3.01), 1.25, 1).to(x.dtype)
