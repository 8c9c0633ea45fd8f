"""Arguments are nests: tuples, lists and slices, with tensors and plain values at the leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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


def leaves(value: Any) -> Iterator[Any]:
    kind = type(value)
    if kind is list or kind is tuple:
        for item in value:
            yield from leaves(item)
    elif kind is slice:
        yield from leaves((value.start, value.stop, value.step))
    else:
        yield value


def specs_in(value: Any) -> list[TensorSpec]:
    return [leaf for leaf in leaves(value) if type(leaf) is TensorSpec]
