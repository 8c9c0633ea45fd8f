"""JAX's side of the ops in on_gpu.py."""

import jax.numpy as jnp


def filled(size):
    return jnp.tile(jnp.linspace(1, 2, 1024).astype(jnp.float32), size // 1024)
