"""What commands say beside their output."""

from __future__ import annotations

import sys

from pytest_tensorspec.report.text import inert


def tell(line: str) -> None:
    print(inert(line), file=sys.stderr, flush=True)
