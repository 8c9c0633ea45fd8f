"""torch's adapters for linear algebra."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.linalg.conventions import estimated_rank, rank_tolerances
from framework_workers.spec import Unsupported

# Products and contractions.


def vander(x: Tensor, n: int | None, increasing: bool) -> Tensor:
    """torch's differentiable form makes at least two columns, in increasing order, and widens integers."""
    n = len(x) if n is None else n
    powers = torch.linalg.vander(x, N=max(n, 2)).narrow(1, 0, n).to(x.dtype)
    return powers if increasing else powers.flip(1)


# Covariances.


def cov(x: Tensor, rowvar: bool, ddof: bool, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    fweights = None if fweights is None else fweights.long()
    aweights = None if aweights is None else aweights.to(x.real.dtype)
    return torch.cov(x if rowvar else x.t(), correction=int(ddof), fweights=fweights, aweights=aweights)


# Matrix decompositions.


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


# Linear systems and functions of a matrix.


def triangular_solve(x: Tensor, y: Tensor, upper: bool, transpose: bool, unitriangular: bool) -> Tensor:
    return torch.linalg.solve_triangular(
        x.mT if transpose else x, y, upper=upper != transpose, unitriangular=unitriangular
    )


def cholesky_solve(x: Tensor, y: Tensor, upper: bool) -> Tensor:
    """torch's backward pass takes the other triangle to be zero, and gives it a gradient."""
    return torch.cholesky_solve(x, y.triu() if upper else y.tril(), upper)


def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str) -> Tensor:
    batch = torch.broadcast_shapes(lu.shape[:-2], pivots.shape[:-1])
    lu, pivots = lu.expand(*batch, -1, -1), pivots.expand(*batch, -1)
    if trans == "T":
        return torch.linalg.lu_solve(lu, pivots, b.conj(), adjoint=True).conj()
    return torch.linalg.lu_solve(lu, pivots, b, adjoint=trans == "C")


def lstsq(x: Tensor, y: Tensor, rcond: float | None, driver: str | None) -> tuple[Tensor, ...]:
    """Ranks are int32 where the driver finds them."""
    if not x.is_cpu and driver in ("gelsy", "gelsd", "gelss"):
        raise Unsupported(f"on a GPU, torch's only lstsq driver is gels, not {driver}")
    solution, residuals, rank, singular_values = torch.linalg.lstsq(x, y, rcond, driver=driver)
    ranked = driver != "gels" and x.is_cpu
    return solution, residuals, rank.int() if ranked else rank, singular_values


def matrix_rank(x: Tensor, tol: Any, hermitian: bool, atol: Any, rtol: Any) -> Tensor:
    atol, rtol = (
        None if each is None else torch.as_tensor(each, dtype=x.real.dtype)
        for each in rank_tolerances(tol, atol, rtol)
    )
    return torch.linalg.matrix_rank(x, atol=atol, rtol=rtol, hermitian=hermitian)


def matrix_exp(x: Tensor) -> Tensor:
    return torch.linalg.matrix_exp(x) if x.ndim else torch.exp(x)
