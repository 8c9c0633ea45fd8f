"""Paddle under numpy's names, for formulas and translations."""

from __future__ import annotations

from typing import Any

import paddle

from framework_workers.spec import Unsupported


class PaddleNamespace:
    """Anything not defined here is Paddle's own."""

    def __getattr__(self, name: str) -> Any:
        return getattr(paddle, name)

    bool_ = paddle.bool
    power = staticmethod(paddle.pow)
    expand_dims = staticmethod(paddle.unsqueeze)
    astype = staticmethod(paddle.cast)
    is_floating = staticmethod(paddle.is_floating_point)
    softplus = staticmethod(paddle.nn.functional.softplus)
    softmax = staticmethod(paddle.nn.functional.softmax)
    log_softmax = staticmethod(paddle.nn.functional.log_softmax)

    @property
    def uint64(self) -> Any:
        raise Unsupported("Paddle has no tensors of uint64")

    def stop_gradient(self, x: Any) -> Any:
        return x.detach()

    def real(self, x: Any) -> Any:
        return paddle.real(x) if paddle.is_complex(x) else x

    def repeat(self, x: Any, repeats: int, axis: int) -> Any:
        return paddle.repeat_interleave(x, repeats, axis)

    def sum(self, x: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
        return paddle.sum(x, axis, **{"keepdim": keepdims, **options})

    def mean(self, x: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
        return paddle.mean(x, axis, **{"keepdim": keepdims, **options})

    def max(self, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return paddle.amax(x, axis, keepdims)

    def min(self, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return paddle.amin(x, axis, keepdims)

    def set_at(self, x: Any, index: Any, values: Any) -> Any:
        x = x.clone()
        x[index] = values
        return x

    def add_at(self, x: Any, indices: tuple[Any, ...], values: Any) -> Any:
        return paddle.index_put(x, indices, values, accumulate=True)
