"""Writes one of JAX's primitives as the call of a public function that binds it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from framework_workers.backends.jax import native
from framework_workers.record.recorder import Call, Unwritable

Operands = tuple[Any, ...]
Params = dict[str, Any]

_FUNCTIONS = {
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "not": "bitwise_not",
    "add_any": "add",
}
"""Of the primitives whose function in `jax.lax` has another name."""
_NO_PART_OF_THE_RESULT = frozenset({"sharding", "out_sharding", "precision", "accuracy", "weak_type"})
"""Parameters that a target sets for itself."""


def call_of(primitive: str, operands: Operands, params: Params) -> Call:
    """Raises Unwritable if there is no such function, or a case cannot give its arguments."""
    params = {name: value for name, value in params.items() if name not in _NO_PART_OF_THE_RESULT}
    if primitive in _SPECIAL:
        return _SPECIAL[primitive](operands, params)
    name = _FUNCTIONS.get(primitive, primitive)
    given = {keyword: value for keyword, value in params.items() if value is not None}
    for op in (f"jax.lax.{name}", f"jax.lax.linalg.{name}"):
        if op in native.operations() and _accepts(op, len(operands), tuple(given)):
            return Call(op, operands, given)
    raise Unwritable("a primitive that no case can call")


@functools.cache
def _accepts(op: str, positional: int, keywords: tuple[str, ...]) -> bool:
    try:
        inspect.signature(native.operations()[op]).bind(*range(positional), **dict.fromkeys(keywords))
    except (TypeError, ValueError):
        return False
    return True


def _positional(op: str, *names: str, as_list: bool = False) -> Callable[[Operands, Params], Call]:
    """For a function that takes those parameters after the operands, under other names."""

    def write(operands: Operands, params: Params) -> Call:
        return Call(op, (*([list(operands)] if as_list else operands), *(params[name] for name in names)), {})

    return write


def _convolution(operands: Operands, params: Params) -> Call:
    """A case names the layouts by letters, as in NHWC."""

    def letters(axes: tuple[int, ...], first_two: str) -> str:
        return "".join((first_two + "DHW"[5 - len(axes) :])[axes.index(axis)] for axis in range(len(axes)))

    layouts = tuple(map(letters, params["dimension_numbers"], ("NC", "OI", "NC")))
    return Call("jax.lax.conv_general_dilated", operands, params | {"dimension_numbers": layouts})


def _dynamic_slice(operands: Operands, params: Params) -> Call:
    return Call("jax.lax.dynamic_slice", (operands[0], list(operands[1:]), params["slice_sizes"]), {})


def _dynamic_update_slice(operands: Operands, params: Params) -> Call:
    return Call("jax.lax.dynamic_update_slice", (*operands[:2], list(operands[2:])), {})


def _sort(operands: Operands, params: Params) -> Call:
    return Call("jax.lax.sort", (operands,), params)


def _gather(operands: Operands, params: Params) -> Call:
    """A case cannot write `GatherDimensionNumbers`, so this finds the two forms that models use."""
    (table, indices), numbers = operands, params["dimension_numbers"]
    if len(numbers.start_index_map) == 1 and numbers.collapsed_slice_dims == numbers.start_index_map:
        (axis,), rank = numbers.start_index_map, indices.ndim - 1
        whole_slices = tuple(1 if at == axis else length for at, length in enumerate(table.shape))
        in_place = (*range(axis), *range(axis + rank, table.ndim - 1 + rank))
        if params["slice_sizes"] == whole_slices and numbers.offset_dims == in_place:
            return Call("jax.numpy.take", (table, indices[..., 0]), {"axis": axis})
        others = tuple(at for at in range(table.ndim) if at != axis)
        if (
            numbers.operand_batching_dims == numbers.start_indices_batching_dims == others
            and rank == table.ndim
        ):
            return Call("jax.numpy.take_along_axis", (table, indices[..., 0]), {"axis": axis})
    raise Unwritable("a primitive that no case can call")


_SPECIAL: dict[str, Callable[[Operands, Params], Call]] = {
    "argmax": lambda operands, params: Call(
        "jax.lax.argmax", (*operands, *params["axes"], params["index_dtype"]), {}
    ),
    "argmin": lambda operands, params: Call(
        "jax.lax.argmin", (*operands, *params["axes"], params["index_dtype"]), {}
    ),
    "concatenate": _positional("jax.lax.concatenate", "dimension", as_list=True),
    "conv_general_dilated": _convolution,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "iota": _positional("jax.lax.broadcasted_iota", "dtype", "shape", "dimension"),
    "sort": _sort,
    "stack": _positional("jax.numpy.stack", "axis", as_list=True),
}
