"""Comparisons and shifts. For a comparison of whole tensors, torch returns a Python bool and Paddle a tensor."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.shared.arguments import number
from framework_workers.spec import Unsupported


def right_shift(x: Tensor, y: Tensor, is_arithmetic: bool) -> Tensor:
    if is_arithmetic or not x.dtype.is_signed:
        return x >> y
    without_sign = (x >> 1) & torch.iinfo(x.dtype).max
    return torch.where(y == 0, x, without_sign >> (y - 1))


def _tolerances(rtol: Any, atol: Any) -> tuple[float, float]:
    rtol, atol = number(rtol), number(atol)
    if min(rtol, atol) < 0:
        raise Unsupported("torch takes no negative tolerance")
    return rtol, atol


def isclose(x: Tensor, y: Tensor, rtol: Any, atol: Any, equal_nan: bool) -> Tensor:
    return torch.isclose(x, y, *_tolerances(rtol, atol), equal_nan)


def allclose(x: Tensor, y: Tensor, rtol: Any, atol: Any, equal_nan: bool) -> Tensor:
    return torch.tensor(torch.allclose(x, y, *_tolerances(rtol, atol), equal_nan))


def equal_all(x: Tensor, y: Tensor) -> Tensor:
    return torch.tensor(torch.equal(x, y))
