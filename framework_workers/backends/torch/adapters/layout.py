"""Repetition, and other readings of a tensor's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions import ints, number
from framework_workers.backends.conventions.layout import element_offset


def broadcast_tensors(input: Sequence[Tensor]) -> Sequence[Tensor]:
    return torch.broadcast_tensors(*input)


def repeat_interleave(x: Tensor, repeats: Any, axis: Any, output_size: int | None) -> Tensor:
    counts = repeats if isinstance(repeats, int) else torch.tensor(repeats, dtype=torch.int64)
    return torch.repeat_interleave(x, counts, number(axis), output_size=output_size)


def as_strided(x: Tensor, shape: Any, stride: Any, offset: int) -> Tensor:
    return torch.as_strided(x, ints(shape), ints(stride), element_offset(offset, x.itemsize))


def as_complex(x: Tensor) -> Tensor:
    return torch.view_as_complex(x.clone(memory_format=torch.contiguous_format))
