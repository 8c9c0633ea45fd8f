"""What commands say beside their output."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from pytest_tensorspec.report.text import inert

_Item = TypeVar("_Item")
_SECONDS_BETWEEN_COUNTS = 5


def tell(line: str) -> None:
    print(inert(line), file=sys.stderr, flush=True)


def counted(items: Sequence[_Item], what: str) -> Iterator[_Item]:
    """The items, with a line of progress every few seconds. Unlike a bar, it suits a CI log, and other output."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last >= _SECONDS_BETWEEN_COUNTS:
            tell(f"{done} of {len(items)} {what}")
            last = time.monotonic()
        yield item
