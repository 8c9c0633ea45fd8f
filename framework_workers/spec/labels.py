"""`enum.StrEnum`, which Python 3.10 lacks."""

from __future__ import annotations

from enum import Enum


class Label(str, Enum):
    """A member equals its value, and prints as its value on every version of Python."""

    def __str__(self) -> str:
        return self.value
