"""torch under numpy's names, for formulas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


class TorchNamespace:
    """Anything not defined here is torch's own, which takes `axis` and `keepdims` in most functions."""

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    bool_ = torch.bool
    power = staticmethod(torch.pow)
    equal = staticmethod(torch.eq)
    expand_dims = staticmethod(torch.unsqueeze)
    transpose = staticmethod(torch.permute)
    stop_gradient = staticmethod(torch.detach)
    softmax = staticmethod(torch.softmax)
    log_softmax = staticmethod(torch.log_softmax)
    softplus = staticmethod(torch.nn.functional.softplus)
    silu = staticmethod(torch.nn.functional.silu)

    def gelu(self, x: Any, approximate: bool) -> Any:
        return torch.nn.functional.gelu(x, approximate="tanh" if approximate else "none")

    def astype(self, x: Any, dtype: Any) -> Any:
        return x.to(dtype)

    def is_floating(self, x: Any) -> bool:
        return x.is_floating_point()

    def full(self, shape: Sequence[int], fill_value: Any, dtype: Any) -> Any:
        return torch.full(tuple(shape), fill_value, dtype=dtype)

    def max(self, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return torch.amax(x, () if axis is None else axis, keepdims)

    def min(self, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return torch.amin(x, () if axis is None else axis, keepdims)

    def flip(self, x: Any, axis: int | Sequence[int]) -> Any:
        return torch.flip(x, [axis] if isinstance(axis, int) else axis)

    def repeat(self, x: Any, repeats: int, axis: int) -> Any:
        return torch.repeat_interleave(x, repeats, axis)

    def take_along_axis(self, x: Any, indices: Any, axis: int) -> Any:
        return torch.take_along_dim(x, indices.long(), axis)

    def set_at(self, x: Any, index: Any, values: Any) -> Any:
        x = x.clone()
        x[index] = values
        return x

    def add_at(self, x: Any, indices: tuple[Any, ...], values: Any) -> Any:
        return torch.index_put(x, indices, values, accumulate=True)
