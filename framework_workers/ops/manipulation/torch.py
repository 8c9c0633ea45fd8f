"""torch's adapters for ops that move elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.manipulation.conventions import check_count, element_offset, section_lengths
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.axes import axis_index

# Repetition, and other readings of a tensor's memory.


def broadcast_tensors(input: Sequence[Tensor]) -> Sequence[Tensor]:
    return torch.broadcast_tensors(*input)


def repeat_interleave(x: Tensor, repeats: Any, axis: Any, output_size: int | None) -> Tensor:
    counts = repeats if isinstance(repeats, int) else torch.tensor(repeats, dtype=torch.int64)
    return torch.repeat_interleave(x, counts, number(axis), output_size=output_size)


def as_strided(x: Tensor, shape: Any, stride: Any, offset: int) -> Tensor:
    return torch.as_strided(x, ints(shape), ints(stride), element_offset(offset, x.itemsize))


def as_complex(x: Tensor) -> Tensor:
    return torch.view_as_complex(x.clone(memory_format=torch.contiguous_format))


# Splitting and pairing.


def split(x: Tensor, num_or_sections: Any, axis: Any) -> Sequence[Tensor]:
    axis = axis_index(axis, x.ndim)
    return torch.split(x, section_lengths(num_or_sections, x.shape[axis]), axis)


def unstack(x: Tensor, axis: int, num: int | None) -> Sequence[Tensor]:
    check_count(num, x.shape[axis])
    return torch.unbind(x, axis)


def cartesian_prod(x: Sequence[Tensor]) -> Tensor:
    return torch.cartesian_prod(*x)


# Diagonals.


def block_diag(inputs: Sequence[Tensor]) -> Tensor:
    return torch.block_diag(*inputs)
