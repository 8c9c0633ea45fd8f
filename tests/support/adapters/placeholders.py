"""Paddle with its fused norms written in plain ops, since its own kernels for CPU need AVX-512.

PLACEHOLDER names what goes into the results that hold nothing, and SPOILT the position of a real result to get wrong.
"""

import os

import paddle

from framework_workers.backends.paddle import PaddleBackend

PLACEHOLDERS = {
    "none": lambda x: None,
    "uninitialised": lambda x: paddle.Tensor(),
    "empty": lambda x: paddle.empty([0]),
    "garbage": lambda x: paddle.full_like(x, float("nan")),
    "other": lambda x: paddle.ones([2, 7], "int64"),
}


def results(x, count, *real):
    spoilt = int(os.environ.get("SPOILT", -1))
    real = [each * 1.5 if position == spoilt else each for position, each in enumerate(real)]
    return (*real, *(PLACEHOLDERS[os.environ["PLACEHOLDER"]](x) for _ in range(count - len(real))))


def normalised(x, weight, bias, epsilon):
    out = x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + epsilon) * weight
    return out if bias is None else out + bias


def rms_norm(x, weight, norm_bias, epsilon, axis, bias, residual, *quantisation):
    if residual is None:
        return results(x, 3, normalised(x, weight, norm_bias, epsilon))
    total = x + residual + bias
    return results(x, 3, normalised(total, weight, norm_bias, epsilon), total)


def layer_norm(x, weight, norm_bias, epsilon, alpha, axis, bias, residual, *quantisation):
    total = x if residual is None else x + alpha * residual + bias
    if weight is None:
        return results(x, 4, total)
    out = normalised(total - total.mean(-1, keepdim=True), weight, norm_bias, epsilon)
    return results(x, 4, out) if residual is None else results(x, 4, out, total)


class PlaceholderBackend(PaddleBackend):
    def __init__(self, settings):
        super().__init__(settings)
        paddle.incubate.nn.functional.fused_rms_norm = rms_norm
        paddle.incubate.nn.functional.fused_layer_norm = layer_norm
