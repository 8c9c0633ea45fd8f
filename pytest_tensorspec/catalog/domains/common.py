"""Rules that many families share. An option that is a string names another argument of the call."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import axis_index
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import map_specs, specs_in
from pytest_tensorspec.catalog.domains import Arguments, constrained, each_tensor


def known(value: Any) -> Any:
    """An argument with each tensor replaced by its values, which an earlier domain must have fixed."""

    def elements(spec: TensorSpec) -> Any:
        if spec.elements is None:
            raise ValueError("the tensor's values are not fixed")
        return (
            list(spec.elements) * (spec.size // max(len(spec.elements), 1))
            if spec.shape
            else spec.elements[0]
        )

    return map_specs(elements, value)


def option(value: Any, call: Arguments) -> Any:
    return known(call[value]) if isinstance(value, str) else value


def length_of(call: Arguments, of: str, axis: Any) -> int:
    """An argument's length along an axis; along the axis None, its number of elements."""
    spec, axis = specs_in(call[of])[0], option(axis, call)
    return spec.size if axis is None or not spec.shape else spec.shape[axis_index(axis, spec.ndim)]


def with_elements(value: Any, elements: list[Any]) -> Any:
    """Give the tensors in an argument their values. `elements` also has one for each plain number there."""
    left = elements[::-1]

    def fill(item: Any) -> Any:
        if isinstance(item, (list, tuple)):
            return type(item)(map(fill, item))
        if isinstance(item, TensorSpec):
            return item.with_values([left.pop() for _ in range(item.size)])
        left.pop()
        return item

    return fill(value)


def slots(value: Any) -> list[Any]:
    """An argument's numbers in order, with None for each that a tensor is to give."""
    if isinstance(value, (list, tuple)):
        return [slot for item in value for slot in slots(item)]
    if isinstance(value, TensorSpec) and value.size > 1 << 12:
        raise ValueError("too many values to write out")
    return [None] * value.size if isinstance(value, TensorSpec) else [value]


@each_tensor
def index(spec: TensorSpec, call: Arguments, of: str, axis: Any = 0, distinct: bool = False) -> TensorSpec:
    """Positions along an axis of another argument. With `distinct`, all different where there is room."""
    length = max(length_of(call, of, axis), 1)
    return constrained(spec, {"low": 0, "high": length, "unique": distinct and spec.size <= length})


def axes(value: Any, call: Arguments, of: str = "x", extra: int = 0) -> Any:
    """Distinct axes of another argument, the last ones first. `extra` counts axes that the op adds."""
    ndim, wanted = max(specs_in(call[of])[0].ndim + extra, 1), slots(value)
    taken = {axis % ndim for axis in wanted if axis is not None}
    free = [axis for axis in range(ndim) if axis not in taken]
    return with_elements(value, [free.pop() if axis is None else axis for axis in wanted])


def sizes(value: Any, call: Arguments, least: int = 2) -> Any:
    """Small, differing lengths for a tensor that serves as a shape."""
    return with_elements(value, [least + at % 3 for at in range(len(slots(value)))])
