"""The fused layer whose random mask can be recovered."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from framework_workers.backends.jax import keys
from framework_workers.ops.shared.dropout import dropout_factor, kept_factor


def dropout_add(x: Any, y: Any, p: float, training: bool, mode: str) -> Any:
    if not training:
        return x * dropout_factor(p, training, mode) + y
    return jnp.where(jax.random.bernoulli(keys.key(), 1.0 - p, x.shape), x * kept_factor(p, mode), 0) + y
