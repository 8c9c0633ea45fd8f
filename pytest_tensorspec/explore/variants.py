"""Draws one valid variant of a case. Every choice comes from the `Random` given, which may be Hypothesis's."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from framework_workers.spec import DTYPES, SpecError, TensorSpec
from pytest_tensorspec.explore import values
from pytest_tensorspec.explore.space import LITERAL, Point, Space, bare, holding, values_of, within_stats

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
_OTHER_DTYPES = {
    "float": ("float64",) * 5
    + ("float32",) * 4
    + ("int32", "int64") * 2
    + ("complex64", "float16", "bfloat16"),
    "int": ("int32", "int64") * 3 + ("float32", "float32", "float64", "int8", "int16", "uint8", "bool"),
    "complex": ("complex64", "complex128", "float32"),
    "bool": ("int32", "float32"),
}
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
    try:
        ordinary = space.ordinary(point, str(rng.randrange(1 << 16)))
    except SpecError:
        return None
    point = repaired(space, _other_values(space, ordinary, rng), ordinary)
    return point if space.is_valid(point) else None


def _other_shapes(space: Space, point: Point, rng: Random) -> Point:
    shapes = [spec.shape for spec in point.tensors]
    data = [at for at in range(len(shapes)) if space.is_data(at)]
    if not data:
        return point
    main = max((shapes[at] for at in data), key=len)
    peers = [at for at in data if shapes[at] == main]
    simple = space.op.traits.elementwise and len(peers) == len(data) and not point.options
    move = rng.choice(["vector"] * (12 if simple else 1) + ["length"] * 4 + ["axis", "axis", "rank", "one"])
    new: dict[int, tuple[int, ...]] = {}
    if move == "vector" or not main:
        new = dict.fromkeys(peers, rng.choice(_VECTORS))
    elif move == "length":  # Equal lengths are taken to be tied to each other.
        old, length = rng.choice([each for at in data for each in shapes[at]]), rng.choice(_LENGTHS)
        new = {at: tuple(length if each == old else each for each in shapes[at]) for at in data}
    elif move == "axis":
        axis = rng.randrange(len(main))
        new = dict.fromkeys(peers, (*main[:axis], rng.choice(_LENGTHS), *main[axis + 1 :]))
    elif move == "rank":
        lead = rng.choice([None, 1, 2, 0])
        ranked = (at for at in data if len(shapes[at]) == len(main))
        new = {at: shapes[at][1:] if lead is None else (lead, *shapes[at]) for at in ranked}
    else:  # One operand is broadcast.
        at = rng.choice(data)
        new = {at: rng.choice([(), shapes[at][1:], tuple(rng.choice([n, 1]) for n in shapes[at])])}
    return space.reshaped(point, [new.get(at, shape) for at, shape in enumerate(shapes)])


def _other_dtype(space: Space, point: Point, rng: Random) -> Point:
    """Tensors that share a dtype change it together, since promotion is a convention."""
    data = [
        at
        for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True))
        if space.is_data(at) and (slot.free or spec.dtype.inexact)
    ]
    if not data:
        return point
    inexact = [at for at in data if point.tensors[at].dtype.inexact]
    old = point.tensors[(inexact or data)[0]].dtype
    new = DTYPES[rng.choice(_OTHER_DTYPES[old.kind])]
    changing = [at for at in data if point.tensors[at].dtype is old]
    fractions = any(type(value) is float for value in point.options.values())
    if new.kind != old.kind and (fractions or not all(space.slots[at].free for at in changing)):
        return point
    for at in changing:
        point = point.with_tensor(at, bare(replace(point.tensors[at], dtype=new)))
    return point


def _candidates(space: Space, point: Point, name: str) -> list[Any]:
    parameter = space.signature.parameters[name]
    value = point.options.get(name, parameter.default)
    if (
        any(slot.parameter == name for slot in space.slots)
        or parameter.variadic
        or "sizes" in parameter.roles
    ):
        return []
    whole = bool(point.tensors) and not point.tensors[0].dtype.inexact
    if name in space.choices:
        return [each for each in space.choices[name] if not (whole and type(each) is float)]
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
        if (candidates := _candidates(space, point, name)) and _sometimes(rng, 60):
            value = rng.choice(candidates)
            if name in point.options or value != parameter.default:
                point = point.with_option(name, value)
    return point


def _other_state(space: Space, point: Point, rng: Random) -> Point:
    gradients, strided = rng.choice(["none", "none", "all", "all", "all", "some"]), _sometimes(rng, 15)
    tensors = []
    for at, spec in enumerate(point.tensors):
        wanted = gradients == "all" or (gradients == "some" and _sometimes(rng, 50))
        apart = strided and space.is_data(at) and spec.size > 1 and _sometimes(rng, 70)
        tensors.append(
            replace(spec, need_grad=wanted and space.differentiable(at, spec), is_contiguous=not apart)
        )
    return replace(point, tensors=tuple(tensors))


def _other_values(space: Space, point: Point, rng: Random) -> Point:
    shared = values.recipe(rng)
    for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True)):
        how = values.recipe(rng) if at and _sometimes(rng, 35) else shared
        if slot.free and spec.size and how != "ordinary":
            vary = varied if point.size <= LITERAL else _varied_by_stats
            point = point.with_tensor(at, vary(spec, slot.written, how, rng))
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
        if how == "alone":
            return bare(spec).with_values(values.special(spec.dtype, rng))
        if spec.dtype.kind == "float" and how == "scaled":
            reach = 8 * values.scale(spec.dtype, rng)
            return bare(spec).with_stats(**{"min": -reach, "max": reach} | written.constraints.given())
        if spec.dtype.kind == "float":
            stats: list[dict[str, Any]] = [{"zero_ratio": 0.25}, {"has_nan": True}, {"has_inf": True}]
            return spec.with_stats(**rng.choice(stats))
    return spec


def repaired(space: Space, point: Point, ordinary: Point) -> Point:
    """Take back what is undefined. Integers are halved, which leaves them near the edge of what is defined."""
    for _ in range(_REPAIRS):
        breach = min(space.breaches(point), key=lambda each: each[0].gradient, default=None)
        if breach is None:
            break
        rule, at, found = breach
        if rule.gradient:
            point = replace(point, tensors=tuple(replace(spec, need_grad=False) for spec in point.tensors))
            continue
        if at is None:
            break
        spec, mild = point.tensors[at], ordinary.tensors[at]
        if point.size > LITERAL:
            mended = replace(mild, need_grad=spec.need_grad)
        else:
            now = values_of(spec)
            instead = values_of(mild)
            if rule.other and spec.dtype.kind == "int":
                instead = np.where(
                    now > 0,
                    np.minimum(now // 2, 100) if "power overflows" in rule.when else now // 16,
                    instead,
                )
            mended = holding(spec, np.where(found, instead, now))
        if mended == spec:
            break
        point = point.with_tensor(at, mended)
    return point
