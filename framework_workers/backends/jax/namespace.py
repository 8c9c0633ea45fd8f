"""`jax.numpy`, with the few functions that formulas need from elsewhere in JAX."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special


class JaxNamespace:
    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    stop_gradient = staticmethod(jax.lax.stop_gradient)
    rsqrt = staticmethod(jax.lax.rsqrt)
    erf = staticmethod(jax.scipy.special.erf)
    logsumexp = staticmethod(jax.nn.logsumexp)
    softmax = staticmethod(jax.nn.softmax)
    log_softmax = staticmethod(jax.nn.log_softmax)
    sigmoid = staticmethod(jax.nn.sigmoid)
    softplus = staticmethod(jax.nn.softplus)
    relu = staticmethod(jax.nn.relu)
    silu = staticmethod(jax.nn.silu)
    gelu = staticmethod(jax.nn.gelu)

    def is_floating(self, x: Any) -> bool:
        return jnp.issubdtype(x.dtype, jnp.floating)

    def set_at(self, x: Any, index: Any, values: Any) -> Any:
        return x.at[index].set(values)

    def add_at(self, x: Any, indices: tuple[Any, ...], values: Any) -> Any:
        return x.at[indices].add(values)
