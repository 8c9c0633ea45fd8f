"""Draws one valid variant of a case. Every choice comes from the `Random` given, which may be Hypothesis's.

An item that a list of choices repeats is that much more likely. The order of all draws decides which variants
a seed gives.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from framework_workers.spec import DTYPES, SpecError, TensorSpec
from pytest_tensorspec.explore import values
from pytest_tensorspec.explore.layouts import contiguous, in_real_layout
from pytest_tensorspec.explore.space import (
    LITERAL,
    Breach,
    Point,
    Space,
    bare,
    holding,
    values_of,
    within_stats,
)

_LENGTHS = (1, 0, 0, 1, 2, 3, 7, 8, 9, 16, 17, 33)
_VECTORS = (
    (1,),
    (),
    (0,),
    (2, 0),
    (3,),
    (7,),
    (8,),
    (9,),
    (15,),
    (16,),
    (17,),
    (33,),
    (33,),
    (65,),
    (67,),
    (3, 17),
)
"""Shapes around the widths of vector instructions, where a kernel's loop for the remainder takes over."""
_OTHER_DTYPES = {
    "float": (
        *["float64"] * 5,
        *["float32"] * 4,
        *["int32", "int64"] * 2,
        "complex64",
        "float16",
        "bfloat16",
    ),
    "int": (*["int32", "int64"] * 3, "float32", "float32", "float64", "int8", "int16", "uint8", "bool"),
    "complex": ("complex64", "complex128", "float32"),
    "bool": ("int32", "float32"),
}
"""What a tensor of each kind may change to."""
_AXES = ("axis", "dim", "axis1", "axis2", "dim1", "dim2", "start_axis", "stop_axis")
_REPAIRS = 70
"""Enough to halve any integer down to 0."""


def _sometimes(rng: Random, percent: int) -> bool:
    """False is the simpler answer, toward which Hypothesis shrinks."""
    return rng.randrange(100) >= 100 - percent


def draw_variant(space: Space, rng: Random) -> Point | None:
    """None where the draw led to no valid call."""
    point = space.start
    if _sometimes(rng, 60 if space.op.traits.elementwise else 45):
        point = _other_shapes(space, point, rng)
    if _sometimes(rng, 50 if space.op.traits.elementwise and len(point.tensors) > 1 else 35):
        point = _other_dtype(space, point, rng)
    if _sometimes(rng, 50):
        point = _other_options(space, point, rng)
    point = _other_state(space, point, rng)
    if point.size > max(LITERAL, 4 * space.start.size):
        return None
    key = str(rng.randrange(1 << 16))
    try:
        ordinary = space.ordinary(_real_layouts(space, point, Random(key)), key)
    except SpecError:
        return None
    point = repaired(space, _other_values(space, ordinary, rng), ordinary)
    return point if space.is_valid(point) else None


def _other_shapes(space: Space, point: Point, rng: Random) -> Point:
    shapes = [spec.shape for spec in point.tensors]
    data = [at for at in range(len(shapes)) if space.is_data(at)]
    if not data:
        return point
    main_shape = max((shapes[at] for at in data), key=len)
    with_main_shape = [at for at in data if shapes[at] == main_shape]
    takes_any_shape = space.op.traits.elementwise and len(with_main_shape) == len(data) and not point.options
    vector_weight = 12 if takes_any_shape else 1
    move = rng.choice([*["vector"] * vector_weight, *["length"] * 4, "axis", "axis", "rank", "broadcast"])
    changed: dict[int, tuple[int, ...]] = {}
    if move == "vector" or not main_shape:
        changed = dict.fromkeys(with_main_shape, rng.choice(_VECTORS))
    elif move == "length":  # Axes of equal length probably have to stay equal, so they change together.
        old_length = rng.choice([length for at in data for length in shapes[at]])
        new_length = rng.choice(_LENGTHS)
        for at in data:
            changed[at] = tuple(new_length if length == old_length else length for length in shapes[at])
    elif move == "axis":
        axis = rng.randrange(len(main_shape))
        shape = (*main_shape[:axis], rng.choice(_LENGTHS), *main_shape[axis + 1 :])
        changed = dict.fromkeys(with_main_shape, shape)
    elif move == "rank":
        new_first_length = rng.choice([None, 1, 2, 0])  # None drops the first axis instead.
        for at in data:
            if len(shapes[at]) == len(main_shape):
                changed[at] = shapes[at][1:] if new_first_length is None else (new_first_length, *shapes[at])
    else:
        at = rng.choice(data)
        with_ones = tuple(rng.choice([length, 1]) for length in shapes[at])
        changed[at] = rng.choice([(), shapes[at][1:], with_ones])
    return space.reshaped(point, [changed.get(at, shape) for at, shape in enumerate(shapes)])


