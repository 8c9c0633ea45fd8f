"""Encodings."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from framework_workers.backends.conventions import number


def one_hot(x: Any, num_classes: Any) -> Any:
    classes = number(num_classes)
    return jax.nn.one_hot(x, int(x.max()) + 1 if classes == -1 else classes, dtype=jnp.float32)
