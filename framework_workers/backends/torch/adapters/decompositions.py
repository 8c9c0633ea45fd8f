"""Matrix decompositions."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions.decompositions import estimated_rank


def qr(x: Tensor, mode: str) -> Any:
    factors = torch.linalg.qr(x, mode)
    return factors.R if mode == "r" else tuple(factors)


def lu(x: Tensor, pivot: bool, get_infos: bool) -> tuple[Tensor, ...]:
    return tuple(torch.linalg.lu_factor_ex(x, pivot=pivot))[: 3 if get_infos else 2]


def lu_unpack(x: Tensor, y: Tensor, unpack_ludata: bool, unpack_pivots: bool) -> list[Tensor]:
    """A factor that is not asked for is an empty float32 tensor."""
    factors = torch.lu_unpack(x, y, unpack_ludata, unpack_pivots)
    wanted = (unpack_pivots, unpack_ludata, unpack_ludata)
    nothing = torch.empty(0, dtype=torch.float32)
    return [factor if keep else nothing for factor, keep in zip(factors, wanted, strict=True)]


def svd_lowrank(x: Tensor, q: int | None, niter: int, M: Tensor | None) -> tuple[Tensor, ...]:
    return torch.svd_lowrank(x, estimated_rank(q, x.shape), niter, M)
