"""Paddle's fused layers, as the steps that their documentation gives."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.attention.formulas import attend
from framework_workers.ops.normalization.formulas import layer_norm, root_mean_square_norm
from framework_workers.ops.shared.axes import axis_index
from framework_workers.ops.shared.dropout import dropout_factor
from framework_workers.ops.shared.formulas import accumulating, affine, halved
from framework_workers.spec import Unsupported

_GATES = {"geglu": "gelu", "swiglu": "silu"}
_COMPUTE_DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
_QUANTISED_BITS = {"weight_only_int8": 8, "weight_only_int4": 4}
_HALF_UP = 0.5 + 1e-10
"""Rounds a tie away from zero even where a compiler divides through the reciprocal."""


def _activated(xp: Any, x: Any, activation: str | None) -> Any:
    if activation in _GATES:
        gate, value = halved(x)
        return _activated(xp, gate, _GATES[activation]) * value
    if activation in ("gelu", "gelu_tanh"):
        return xp.gelu(x, approximate=activation == "gelu_tanh")
    if activation in ("relu", "silu"):
        return getattr(xp, activation)(x)
    if activation not in (None, "none"):
        raise Unsupported(f"no formula for the activation {activation!r}")
    return x


def _layer_norm_last_axis(xp: Any, x: Any, scale: Any, bias: Any, epsilon: float) -> Any:
    return layer_norm(xp, x, x.shape[-1], scale, bias, epsilon)


@accumulating
def matmul_bias(
    xp: Any,
    x: Any,
    y: Any,
    bias: Any,
    transpose_y: bool,
    transpose_x: bool = False,
    activation: str | None = None,
) -> Any:
    """cuBLASLt, which computes the activation, has only the tanh form of GELU."""
    x = xp.swapaxes(x, -1, -2) if transpose_x and x.ndim > 1 else x
    y = xp.swapaxes(y, -1, -2) if transpose_y and y.ndim > 1 else y
    return _activated(xp, affine(x @ y, bias=bias), "gelu_tanh" if activation == "gelu" else activation)


def bias_act(
    xp: Any,
    x: Any,
    bias: Any,
    dequant_scales: Any,
    shift: Any,
    smooth: Any,
    act_method: str,
    compute_dtype: str,
) -> Any:
    """`shift` and `smooth` have the width of the result, so they follow the activation."""
    dtype = x.dtype if xp.is_floating(x) else getattr(xp, _COMPUTE_DTYPES[compute_dtype])
    x = affine(xp.astype(x, xp.promote_types(dtype, xp.float32)), dequant_scales, bias)
    return xp.astype(affine(affine(_activated(xp, x, act_method), bias=shift), smooth), dtype)


@accumulating
def _add_residual_and_bias(xp: Any, x: Any, bias: Any, residual: Any, residual_alpha: float) -> Any:
    return affine(x if residual is None else x + residual_alpha * residual, bias=bias)


def residual_layer_norm(
    xp: Any,
    x: Any,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
    bias: Any,
    residual: Any,
) -> Any:
    """The result, the sum before it was normalised, and room for two statistics of each row."""
    x, axis = (
        _add_residual_and_bias(xp, x, bias, residual, residual_alpha),
        axis_index(begin_norm_axis, x.ndim),
    )
    room = xp.zeros((math.prod(x.shape[:axis]),), dtype=xp.float32)
    only_adds = norm_weight is None and norm_bias is None
    out = x if only_adds else layer_norm(xp, x, tuple(x.shape[axis:]), norm_weight, norm_bias, epsilon)
    return out, None if residual is None else x, room, room


def residual_rms_norm(
    xp: Any,
    x: Any,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: float,
    begin_norm_axis: int,
    bias: Any,
    residual: Any,
) -> Any:
    x, axes = (
        _add_residual_and_bias(xp, x, bias, residual, 1),
        tuple(range(axis_index(begin_norm_axis, x.ndim), x.ndim)),
    )
    out = root_mean_square_norm(xp, x, axes, norm_weight, norm_bias, epsilon)
    return out, None if residual is None else x


@accumulating
def bias_dropout_residual_layer_norm(
    xp: Any,
    x: Any,
    residual: Any,
    bias: Any,
    ln_scale: Any,
    ln_bias: Any,
    dropout_rate: float,
    ln_epsilon: float,
    training: bool,
    mode: str,
) -> Any:
    x = residual + affine(x, bias=bias) * dropout_factor(dropout_rate, training, mode)
    return _layer_norm_last_axis(xp, x, ln_scale, ln_bias, ln_epsilon)


@accumulating
def feedforward(
    xp: Any,
    x: Any,
    linear1_weight: Any,
    linear2_weight: Any,
    linear1_bias: Any,
    linear2_bias: Any,
    ln1_scale: Any,
    ln1_bias: Any,
    ln2_scale: Any,
    ln2_bias: Any,
    dropout1_rate: float,
    dropout2_rate: float,
    activation: str,
    ln1_epsilon: float,
    ln2_epsilon: float,
    pre_layer_norm: bool,
    training: bool,
    mode: str,
    add_residual: bool,
) -> Any:
    out = _layer_norm_last_axis(xp, x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    out = _activated(xp, affine(out @ linear1_weight, bias=linear1_bias), activation)
    out = out * dropout_factor(dropout1_rate, training, mode)
    out = affine(out @ linear2_weight, bias=linear2_bias) * dropout_factor(dropout2_rate, training, mode)
    out = x + out if add_residual else out
    return out if pre_layer_norm else _layer_norm_last_axis(xp, out, ln2_scale, ln2_bias, ln2_epsilon)


@accumulating
def multi_head_attention(
    xp: Any,
    x: Any,
    qkv_weight: Any,
    linear_weight: Any,
    pre_layer_norm: bool,
    pre_ln_scale: Any,
    pre_ln_bias: Any,
    ln_scale: Any,
    ln_bias: Any,
    pre_ln_epsilon: float,
    qkv_bias: Any,
    linear_bias: Any,
    cache_kv: Any,
    attn_mask: Any,
    dropout_rate: float,
    attn_dropout_rate: float,
    ln_epsilon: float,
    training: bool,
    mode: str,
    add_residual: bool,
    num_heads: int,
    transpose_qkv_wb: bool,
) -> Any:
    out = _layer_norm_last_axis(xp, x, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    if transpose_qkv_wb:
        qkv_weight = qkv_weight.T.reshape(3, num_heads, -1, x.shape[-1])
    qkv = xp.einsum("bse,thde->tbhsd", out, qkv_weight)
    if qkv_bias is not None:
        qkv = qkv + qkv_bias.reshape(3, 1, qkv.shape[2], 1, qkv.shape[4])
    cache = qkv[1:] if cache_kv is None else xp.concatenate([cache_kv, qkv[1:]], axis=3)
    out = attend(xp, qkv[0], cache[0], cache[1], None, attn_mask)
    out = xp.swapaxes(out, 1, 2).reshape(x.shape) * dropout_factor(attn_dropout_rate, training, mode)
    out = affine(out @ linear_weight, bias=linear_bias) * dropout_factor(dropout_rate, training, mode)
    out = x + out if add_residual else out
    out = out if pre_layer_norm else _layer_norm_last_axis(xp, out, ln_scale, ln_bias, ln_epsilon)
    return out if cache_kv is None else (out, cache)


def weight_quantize(xp: Any, x: Any, algo: str, arch: int | None, group_size: int) -> Any:
    """Each column, or group of rows in it, as unsigned levels around the middle one, packed into bytes."""
    if arch is None or algo not in _QUANTISED_BITS:
        raise Unsupported("the packing is defined only for the weight_only algorithms and a given arch")
    if 0 in x.shape:
        raise Unsupported("an empty column has no scale")
    bits, (rows, columns) = _QUANTISED_BITS[algo], x.shape
    middle = 1 << bits - 1
    groups = (1, rows) if group_size == -1 else (rows // group_size, group_size)
    wide = xp.astype(x, xp.float64).reshape((*groups, columns))
    scale = xp.astype(xp.max(xp.abs(wide), axis=1, keepdims=True) / (middle - 1), x.dtype)
    ratio = wide / xp.astype(scale, xp.float64)
    levels = xp.clip(xp.sign(ratio) * xp.floor(xp.abs(ratio) + _HALF_UP), 1 - middle, middle - 1) + middle
    levels = xp.astype(levels, xp.int32).reshape(x.shape).T
    packed = levels if bits == 8 else levels[::2] + 16 * levels[1::2]
    return xp.astype(packed, xp.int8), scale[0, 0] if group_size == -1 else scale[:, 0]
