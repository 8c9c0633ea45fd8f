"""Reductions and scans."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions import reduced_axes


def total(x: Tensor, axis: Any, dtype: Any, keepdim: bool) -> Tensor:
    return torch.sum(x, reduced_axes(axis, x.ndim), keepdim, dtype=dtype)