def _other_dtype(space: Space, point: Point, rng: Random) -> Point:
    """Tensors that share a dtype change it together, since promotion is a convention."""
    data = [
        at
        for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True))
        if space.is_data(at) and (slot.free or spec.dtype.inexact)
    ]
    if not data or space.case.program:  # A program's casts and numbers are written for its dtypes.
        return point
    dtypes = [point.tensors[at].dtype for at in data]
    old = next((dtype for dtype in dtypes if dtype.inexact), dtypes[0])
    new = rng.choice(space.op.dtypes) if space.op.dtypes else DTYPES[rng.choice(_OTHER_DTYPES[old.kind])]
    changing = [at for at in data if point.tensors[at].dtype is old]
    kind_may_change = not point.has_float_option and all(space.slots[at].free for at in changing)
    if new.kind != old.kind and not kind_may_change:
        return point
    for at in changing:
        point = point.with_tensor(at, bare(replace(point.tensors[at], dtype=new)))
    return point


def _candidates(space: Space, point: Point, name: str) -> list[Any]:
    """The values worth trying for an option. There are none for a tensor or a shape."""
    parameter = space.signature.parameters[name]
    value = point.options.get(name, parameter.default)
    holds_tensors = any(slot.parameter == name for slot in space.slots)
    if holds_tensors or parameter.variadic or parameter.is_hidden or "sizes" in parameter.roles:
        return []
    if name in space.choices:
        on_integers = bool(point.tensors) and not point.tensors[0].dtype.inexact
        return [choice for choice in space.choices[name] if not (on_integers and type(choice) is float)]
    if type(value) is bool:
        return [False, True]
    if name in _AXES and point.tensors and (value is None or type(value) is int):
        ndim = max(point.tensors[0].ndim, 1)
        return [*range(ndim), *range(-ndim, 0)]
    if space.is_operand(name) and type(value) in (int, float):
        return [0, 1, -1, 2, 3] if type(value) is int else [0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 3.0]
    return []


def _other_options(space: Space, point: Point, rng: Random) -> Point:
    for name, parameter in space.signature.parameters.items():
        candidates = _candidates(space, point, name)
        if candidates and _sometimes(rng, 60):
            value = rng.choice(candidates)
            if name in point.options or value != parameter.default:
                point = point.with_option(name, value)
    return point


def _other_state(space: Space, point: Point, rng: Random) -> Point:
    gradients = rng.choice(["none", "none", "all", "all", "all", "some"])
    some_are_strided = _sometimes(rng, 15)
    tensors = []
    for at, spec in enumerate(point.tensors):
        wants_gradient = gradients == "all" or (gradients == "some" and _sometimes(rng, 50))
        is_strided = some_are_strided and space.is_data(at) and spec.size > 1 and _sometimes(rng, 70)
        need_grad = wants_gradient and space.differentiable(at, spec)
        spec = contiguous(spec) if is_strided else spec  # Otherwise, strides that the case gives stay.
        tensors.append(replace(spec, need_grad=need_grad, is_contiguous=not is_strided))
    return replace(point, tensors=tuple(tensors))


