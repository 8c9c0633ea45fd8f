"""Arguments are nests: tuples, lists and slices, with tensors and plain values at the leaves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework_workers.spec.tensors import TensorSpec


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([map_leaves(function, item) for item in value])
    if kind is slice:
        return slice(*map_leaves(function, (value.start, value.stop, value.step)))
    return function(value)


def map_specs(function: Callable[[TensorSpec], Any], value: Any) -> Any:
    return map_leaves(lambda leaf: function(leaf) if type(leaf) is TensorSpec else leaf, value)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _gather((value,), found)
    return found


def _gather(items: Any, found: list[Any]) -> None:
    for item in items:
        kind = type(item)
        if kind is tuple or kind is list:
            _gather(item, found)
        elif kind is slice:
            _gather((item.start, item.stop, item.step), found)
        else:
            found.append(item)


def specs_in(value: Any) -> list[TensorSpec]:
    return [leaf for leaf in leaves(value) if type(leaf) is TensorSpec]
