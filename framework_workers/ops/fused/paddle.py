"""Paddle's own fused norms, less the results that hold nothing.

Both return a slot for the sum before it was normalised, even where no residual was added, and the layer norm also
returns its kernel's scratch space. What such a slot holds depends on the device and the mode: None, an empty tensor,
or one that was never written. These are formulas for Paddle alone, so `xp` is the module `paddle`.
"""

from __future__ import annotations

from typing import Any


def rms_norm(
    xp: Any,
    x: Any,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: float,
    begin_norm_axis: int,
    bias: Any,
    residual: Any,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Any, Any]:
    quantisation = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    results = xp.incubate.nn.functional.fused_rms_norm(
        x, norm_weight, norm_bias, epsilon, begin_norm_axis, bias, residual, *quantisation
    )
    return results[0], None if residual is None else results[1]


def layer_norm(
    xp: Any,
    x: Any,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
    bias: Any,
    residual: Any,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Any, Any]:
    """With no weight and no bias the op only adds, and writes the sum into its first result alone."""
    quantisation = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    results = xp.incubate.nn.functional.fused_layer_norm(
        x, norm_weight, norm_bias, epsilon, residual_alpha, begin_norm_axis, bias, residual, *quantisation
    )
    if residual is None:
        return results[0], None
    only_adds = norm_weight is None and norm_bias is None
    return results[0], results[0] if only_adds else results[1]
