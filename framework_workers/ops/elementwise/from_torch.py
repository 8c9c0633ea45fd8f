"""Translates torch's functions of one tensor into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.formulas import accumulating


def frexp(xp: Any, op: Any) -> Any:
    mantissa, exponent = op()
    return mantissa, xp.astype(exponent, xp.int32)


@accumulating
def sigmoid_backward(xp: Any, grad_output: Any, output: Any) -> Any:
    return grad_output * (1 - output) * output


@accumulating
def tanh_backward(xp: Any, grad_output: Any, output: Any) -> Any:
    return grad_output * (1 - output * output)
