"""Gradients, and one that can be differentiated again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle


def grad(outputs: list[Any], inputs: list[Any], weights: list[Any], *, create_graph: bool = False) -> Any:
    try:
        return paddle.grad(outputs, inputs, weights, create_graph=create_graph, allow_unused=True)
    except RuntimeError as error:
        if "outputs contain duplicate tensor" not in str(error):
            raise
        # A program may return one tensor twice, also as a slice of all of it. Paddle refuses that before it begins.
        copies = [each.clone() for each in outputs]
        return paddle.grad(copies, inputs, weights, create_graph=create_graph, allow_unused=True)
    finally:
        # An exception in a backward pass can leave it off for every later case.
        paddle.set_grad_enabled(True)


def vjp(
    function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int], cotangents: dict[str, Any]
) -> list[Any]:
    outputs = {name: each for name, each in function(*tensors).items() if not each.stop_gradient}
    if not outputs:
        return [None] * len(wanted)
    sources, weights = [tensors[at] for at in wanted], [cotangents[name] for name in outputs]
    return grad(list(outputs.values()), sources, weights, create_graph=True)
