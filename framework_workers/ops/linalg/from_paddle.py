"""Translations of Paddle's kernels."""

from __future__ import annotations

from typing import Any


def matmul_grad(op: Any, pull_back: Any, x: Any, y: Any, out_grad: Any) -> Any:
    return pull_back(lambda left, right: op(x=left, y=right), [x, y], out_grad)
