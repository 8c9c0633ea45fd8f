"""How Paddle reads the parameters of random ops."""

from __future__ import annotations


def integer_range(low: int, high: int | None) -> tuple[int, int]:
    """Without `high`, `low` is the end."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise ValueError(f"there is no integer from {low} up to {high}")
    return low, high
