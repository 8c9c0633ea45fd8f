"""Rules for ranges, so that they are neither empty nor huge."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, each_tensor, known

_RANGE_WIDTH = 11


def _signed_width(step: Any) -> int:
    return _RANGE_WIDTH if isinstance(step, TensorSpec) or step > 0 else -_RANGE_WIDTH


@each_tensor
def range_start(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Without an end, the start serves as one."""
    end, span = call["end"], _signed_width(call["step"])
    if end is None:
        return spec.with_values(span)
    return spec.with_values(1 if isinstance(end, TensorSpec) else int(end) - span)


@each_tensor
def range_end(spec: TensorSpec, call: Arguments) -> TensorSpec:
    return spec.with_values(int(number(known(call["start"]))) + _signed_width(call["step"]))
