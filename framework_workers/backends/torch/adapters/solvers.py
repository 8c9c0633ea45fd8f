"""Linear systems and functions of a matrix."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions.solvers import rank_tolerances
from framework_workers.spec import Unsupported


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
