"""Sorting, selecting by rank, and searching."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.axes import along_one_axis
from framework_workers.ops.sorting.conventions import with_requested_extras


def sort(x: Tensor, axis: int, descending: bool, stable: bool) -> Tensor:
    return torch.sort(x, dim=axis, descending=descending, stable=stable).values


def argsort(x: Tensor, axis: int, descending: bool, stable: bool) -> Tensor:
    return torch.argsort(x, dim=axis, descending=descending, stable=stable)


def topk(x: Tensor, k: Any, axis: int | None, largest: bool, ordered: bool) -> Any:
    return torch.topk(x, int(number(k)), -1 if axis is None else axis, bool(largest), bool(ordered))


def kthvalue(x: Tensor, k: int, axis: int | None, keepdim: bool) -> Any:
    return torch.kthvalue(x, k, -1 if axis is None else axis, keepdim)


def mode(x: Tensor, axis: int, keepdim: bool) -> Any:
    return torch.mode(x, axis, keepdim)


def unique(
    x: Tensor, return_index: bool, return_inverse: bool, return_counts: bool, axis: int | None, dtype: Any
) -> Any:
    values, inverse, counts = torch.unique(x.detach(), return_inverse=True, return_counts=True, dim=axis)
    inverse = inverse.reshape(-1)
    first = torch.zeros_like(counts).scatter_reduce(
        0, inverse, torch.arange(len(inverse)), "amin", include_self=False
    )
    first, inverse, counts = (each.to(dtype) for each in (first, inverse, counts))
    return with_requested_extras(
        values, (return_index, first), (return_inverse, inverse), (return_counts, counts)
    )


def unique_consecutive(x: Tensor, return_inverse: bool, return_counts: bool, axis: Any, dtype: Any) -> Any:
    x, axis, _ = along_one_axis(x.detach(), axis)
    values, inverse, counts = torch.unique_consecutive(x, True, True, axis if x.ndim > 1 else None)
    return with_requested_extras(
        values, (return_inverse, inverse.to(dtype)), (return_counts, counts.to(dtype))
    )


def searchsorted(
    sorted_sequence: Tensor, values: Tensor, out_int32: bool, right: bool, side: Any, sorter: Tensor | None
) -> Tensor:
    right = right or side == "right"
    return torch.searchsorted(sorted_sequence, values, out_int32=out_int32, right=right, sorter=sorter)
