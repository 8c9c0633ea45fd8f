"""Paddle's ways of saying where to split."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import ints


def section_lengths(num_or_sections: Any, length: int) -> list[int]:
    """A number of equal sections, or their lengths, of which one may be -1 for the rest."""
    if isinstance(num_or_sections, int):
        lengths = [length // num_or_sections] * num_or_sections
    else:
        lengths = ints(num_or_sections)
        if -1 in lengths:
            lengths[lengths.index(-1)] = length - sum(lengths) - 1
    if sum(lengths) != length or min(lengths) < 0:
        raise ValueError(f"a length of {length} cannot be split into {num_or_sections}")
    return lengths


def check_count(num: int | None, length: int) -> None:
    if num not in (None, length):
        raise ValueError(f"num is {num}, but the axis has a length of {length}")
