"""Scans and integrals."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions.reduction import along_one_axis, trapezoid_step


def logcumsumexp(x: Tensor, axis: int | None, dtype: Any) -> Tensor:
    x, axis, shape = along_one_axis(x.to(dtype or x.dtype), axis)
    return torch.logcumsumexp(x, axis).reshape(shape)


def extreme(x: Tensor, axis: int | None, dtype: Any, largest: bool) -> tuple[Tensor, Tensor]:
    x, axis, shape = along_one_axis(x, axis)
    values, indices = (torch.cummax if largest else torch.cummin)(x, axis)
    return values.reshape(shape), indices.to(dtype).reshape(shape)


def _spacing(x: Tensor | None, dx: Any) -> dict[str, Any]:
    step = trapezoid_step(x, dx)
    return {"dx": step} if x is None else {"x": x}


def trapezoid(y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
    return torch.trapezoid(y, dim=axis, **_spacing(x, dx))


def cumulative_trapezoid(y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
    return torch.cumulative_trapezoid(y, dim=axis, **_spacing(x, dx))
