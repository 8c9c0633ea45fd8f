"""JAX's adapters for linear algebra."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array

from framework_workers.backends.jax import keys
from framework_workers.ops.linalg.conventions import estimated_rank, rank_tolerances
from framework_workers.spec import Unsupported

# Condition numbers, distances and covariances.


def cond(x: Array, p: float | str | None) -> Array:
    if 0 in x.shape[-2:]:
        raise Unsupported("JAX defines no condition number of an empty matrix")
    return jnp.linalg.cond(x, p)


def _lengths(differences: Array, p: float) -> Array:
    """The norm along the last axis, with the subgradient 0 between equal points."""
    apart = jnp.any(differences != 0, axis=-1)
    lengths = jnp.linalg.vector_norm(jnp.where(apart[..., None], differences, 1), ord=p, axis=-1)
    return jnp.where(apart, lengths, 0)


def dist(x: Array, y: Array, p: float) -> Array:
    return _lengths(jnp.ravel(x - y), p)


def cdist(x: Array, y: Array, p: float) -> Array:
    return _lengths(x[..., :, None, :] - y[..., None, :, :], p)


def pdist(x: Array, p: float) -> Array:
    first, second = jnp.triu_indices(len(x), 1)
    return _lengths(x[first] - x[second], p)


def cov(x: Array, rowvar: bool, ddof: bool, fweights: Array | None, aweights: Array | None) -> Array:
    fweights = None if fweights is None else fweights.astype(jnp.int64)
    aweights = None if aweights is None else aweights.astype(x.real.dtype)
    return jnp.cov(x if rowvar else x.T, ddof=int(ddof), fweights=fweights, aweights=aweights).astype(x.dtype)


# Matrix decompositions.


def eig(x: Array) -> list[Array]:
    return jax.lax.linalg.eig(x, compute_left_eigenvectors=False, enable_eigvec_derivs=True)


def lu(x: Array, pivot: bool, get_infos: bool) -> tuple[Array, ...]:
    """Pivots count from 1, as does the info: the place of the first zero on the diagonal, or 0 for none."""
    if not pivot:
        raise Unsupported("JAX has no LU decomposition without pivoting")
    packed, pivots, _ = jax.lax.linalg.lu(x)
    if not get_infos:
        return packed, pivots + 1
    regular = jnp.cumprod(jnp.linalg.diagonal(packed) != 0, axis=-1).sum(axis=-1, dtype=jnp.int32)
    return packed, pivots + 1, jnp.where(regular == pivots.shape[-1], 0, regular + 1)


def lu_unpack(x: Array, y: Array, unpack_ludata: bool, unpack_pivots: bool) -> tuple[Array, ...]:
    """A factor that is not asked for is an empty float32 tensor."""
    rows, size = x.shape[-2], min(x.shape[-2:])
    permutation = lower = upper = jnp.empty(0, jnp.float32)
    if unpack_pivots:
        order = jax.lax.linalg.lu_pivots_to_permutation(y - 1, rows)
        permutation = jax.nn.one_hot(order, rows, dtype=x.dtype).mT
    if unpack_ludata:
        lower = jnp.tril(x[..., :size], -1) + jnp.eye(rows, size, dtype=x.dtype)
        upper = jnp.triu(x[..., :size, :])
    return permutation, lower, upper


def svd_lowrank(x: Array, q: int | None, niter: int, M: Array | None = None) -> tuple[Array, ...]:
    """Randomised subspace iteration: the SVD of the matrix within a subspace that its powers favour."""
    x = x if M is None else x - M
    start = jax.random.normal(keys.key(), (x.shape[-1], estimated_rank(q, x.shape)), x.dtype)
    basis = jnp.linalg.qr(x @ start).Q
    for _ in range(niter):
        basis = jnp.linalg.qr(x @ jnp.linalg.qr(x.mT.conj() @ basis).Q).Q
    u, s, vh = jnp.linalg.svd(basis.mT.conj() @ x, full_matrices=False)
    return basis @ u, s, vh.mT.conj()


def pca_lowrank(x: Array, q: int | None, center: bool, niter: int) -> tuple[Array, ...]:
    return svd_lowrank(x, q, niter, x.mean(axis=-2, keepdims=True) if center else None)


# Linear systems and functions of a matrix.


def _broadcast_batches(*matrices: Array) -> list[Array]:
    batch = jnp.broadcast_shapes(*(each.shape[:-2] for each in matrices))
    return [jnp.broadcast_to(each, batch + each.shape[-2:]) for each in matrices]


def triangular_solve(x: Array, y: Array, upper: bool, transpose: bool, unitriangular: bool) -> Array:
    return jax.lax.linalg.triangular_solve(
        *_broadcast_batches(x, y),
        left_side=True,
        lower=not upper,
        transpose_a=transpose,
        unit_diagonal=unitriangular,
    )


def cholesky_solve(x: Array, y: Array, upper: bool) -> Array:
    x, y = _broadcast_batches(x, y)
    return jax.scipy.linalg.cho_solve((y, not upper), x)


def lu_solve(b: Array, lu: Array, pivots: Array, trans: str) -> Array:
    b, lu, pivots = _broadcast_batches(b, lu, pivots[..., None])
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
