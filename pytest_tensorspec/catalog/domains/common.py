"""Rules that many families share. An option that is a string names another argument of the call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.axes import axis_index
from framework_workers.ops.shared.windows import channel_axis
from framework_workers.spec import DTYPES, DType, TensorSpec
from framework_workers.spec.nests import map_specs, specs_in
from framework_workers.spec.pieces import LARGE, end_of
from framework_workers.spec.stats import stat_types

Arguments = dict[str, Any]
"""All of a call's arguments by parameter name, with tensor specs in the place of tensors."""

_LARGEST_CAST = 100
"""Every integer dtype holds this value."""

MOST_LITERAL_VALUES = 1 << 12
"""The most elements that a rule writes into a case one by one."""
_FEW_INDICES = 256
_DEFAULT_BOUND = 9
"""For `below`, where the call gives no bound."""
_LONGEST_NORM = 1 << 12
"""Norms of more elements are so alike that rounding would decide on which side of a limit they lie."""


def each_tensor(rule: Callable[..., TensorSpec]) -> Callable[..., Any]:
    """Make a rule for one spec apply to every tensor in an argument."""

    @functools.wraps(rule)
    def for_argument(value: Any, call: Arguments, **options: Any) -> Any:
        return map_specs(lambda spec: rule(spec, call, **options), value)

    return for_argument


def constrained(spec: TensorSpec, stats: dict[str, Any]) -> TensorSpec:
    """The spec with those of the stats that its kind has, so that one table serves every dtype."""
    own = {name: value for name, value in stats.items() if name in stat_types(type(spec.constraints))}
    if isinstance(own.get("low"), (int, float)):
        own["low"] = max(own["low"], spec.dtype.lowest)
    if isinstance(own.get("high"), (int, float)):
        own["high"] = min(own["high"], spec.dtype.highest + 1)
    return spec.with_stats(**own) if own and spec.elements is None else spec


def _listable_size(spec: TensorSpec) -> int:
    """The number of its elements, if they are few enough to be listed one by one."""
    if spec.size > MOST_LITERAL_VALUES:
        raise ValueError("too many values to write out")
    return spec.size


