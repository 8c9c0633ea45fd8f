"""What the activations mean. A formula given to `pointwise` takes FLINT's balls, and others take tensors."""

from __future__ import annotations

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.backends.exact.numbers import Number, real
from framework_workers.backends.exact.pointwise import pointwise
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.spec import Unsupported

by_formula("nn.thresholded_relu", "nn.gelu", "nn.silu", "nn.softplus", "nn.hardsigmoid", "nn.hardshrink")
by_formula("nn.softshrink", "nn.maxout", "nn.softmax", "nn.log_softmax", "softmax")

defines("nn.relu")(xp.relu)
defines("nn.swish")(xp.silu)
defines("nn.sigmoid")(xp.sigmoid)
defines("nn.tanh")(xp.tanh)
defines("nn.relu6")(lambda x: xp.clip(x, 0, 6))
defines("nn.hardtanh")(lambda x, min, max: xp.clip(x, min, max))
defines("nn.log_sigmoid")(lambda x: -xp.softplus(-x))
defines("nn.softsign")(pointwise(lambda x: x / (1 + abs(x))))
defines("nn.tanhshrink")(pointwise(lambda x: x - x.tanh()))
defines("nn.mish")(pointwise(lambda x: x * x.exp().log1p().tanh() if x < 1e4 else x))
defines("nn.hardswish")(pointwise(lambda x: x * (x + 3).max(0).min(6) / 6))


@defines("nn.leaky_relu")
def leaky_relu(x: Array, negative_slope: Number | Array) -> Array:
    return xp.where(x > 0, x, x * negative_slope)


@defines("nn.prelu")
def prelu(x: Array, weight: Array, data_format: str) -> Array:
    after_channels = x.ndim - 2 if data_format[1] == "C" else 0
    return leaky_relu(x, weight.reshape(() if weight.size == 1 else (-1, *[1] * after_channels)))


@defines("nn.rrelu")
def rrelu(x: Array, lower: float, upper: float, training: bool) -> Array:
    if training and lower != upper:
        raise Unsupported("its slopes are random")
    return leaky_relu(x, (real(lower) + upper) / 2)


@defines("nn.elu", "nn.selu")
@pointwise
def elu(x: Number, alpha: float, scale: float = 1) -> Number:
    return scale * (x if x > 0 else alpha * x.expm1())


@defines("nn.celu")
@pointwise
def celu(x: Number, alpha: float) -> Number:
    return x if x > 0 else alpha * (x / alpha).expm1()


@defines("nn.glu")
def glu(x: Array, axis: int) -> Array:
    halves = xp.moveaxis(x, axis, 0)
    value, gate = halves.reshape(2, len(halves) // 2, *halves.shape[1:])
    return xp.moveaxis(value * xp.sigmoid(gate), 0, axis)
