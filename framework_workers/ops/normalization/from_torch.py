"""Translates torch's normalisations and their backward operators into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.spec import DTYPES, Unsupported


def _as_images(xp: Any, x: Any) -> Any:
    """Any number of spatial axes as two."""
    return xp.reshape(x, (*x.shape[:2], math.prod(x.shape[2:]), 1))


def on_images(xp: Any, op: Any, x: Any) -> Any:
    return xp.reshape(op(x=_as_images(xp, x)), tuple(x.shape))


def batch_norm(xp: Any, op: Any, x: Any, running_mean: Any, running_var: Any) -> Any:
    """The op gets copies of the running statistics, since the frameworks update them by different rules."""
    dtype = xp.float64 if x.dtype == xp.float64 else xp.float32
    zeros = xp.zeros((x.shape[1],), dtype=dtype)
    mean = zeros if running_mean is None else zeros + xp.astype(running_mean, dtype)
    variance = zeros + (1 if running_var is None else xp.astype(running_var, dtype))
    return xp.reshape(op(x=_as_images(xp, x), running_mean=mean, running_var=variance), tuple(x.shape))


def instance_norm(xp: Any, op: Any, x: Any, use_input_stats: Any) -> Any:
    if not use_input_stats:
        raise Unsupported("instance_norm is bound only with use_input_stats=True")
    return xp.reshape(op(x=_as_images(xp, x), running_mean=None, running_var=None), tuple(x.shape))


def rms_norm(op: Any, input: Any, eps: Any) -> Any:
    """By default torch adds the spacing of the dtype in which it computes."""
    spacing = min(dtype_description(input.dtype).eps, DTYPES["float32"].eps)
    return op(eps=spacing if eps is None else eps)[0]


def cosine_similarity(xp: Any, op: Any, x1: Any, x2: Any, eps: Any) -> Any:
    """torch keeps each norm above `eps`, and Paddle their product."""
    shape = tuple(xp.broadcast_shapes(tuple(x1.shape), tuple(x2.shape)))
    return op(x1=xp.broadcast_to(x1, shape), x2=xp.broadcast_to(x2, shape), eps=eps * eps)


# ATen's operators, which return the statistics that their backward operators take.


@accumulating
def _statistics(xp: Any, x: Any, axes: tuple[int, ...], epsilon: Any) -> tuple[Any, Any]:
    x = xp.stop_gradient(x)
    mean = xp.mean(x, axis=axes, keepdims=True)
    return mean, xp.rsqrt(xp.mean((x - mean) ** 2, axis=axes, keepdims=True) + epsilon)


def native_batch_norm(
    xp: Any, op: Any, x: Any, running_mean: Any, running_var: Any, training: Any, epsilon: Any
) -> Any:
    statistics = _statistics(xp, _as_images(xp, x), (0, 2, 3), epsilon) if training else ()
    return batch_norm(xp, op, x, running_mean, running_var), *(xp.reshape(each, (-1,)) for each in statistics)


def native_layer_norm(xp: Any, op: Any, x: Any, normalized_shape: Any, epsilon: Any) -> Any:
    return op(), *_statistics(xp, x, tuple(range(x.ndim - len(ints(normalized_shape)), x.ndim)), epsilon)


def native_group_norm(xp: Any, op: Any, x: Any, num_groups: Any, epsilon: Any) -> Any:
    groups = xp.reshape(x, (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    return on_images(xp, op, x), *(each[..., 0] for each in _statistics(xp, groups, (2,), epsilon))


def _through_statistics(xp: Any, gradient: Any, standardised: Any, axes: tuple[int, ...]) -> Any:
    """The gradient by a standardised tensor, less what the mean and the deviation take of it."""
    along = xp.mean(gradient * standardised, axis=axes, keepdims=True)
    return gradient - xp.mean(gradient, axis=axes, keepdims=True) - standardised * along


def _requested(gradients: Any, output_mask: Any) -> tuple[Any, ...]:
    return tuple(each if is_wanted else None for each, is_wanted in zip(gradients, output_mask, strict=True))


def _wide(xp: Any, *tensors: Any) -> list[Any]:
    halves = (xp.float16, xp.bfloat16)
    return [
        xp.astype(each, xp.float32) if each is not None and each.dtype in halves else each for each in tensors
    ]


def _narrowed(xp: Any, gradients: Any, input: Any, weight: Any, output_mask: Any) -> tuple[Any, ...]:
    of_parameters = input.dtype if weight is None else weight.dtype
    dtypes = (input.dtype, of_parameters, of_parameters)
    return _requested([xp.astype(*pair) for pair in zip(gradients, dtypes, strict=True)], output_mask)


def batch_norm_backward(
    xp: Any,
    grad_out: Any,
    input: Any,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    save_mean: Any,
    save_invstd: Any,
    train: Any,
    eps: Any,
    output_mask: Any,
) -> Any:
    gradient, x = (_as_images(xp, each) for each in _wide(xp, grad_out, input))
    mean, spread, scale = _wide(
        xp, *((save_mean, save_invstd) if train else (running_mean, running_var)), weight
    )
    inverse = xp.reshape(spread if train else xp.rsqrt(spread + eps), (-1, 1, 1))
    standardised, axes = (x - xp.reshape(mean, (-1, 1, 1))) * inverse, (0, 2, 3)
    of_input = (_through_statistics(xp, gradient, standardised, axes) if train else gradient) * inverse
    of_input = xp.reshape(
        of_input if scale is None else of_input * xp.reshape(scale, (-1, 1, 1)), tuple(input.shape)
    )
    gradients = of_input, xp.sum(gradient * standardised, axis=axes), xp.sum(gradient, axis=axes)
    return _narrowed(xp, gradients, input, weight, output_mask)


def layer_norm_backward(
    xp: Any,
    grad_out: Any,
    input: Any,
    normalized_shape: Any,
    mean: Any,
    rstd: Any,
    weight: Any,
    output_mask: Any,
) -> Any:
    shape = tuple(ints(normalized_shape))
    rows = math.prod(input.shape[: input.ndim - len(shape)])
    gradient, x = (xp.reshape(each, (rows, math.prod(shape))) for each in _wide(xp, grad_out, input))
    mean, rstd = (xp.reshape(each, (rows, 1)) for each in _wide(xp, mean, rstd))
    standardised = (x - mean) * rstd
    scaled = gradient if weight is None else gradient * xp.reshape(*_wide(xp, weight), (-1,))
    of_input = xp.reshape(_through_statistics(xp, scaled, standardised, (1,)) * rstd, tuple(input.shape))
    of_weight, of_bias = (
        xp.reshape(xp.sum(each, axis=0), shape) for each in (gradient * standardised, gradient)
    )
    return _narrowed(xp, (of_input, of_weight, of_bias), input, weight, output_mask)


def group_norm_backward(
    xp: Any,
    grad_out: Any,
    input: Any,
    mean: Any,
    rstd: Any,
    weight: Any,
    batch: Any,
    channels: Any,
    pixels: Any,
    group: Any,
    output_mask: Any,
) -> Any:
    gradient, x = (
        xp.reshape(each, (batch, group, channels // group, pixels)) for each in _wide(xp, grad_out, input)
    )
    mean, rstd = (xp.reshape(each, (batch, group, 1, 1)) for each in _wide(xp, mean, rstd))
    standardised = (x - mean) * rstd
    scaled = (
        gradient
        if weight is None
        else gradient * xp.reshape(*_wide(xp, weight), (group, channels // group, 1))
    )
    of_input = xp.reshape(_through_statistics(xp, scaled, standardised, (2, 3)) * rstd, tuple(input.shape))
    of_weight, of_bias = (
        xp.reshape(xp.sum(each, axis=(0, 3)), (channels,)) for each in (gradient * standardised, gradient)
    )
    return _narrowed(xp, (of_input, of_weight, of_bias), input, weight, output_mask)


@accumulating
def weight_norm(xp: Any, v: Any, g: Any, dim: Any) -> Any:
    """The norm is over all axes but `dim`. With -1 it is over all of them."""
    rows = xp.expand_dims(v, 0)
    axes = (0, *(1 + at for at in range(v.ndim) if at != dim))
    return v * (g / xp.sqrt(xp.sum(rows * rows, axis=axes, keepdims=True))[0])
