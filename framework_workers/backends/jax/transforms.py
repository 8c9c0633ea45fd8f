"""Forward mode, a gradient that can be differentiated again, and vmap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from framework_workers.backends import of_some


def jvp(
    function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int], tangents: list[Any]
) -> dict[str, Any]:
    return jax.jvp(of_some(function, tensors, wanted), [tensors[at] for at in wanted], tangents)[1]


def vjp(
    function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int], cotangents: dict[str, Any]
) -> list[Any]:
    def weighted(*moved: Any) -> dict[str, Any]:
        results = function(*moved)
        return {name: results[name] for name in cotangents}

    # Paddle and torch take a complex gradient to be the conjugate of JAX's.
    _, pull_back = jax.vjp(of_some(weighted, tensors, wanted), *(tensors[at] for at in wanted))
    return _conjugated(list(pull_back(_conjugated(cotangents))))


def vmap(function: Callable[..., dict[str, Any]], batches: list[Any], axis: int) -> dict[str, Any]:
    axes = tuple(axis if type(each) is list else None for each in batches)
    return jax.vmap(function, axes)(*(jnp.stack(e, axis) if type(e) is list else e for e in batches))


def _conjugated(nest: Any) -> Any:
    return jax.tree.map(lambda leaf: jax.lax.conj(leaf) if jnp.iscomplexobj(leaf) else leaf, nest)
