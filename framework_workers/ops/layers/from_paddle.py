"""Translations of Paddle's kernels."""

from __future__ import annotations

from typing import Any

_NO_PADDING = -1


def embedding(op: Any, padding_idx: int) -> Any:
    """The public function counts a negative index from the end, and the kernel does not."""
    return op(padding_idx=None if padding_idx == _NO_PADDING else padding_idx)


def swiglu_grad(op: Any, pull_back: Any, x: Any, y: Any, out_grad: Any) -> Any:
    if y is None:
        return pull_back(lambda halves: op(x=halves), [x], out_grad)[0], None
    return pull_back(lambda gate, value: op(x=gate, y=value), [x, y], out_grad)
