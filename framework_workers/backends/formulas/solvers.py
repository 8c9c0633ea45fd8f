"""Linear systems and inverses, through the framework's own `linalg`."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import number


def solve(xp: Any, x: Any, y: Any, left: bool) -> Any:
    """A `y` of the shape of x less its last axis is a batch of vectors."""
    if not left:
        return solve(xp, x.mT, y.mT[(None,) * (x.ndim - y.ndim)], True).mT
    if y.ndim == 1 or y.shape == x.shape[:-1]:
        return xp.linalg.solve(x, y[(None,) * (x.ndim - 1 - y.ndim)][..., None])[..., 0]
    return xp.linalg.solve(x, y)


def pinv(xp: Any, x: Any, rcond: Any, hermitian: bool) -> Any:
    return xp.linalg.pinv(x, rtol=float(number(rcond)), hermitian=hermitian)


def cholesky_inverse(xp: Any, x: Any, upper: bool) -> Any:
    return xp.linalg.inv(x.mT @ x if upper else x @ x.mT)


def slogdet(xp: Any, x: Any) -> Any:
    """The sign and the logarithm are stacked into one tensor of the input's dtype."""
    sign, logarithm = xp.linalg.slogdet(x)
    return xp.stack([sign, xp.astype(logarithm, sign.dtype)])
