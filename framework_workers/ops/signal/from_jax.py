"""Translates JAX's Fourier transforms into the catalog's."""

from __future__ import annotations

from typing import Any


def transform(op: Any, norm: Any) -> Any:
    return op(norm=norm or "backward")
