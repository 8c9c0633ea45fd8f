"""Matrix decompositions."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.conventions.decompositions import estimated_rank
from framework_workers.backends.jax import keys
from framework_workers.spec import Unsupported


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
