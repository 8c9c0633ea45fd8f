"""Which names in JAX a case may call: the functions that its array modules define."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import re
from collections.abc import Callable
from typing import Any

_MODULES = (
    *("jax.numpy", "jax.numpy.linalg", "jax.numpy.fft", "jax.nn", "jax.lax", "jax.lax.linalg", "jax.image"),
    *("jax.scipy.special", "jax.scipy.linalg", "jax.scipy.signal", "jax.scipy.fft", "jax.ops"),
)
_NOT_AN_OPERATION = re.compile(
    r"_.*|from.*|.*(load|save|print|callback|infeed|outfeed|token|_repr|_str|sharding|composite|custom_).*"
)


@functools.cache
def operations() -> dict[str, Callable[..., Any]]:
    found = {}
    for prefix in _MODULES:
        if importlib.util.find_spec(prefix) is None:
            continue
        for name, function in vars(importlib.import_module(prefix)).items():
            if _NOT_AN_OPERATION.fullmatch(name) or not callable(function) or isinstance(function, type):
                continue
            if getattr(function, "__module__", "").startswith("jax"):  # Not one passed on from numpy.
                found[f"{prefix}.{name}"] = function
    return found
