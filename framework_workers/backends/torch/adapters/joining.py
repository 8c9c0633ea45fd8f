"""Splitting and pairing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions import axis_index
from framework_workers.backends.conventions.joining import check_count, section_lengths


def split(x: Tensor, num_or_sections: Any, axis: Any) -> Sequence[Tensor]:
    axis = axis_index(axis, x.ndim)
    return torch.split(x, section_lengths(num_or_sections, x.shape[axis]), axis)


def unstack(x: Tensor, axis: int, num: int | None) -> Sequence[Tensor]:
    check_count(num, x.shape[axis])
    return torch.unbind(x, axis)


def cartesian_prod(x: Sequence[Tensor]) -> Tensor:
    return torch.cartesian_prod(*x)
