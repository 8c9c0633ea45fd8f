"""Rules that keep subscripts, indices and masks in range."""

from __future__ import annotations

import math
import random
from itertools import chain, cycle, islice
from typing import Any

from framework_workers.ops.indexing.conventions import (
    axes_consumed,
    in_two_steps,
    is_advanced,
    is_mask,
    optional_subscript,
    parts_with_axes,
    shape_of,
)
from framework_workers.ops.shared.arguments import ints
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import leaves, map_specs
from pytest_tensorspec.catalog.domains.common import (
    Arguments,
    axes,
    constrained,
    each_tensor,
    first_position,
    index,
    known,
    slots,
    with_elements,
)

_MOST_LITERAL_COORDINATES = 512


# Values for tensors in subscripts, and for those that bound slices.


def _axes_after_selection(parts: list[Any], ndim: int) -> int:
    """How many of the result's axes follow the one that masks select along."""
    first, second = in_two_steps(parts)
    left = ndim + sum(part is None for part in first)
    left -= sum(axes_consumed(part) for part in first if not isinstance(part, slice))
    chosen = [at for at, part in enumerate(second) if is_advanced(part)]
    axis = parts_with_axes(second, left)[chosen[0]][0]
    apart = chosen[-1] - chosen[0] >= len(chosen)  # Then the selection moves to the front.
    return left - sum(axes_consumed(second[at]) for at in chosen) - (0 if apart else axis)


def _true_count(parts: list[Any], ndim: int, source: Any) -> int | None:
    """How many elements each mask must select, to broadcast with the other indices and with the source."""
    masks = [part for part in parts if isinstance(part, TensorSpec) and is_mask(part)]
    if not masks:
        return None
    lengths = [shape_of(part)[-1] for part in parts if is_advanced(part) and not is_mask(part)]
    lengths += [sum(leaves(part)) for part in parts if isinstance(part, list) and is_mask(part)]
    lengths += shape_of(source)[::-1][_axes_after_selection(parts, ndim) :][:1]
    fallback = (min(mask.size for mask in masks) + 1) // 2
    return next((length for length in lengths if length != 1), fallback)


