"""JAX has no global random state, so adapters of random ops take the case's key from here."""

from __future__ import annotations

from typing import Any

import jax

_seed: Any = 0


def restart(seed: Any) -> None:
    global _seed
    _seed = seed


def key() -> Any:
    """The same key on every call during a case. Split it for more than one draw."""
    return jax.random.key(_seed)
