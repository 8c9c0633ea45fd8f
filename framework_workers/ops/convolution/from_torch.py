"""Translates torch's convolutions into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import with_batch_axis
from framework_workers.ops.shared.windows import per_axis


def conv(xp: Any, op: Any, x: Any, weight: Any) -> Any:
    return with_batch_axis(xp, op, x, weight.ndim - 2)


def unfold(xp: Any, op: Any, x: Any) -> Any:
    return with_batch_axis(xp, op, x, 2)


def fold(xp: Any, op: Any, x: Any) -> Any:
    return with_batch_axis(xp, op, x, 1)


def convolution(
    xp: Any,
    op: Any,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: Any,
    output_padding: Any,
) -> Any:
    rank = weight.ndim - 2
    window = {"stride": (stride, 1), "padding": (padding, 0), "dilation": (dilation, 1)}
    if transposed:
        window["output_padding"] = (output_padding, 0)
    options = {name: [unit] * (rank == 1) + per_axis(value, rank) for name, (value, unit) in window.items()}
    if rank > 1:
        return op(x=x, weight=weight, bias=bias, **options)
    return op(x=xp.expand_dims(x, 2), weight=xp.expand_dims(weight, 2), bias=bias, **options)[:, :, 0]


@accumulating
def convolution_backward(
    xp: Any,
    op: Any,
    pull_back: Any,
    grad_output: Any,
    x: Any,
    weight: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: Any,
    output_padding: Any,
    output_mask: Any,
) -> Any:
    def forward(x: Any, weight: Any) -> Any:
        return convolution(xp, op, x, weight, None, stride, padding, dilation, transposed, output_padding)

    of_bias = xp.sum(grad_output, axis=(0, *range(2, grad_output.ndim)))
    gradients = *pull_back(forward, [x, weight], grad_output), of_bias
    return tuple(each if is_wanted else None for each, is_wanted in zip(gradients, output_mask, strict=True))
