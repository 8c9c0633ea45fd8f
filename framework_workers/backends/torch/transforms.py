"""Forward mode, a gradient that can be differentiated again, and vmap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from framework_workers.backends import of_some

_NEEDS_PLAIN_AUTOGRAD = "setup_context"
"""`torch.func` says so of an `autograd.Function` in the older style."""


def jvp(
    function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int], tangents: list[Any]
) -> dict[str, Any]:
    partial, primals = of_some(function, tensors, wanted), tuple(tensors[at] for at in wanted)
    try:
        return torch.func.jvp(partial, primals, tuple(tangents))[1]
    except RuntimeError as error:
        if _NEEDS_PLAIN_AUTOGRAD not in str(error):
            raise
    with forward_ad.dual_level():
        outputs = partial(*map(forward_ad.make_dual, primals, tangents))
        found = {name: forward_ad.unpack_dual(each).tangent for name, each in outputs.items()}
    return {name: each for name, each in found.items() if each is not None}


def vjp(
    function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int], cotangents: dict[str, Any]
) -> list[Any]:
    primals = [tensors[at] for at in wanted]
    if not all(each.requires_grad for each in primals):  # Inside `jvp`.
        return list(torch.func.vjp(of_some(function, tensors, wanted), *primals)[1](cotangents))
    outputs = {name: each for name, each in function(*tensors).items() if each.requires_grad}
    if not outputs:
        return [None] * len(wanted)
    weights = [cotangents[name] for name in outputs]
    return list(
        torch.autograd.grad(list(outputs.values()), primals, weights, create_graph=True, allow_unused=True)
    )


def vmap(function: Callable[..., dict[str, Any]], batches: list[Any], axis: int) -> dict[str, Any]:
    axes = tuple(axis if type(each) is list else None for each in batches)
    return torch.vmap(function, axes)(*(torch.stack(e, axis) if type(e) is list else e for e in batches))
