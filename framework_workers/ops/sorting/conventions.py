"""Which results Paddle's `unique` and `unique_consecutive` return."""

from __future__ import annotations

from typing import Any


def with_requested_extras(values: Any, *extras: tuple[bool, Any]) -> Any:
    """The values alone, or a tuple of them and the extras that were asked for."""
    wanted = [extra for asked, extra in extras if asked]
    return (values, *wanted) if wanted else values