def _bounded_slice(part: slice, length: int) -> slice:
    bounds = (length // 4, length - length // 4, 2)
    given = (part.start, part.stop, part.step)
    return slice(*(with_elements(end, [bound]) for end, bound in zip(given, bounds, strict=True)))


def _signed_positions(spec: TensorSpec, x: TensorSpec, axis: int, distinct: bool) -> TensorSpec:
    length = x.shape[axis]
    low = first_position(spec, length, x.size)
    if distinct and 1 < spec.size <= length:
        return constrained(spec, {"low": low, "high": length, "unique": True})
    return constrained(spec, {"low": low or -length, "high": max(length, 1)})


def subscript(value: Any, call: Arguments, source: str | None = None, distinct: bool = False) -> Any:
    """Indices in range, and masks that select as many elements as they and the argument `source` need."""
    x = call["x"]
    found = parts_with_axes(value, x.ndim)
    count = _true_count([part for _, part in found], x.ndim, source and call[source])

    def fitted(axis: int, part: Any) -> Any:
        if isinstance(part, slice):
            return _bounded_slice(part, x.shape[axis])
        if count is not None and is_mask(part):
            return map_specs(lambda mask: constrained(mask, {"true_ratio": count / max(mask.size, 1)}), part)
        return map_specs(lambda spec: _signed_positions(spec, x, axis, distinct), part)

    parts = tuple(fitted(axis, part) for axis, part in found)
    return parts if isinstance(value, tuple) else parts[0]


@each_tensor
def castable(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Values that the dtype of x can take: C leaves it undefined what a negative float is as an unsigned."""
    unsigned = call["x"].dtype.kind == "int" and call["x"].dtype.lowest == 0
    return constrained(spec, {"min": 0, "real_min": 0}) if unsigned else spec


def _sliced_lengths(call: Arguments, of: str) -> list[int]:
    return [call[of].shape[axis] for axis in call["axes"]]


def starts(value: Any, call: Arguments, of: str = "x") -> Any:
    """Starts a quarter of the way to the end."""
    pairs = zip(slots(call["ends"]), _sliced_lengths(call, of), strict=True)
    return with_elements(value, [len(range(length)[:end]) // 4 for end, length in pairs])


def ends(value: Any, call: Arguments, of: str = "x") -> Any:
    """Ends that leave out the last quarter of what follows the start."""
    pairs = zip(ints(known(call["starts"])), _sliced_lengths(call, of), strict=True)
    return with_elements(value, [length - len(range(length)[start:]) // 4 for start, length in pairs])


def narrow_start(value: Any, call: Arguments) -> Any:
    """The last start at which the length still fits."""
    return with_elements(value, [call["input"].shape[call["dim"]] - call["length"]])


def crop_shape(value: Any, call: Arguments) -> Any:
    """Half of what the given offsets leave."""
    x = call["x"]
    offsets = [0] * x.ndim if call["offsets"] is None else slots(call["offsets"])
    return with_elements(value, [(n - (at or 0) + 1) // 2 for n, at in zip(x.shape, offsets, strict=True)])


def crop_offsets(value: Any, call: Arguments) -> Any:
    """Offsets that put the crop in the middle."""
    x = call["x"]
    shape = x.shape if call["shape"] is None else ints(known(call["shape"]))
    return with_elements(
        value, [(n - abs(length) + 1) // 2 for n, length in zip(x.shape, shape, strict=True)]
    )


# Indices that lie in range.


def positions(value: Any, call: Arguments, distinct: bool = False) -> Any:
    """Positions along the axis of x, which the call names after the index, before it, or as `dim`."""
    named = (call["index"] if type(call["index"]) is int else None, call.get("dim"), call.get("axis"), 0)
    axis = known(next(each for each in named if each is not None))
    return index(value, call, of="x", axis=axis, distinct=distinct)


def positions_if_swapped(value: Any, call: Arguments, distinct: bool = False) -> Any:
    """For the parameter after `index`, which holds the index in a call that gives the axis first."""
    return positions(value, call, distinct) if type(call["index"]) is int else value


def axis_or_positions(value: Any, call: Arguments) -> Any:
    return positions(value, call) if type(call["index"]) is int else axes(value, call)


@each_tensor
def coordinates(spec: TensorSpec, call: Arguments, shape: str | None = None) -> TensorSpec:
    """Coordinates along the last axis, into x or into the argument `shape`.

    Stats give all coordinates one range, so a small index gets values that reach the end of every axis.
    A large one keeps to the shortest axis or, where that would leave it one place, runs along the longest alone.
    """
    whole = ints(known(call[shape])) if shape else call["x"].shape
    lengths, size = whole[: spec.shape[-1]], math.prod(whole)
    if spec.size > _MOST_LITERAL_COORDINATES and min(lengths) == 1 < max(lengths):
        return constrained(spec, {"low": 0, "high": max(lengths), "only_column": lengths.index(max(lengths))})
    if len(set(lengths)) == 1 or not 0 < spec.size <= _MOST_LITERAL_COORDINATES:
        low = first_position(spec, min(lengths), size)
        return constrained(spec, {"low": low, "high": max(min(lengths), 1)})
    draw = random.Random(spec.size).random
    lengths = [min(length, int(spec.dtype.highest)) for length in lengths]
    ranges = cycle([(first_position(spec, length, size), length) for length in lengths])
    return spec.with_values([low + int(draw() * (high - low)) for low, high in islice(ranges, spec.size)])


@each_tensor
def flat_positions(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Positions among all elements of x, from either end, and beyond them where the mode allows it."""
    if low := first_position(spec, call["x"].size, call["x"].size):
        return constrained(spec, {"low": low, "high": call["x"].size})
    reach = max(call["x"].size, 1) * (1 if call["mode"] == "raise" else 2)
    return constrained(spec, {"low": -reach // (4 if call["mode"] == "clip" else 1), "high": reach})


@each_tensor
def choices(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `multiplex`: which of the inputs each row comes from."""
    return constrained(spec, {"low": 0, "high": len(call["inputs"])})


@each_tensor
def below(spec: TensorSpec, call: Arguments, bound: str) -> TensorSpec:
    """Integers from 0 up to another argument."""
    return constrained(spec, {"low": 0, "high": call[bound]})


# Places to write to. They differ where writes replace each other, and may repeat where they add up.


def rows(value: Any, call: Arguments) -> Any:
    """The index of `scatter`."""
    return positions(value, call, distinct=bool(call["overwrite"]) and call["reduce"] is None)


def targets(value: Any, call: Arguments) -> Any:
    """The indices of `put_along_axis`."""
    return index(value, call, of="arr", axis="axis", distinct=call["reduce"] == "assign")


def indices(value: Any, call: Arguments) -> Any:
    """The indices of `index_put`."""
    return type(value)(subscript(tuple(value), call, "value", distinct=not call["accumulate"]))


def optional_indices(value: Any, call: Arguments) -> Any:
    """ATen's indices, among which None leaves an axis whole."""
    writes = "accumulate" in call
    parts = subscript(
        optional_subscript(value), call, "value" if writes else None, writes and not call["accumulate"]
    )
    return type(value)(None if type(part) is slice else part for part in parts)


def holding_updates(value: Any, call: Arguments) -> Any:
    """A shape whose last axes are those of one update."""
    *batch, depth = call["index"].shape
    return with_elements(value, chain(range(5, 5 + depth), call["updates"].shape[len(batch) :]))


@each_tensor
def within_supply(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """A mask that, once broadcast, selects no more elements than `value` has."""
    repeats = math.ceil(call["x"].size / spec.size)
    count = min((spec.size + 1) // 2, call["value"].size // repeats)
    return constrained(spec, {"true_ratio": count / spec.size})