def _real_layouts(space: Space, point: Point, rng: Random) -> Point:
    """Picks a layout for each tensor that is to be strided.

    Expanding repeats elements, which would break what ties them together, and leaves a write undefined.
    """
    for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True)):
        if not spec.is_contiguous:
            may_expand = slot.free and not space.may_be_written(at)
            point = point.with_tensor(at, in_real_layout(spec, rng, may_expand=may_expand))
    return point


def _other_values(space: Space, point: Point, rng: Random) -> Point:
    """Most tensors follow the first one's recipe, so that special values meet each other."""
    first_recipe = values.recipe(rng)
    for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True)):
        recipe = values.recipe(rng) if at > 0 and _sometimes(rng, 35) else first_recipe
        if slot.free and spec.size and recipe != "ordinary":
            vary = varied if point.size <= LITERAL else _varied_by_stats
            point = point.with_tensor(at, vary(spec, slot.written, recipe, rng))
    return point


def varied(spec: TensorSpec, written: TensorSpec, how: str, rng: Random) -> TensorSpec:
    """A literal tensor changed by a recipe, wherever the stats of `written` allow the new value."""
    ordinary = values_of(spec).reshape(-1)
    with np.errstate(all="ignore"):
        new = values_of(holding(spec, values.changed(ordinary, spec.dtype, how, rng))).reshape(-1)
    return holding(spec, np.where(within_stats(written, new), new, ordinary))


def _varied_by_stats(spec: TensorSpec, written: TensorSpec, how: str, rng: Random) -> TensorSpec:
    """For a tensor that is too large to write out."""
    with contextlib.suppress(SpecError):
        if how == "alone" and "whole" not in written.constraints.given():
            return bare(spec).with_values(values.special(spec.dtype, rng))
        if spec.dtype.kind == "float" and how == "scaled":
            reach = 8 * values.scale(spec.dtype, rng)
            return bare(spec).with_stats(**{"min": -reach, "max": reach} | written.constraints.given())
        if spec.dtype.kind == "float":
            stats: list[dict[str, Any]] = [{"zero_ratio": 0.25}, {"has_nan": True}, {"has_inf": True}]
            return spec.with_stats(**rng.choice(stats))
    return spec


def repaired(space: Space, point: Point, ordinary: Point) -> Point:
    """Takes back the changes that leave the result undefined, toward the values of `ordinary`.

    Where only the gradient is undefined, it drops the gradients. The point that it returns may still be
    invalid, since shapes and plain numbers cannot be mended.
    """
    for _ in range(_REPAIRS):
        # Breaches of the result come first, since mending one may mend the gradient too.
        breach = min(space.breaches(point), key=lambda each: each.rule.gradient, default=None)
        if breach is None:
            break
        if breach.rule.gradient:
            point = replace(point, tensors=tuple(replace(spec, need_grad=False) for spec in point.tensors))
            continue
        if breach.at is None:
            break
        spec, mild = point.tensors[breach.at], ordinary.tensors[breach.at]
        mended = (
            replace(mild, need_grad=spec.need_grad) if point.size > LITERAL else _mended(spec, mild, breach)
        )
        if mended == spec:
            break
        point = point.with_tensor(breach.at, mended)
    return point


def _mended(spec: TensorSpec, mild: TensorSpec, breach: Breach) -> TensorSpec:
    """The offending elements become mild ones.

    Positive integers that overflow with another operand only shrink, so they end near the edge of what is
    defined.
    """
    current, substitutes = values_of(spec), values_of(mild)
    if breach.rule.other and spec.dtype.kind == "int":
        smaller = np.minimum(current // 2, 100) if "power overflows" in breach.rule.when else current // 16
        substitutes = np.where(current > 0, smaller, substitutes)
    return holding(spec, np.where(breach.elements, substitutes, current))