def known(value: Any) -> Any:
    """An argument with each tensor replaced by its values, which an earlier domain must have fixed."""

    def elements(spec: TensorSpec) -> Any:
        if spec.elements is None:
            raise ValueError("the tensor's values are not fixed")
        return (
            list(spec.elements) * (_listable_size(spec) // max(len(spec.elements), 1))
            if spec.shape
            else spec.elements[0]
        )

    return map_specs(elements, value)


def option(value: Any, call: Arguments) -> Any:
    """The value of a rule's option. A string names the argument that has it."""
    return known(call[value]) if isinstance(value, str) else value


def length_of(call: Arguments, of: str, axis: Any) -> int:
    """An argument's length along an axis; along the axis None, its number of elements."""
    spec, axis = specs_in(call[of])[0], option(axis, call)
    return spec.size if axis is None or not spec.shape else spec.shape[axis_index(axis, spec.ndim)]


def with_elements(value: Any, elements: Iterable[Any]) -> Any:
    """Give the tensors in an argument their values. `elements` also has one for each plain number there."""
    left = list(islice(elements, len(slots(value))))[::-1]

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
    return [None] * _listable_size(value) if isinstance(value, TensorSpec) else [value]


def first_position(spec: TensorSpec, length: int, elements: int) -> int:
    """The least index into an axis of that length, in a tensor of so many elements.

    It is 0, unless the tensor is large and the indices are so few that all might miss its end.
    """
    if elements <= LARGE or spec.size > _FEW_INDICES:
        return 0
    length = min(length, int(spec.dtype.highest))
    return max(length - max(end_of(length), spec.size, 1), 0)


@each_tensor
def index(spec: TensorSpec, call: Arguments, of: str, axis: Any = 0, distinct: bool = False) -> TensorSpec:
    """Positions along an axis of another argument. With `distinct`, all different where there is room."""
    length = max(length_of(call, of, axis), 1)
    low = first_position(spec, length, specs_in(call[of])[0].size)
    return constrained(spec, {"low": low, "high": length, "unique": distinct and spec.size <= length})


def axes(value: Any, call: Arguments, of: str = "x", extra: int = 0) -> Any:
    """Distinct axes of another argument, the last ones first. `extra` counts axes that the op adds."""
    ndim, wanted = max(specs_in(call[of])[0].ndim + extra, 1), slots(value)
    taken = {axis % ndim for axis in wanted if axis is not None}
    free = [axis for axis in range(ndim) if axis not in taken]
    return with_elements(value, [free.pop() if axis is None else axis for axis in wanted])


def sizes(value: Any, call: Arguments, least: int = 2) -> Any:
    """Small, differing lengths for a tensor that serves as a shape."""
    return with_elements(value, [least + at % 3 for at in range(len(slots(value)))])


@each_tensor
def representable(spec: TensorSpec, call: Arguments, to: str = "dtype") -> TensorSpec:
    """Floats that an integer dtype can hold, as the cast of any other is undefined. For bool, some zeros."""
    target = call[to]
    if isinstance(target, str):
        target = DTYPES["int64" if target == "int" else target]
    dtype: DType = target.dtype if isinstance(target, TensorSpec) else target
    if dtype.kind == "bool":
        return constrained(spec, {"zero_ratio": 0.3, "low": -1, "high": 3})
    if dtype.kind != "int":
        return spec
    least = max(dtype.lowest, -_LARGEST_CAST)
    return constrained(
        spec, {"min": least, "max": _LARGEST_CAST, "real_min": least, "real_max": _LARGEST_CAST}
    )


@each_tensor
def divisor(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Both signs and no zero. Half precision keeps further off, so that no gradient overflows."""
    if spec.dtype.kind == "float" and spec.dtype.itemsize < 4:
        return constrained(spec, {"min": 0.25, "max": 8})
    return constrained(spec, {"nonzero": True, "low": -12, "high": 13, "all_true": True})


def written(spec: TensorSpec, element: Callable[[int], Any]) -> TensorSpec:
    """The spec with a value for each flat position."""
    return spec.with_values([element(at) for at in range(_listable_size(spec))])


def whole_numbers(spec: TensorSpec, end: int) -> TensorSpec:
    """Whole numbers from 0 to before `end`, also in a float tensor."""
    end = max(end, 1)
    if spec.dtype.kind == "int":
        return constrained(spec, {"low": 0, "high": end})
    return (
        written(spec, lambda at: (at * at + at // 2) % end)
        if spec.size <= MOST_LITERAL_VALUES
        else spec.with_values(0)
    )


@each_tensor
def weights(spec: TensorSpec, call: Arguments, axis: int = 0) -> TensorSpec:
    """Small enough that a sum over `axis` keeps the size of its terms."""
    bound = round(2 / max(spec.shape[axis], 1) ** 0.5, 4)
    return constrained(spec, {"min": -bound, "max": bound})


@each_tensor
def below(spec: TensorSpec, call: Arguments, bound: Any) -> TensorSpec:
    """Whole numbers below another argument. Where that is None or negative, the op takes it from them."""
    end = number(option(bound, call))
    return whole_numbers(spec, _DEFAULT_BOUND if end is None or end < 0 else end)


def spatial_lengths(call: Arguments) -> list[int]:
    """The lengths of x, without those of the batch and the channels."""
    x = call["x"]
    axis = channel_axis(call.get("data_format"), x.ndim)
    return [length for at, length in enumerate(x.shape) if at not in (0, axis)]


def even_odds(count: int) -> float:
    """The chance for each of `count` elements under which, half of the time, it happens to none of them."""
    return float(f"{1 - 0.5 ** (1 / max(count, 1)):.3g}")


@each_tensor
def sometimes_zero(spec: TensorSpec, call: Arguments, ratio: float = 0.5) -> TensorSpec:
    """That share of zeros. A share of one element would round the same way for every seed, so it gets a chance."""
    if spec.size == 1:
        return constrained(spec, {"flip_chance": ratio, "nonzero": True})
    return constrained(spec, {"zero_ratio": ratio})


@each_tensor
def counted(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Zeros where the argument `p` is 0, since that norm counts the other elements."""
    return constrained(spec, {"zero_ratio": 0.5}) if call["p"] == 0 else spec


def with_norms_near(spec: TensorSpec, norm: float, p: float, count: int) -> TensorSpec:
    """Values such that the p-norm of `count` of them is above `norm` about as often as below."""
    if count > _LONGEST_NORM or not 0 < p < math.inf:
        return constrained(spec, {"min": -2, "max": 2})
    mean_power = 1 / (p + 1)  # Of the size of a number that is uniform between -1 and 1.
    bound = float(f"{norm / (count * mean_power) ** (1 / p):.4g}")
    return constrained(spec, {"min": -bound, "max": bound})
