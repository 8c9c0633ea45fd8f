"""Linear systems and functions of a matrix."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array

from framework_workers.backends.conventions.solvers import rank_tolerances


def _in_one_batch(*matrices: Array) -> list[Array]:
    batch = jnp.broadcast_shapes(*(each.shape[:-2] for each in matrices))
    return [jnp.broadcast_to(each, batch + each.shape[-2:]) for each in matrices]


def triangular_solve(x: Array, y: Array, upper: bool, transpose: bool, unitriangular: bool) -> Array:
    return jax.lax.linalg.triangular_solve(
        *_in_one_batch(x, y),
        left_side=True,
        lower=not upper,
        transpose_a=transpose,
        unit_diagonal=unitriangular,
    )


def cholesky_solve(x: Array, y: Array, upper: bool) -> Array:
    x, y = _in_one_batch(x, y)
    return jax.scipy.linalg.cho_solve((y, not upper), x)


def lu_solve(b: Array, lu: Array, pivots: Array, trans: str) -> Array:
    b, lu, pivots = _in_one_batch(b, lu, pivots[..., None])
    return jax.scipy.linalg.lu_solve((lu, pivots[..., 0] - 1), b, "NTC".index(trans))


def lstsq(x: Array, y: Array, rcond: float | None, driver: str | None) -> tuple[Array, ...]:
    """JAX has one algorithm. The driver decides which results are given, and which are left empty."""
    driver = driver or ("gelsy" if jax.default_backend() == "cpu" else "gels")

    def of_one(a: Array, b: Array) -> tuple[Array, ...]:
        return jnp.linalg.lstsq(a, b, rcond)

    signature = "(m,n),(m,k)->(n,k),(k),(),(p)"
    solution, residuals, rank, singular_values = jnp.vectorize(of_one, signature=signature)(x, y)
    (rows, columns), nothing = x.shape[-2:], jnp.empty(0, x.dtype)
    has_residuals = rows > columns and driver != "gelsy" and (driver == "gels" or jnp.all(rank == columns))
    return (
        solution,
        residuals if has_residuals else nothing,
        jnp.empty(0, jnp.int64) if driver == "gels" else rank.astype(jnp.int32),
        singular_values if driver in ("gelsd", "gelss") else nothing,
    )


def matrix_rank(x: Array, tol: Any, hermitian: bool, atol: Any, rtol: Any) -> Array:
    """JAX's own takes a single tolerance."""
    atol, rtol = rank_tolerances(tol, atol, rtol)
    sizes = jnp.abs(jnp.linalg.eigvalsh(x, symmetrize_input=False)) if hermitian else jnp.linalg.svdvals(x)
    if rtol is None:
        rtol = jnp.where(atol > 0, 0, max(x.shape[-2:]) * jnp.finfo(x.dtype).eps)
    limit = jnp.maximum(atol, rtol * sizes.max(axis=-1, initial=0)).astype(sizes.dtype)
    return jnp.sum(sizes > limit[..., None], axis=-1, dtype=jnp.int64)


def matrix_exp(x: Array) -> Array:
    return jax.scipy.linalg.expm(x) if x.ndim else jnp.exp(x)
