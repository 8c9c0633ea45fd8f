"""Makes a failing call smaller and plainer, for as long as it fails in the same way."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from framework_workers.spec import SpecError, TensorSpec
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.explore.space import LITERAL, Point, Space, holding, values_of
from pytest_tensorspec.explore.trials import Trial, Trials
from pytest_tensorspec.judge.verdicts import Outcome

_RUNS = {Outcome.TIMEOUT: 6, Outcome.CRASH: 80}
"""The most calls that are tried. These failures are slow; for the others it is `_MOST_RUNS`."""
_MOST_RUNS = 300
_CONFIRMATIONS = 5
_Cut = dict[int, dict[int, slice]]
"""For some tensors, the part to keep of some axes."""


def shrink(trials: Trials, failed: Trial) -> Trial | None:
    """The smallest call that fails so in fresh workers too. None if not even `failed` does."""
    space, trail, tried = trials.space, [failed], set()
    keep_valid = space.is_valid(failed.point)
    runs = _RUNS.get(failed.result.verdict.outcome, _MOST_RUNS)

    def alike(trial: Trial) -> bool:
        return trial.cause == failed.cause and trial.excuse in ("", failed.excuse)

    def accept(point: Point) -> bool:
        text = render_case(space.build(point))
        if len(tried) >= runs or text in tried or (keep_valid and not space.is_valid(point)):
            return False
        tried.add(text)
        if alike(trial := trials.run(point)):
            trail.append(trial)
        return trail[-1] is trial

    accept(space.written_out(failed.point, f"{trials.runner.settings.seed}/{failed.result.job.entry.id}"))
    steps = 0
    while steps < len(trail):
        steps = len(trail)
        for simpler in (_plainer_calls, _smaller_shapes, _plainer_values):
            while len(tried) < runs and any(map(accept, simpler(space, trail[-1].point))):
                pass
    # A failure that reads stray memory may need the larger call, so go back in growing steps.
    places = [len(trail) - 2**step for step in range(_CONFIRMATIONS)]
    for at in dict.fromkeys([*(each for each in places if each > 0), 0]):
        again = trials.alone(trail[at].point)
        if alike(again) or again.result.verdict.outcome is Outcome.KNOWN:
            return again if alike(again) else None
    return None


def _plainer_calls(space: Space, point: Point) -> Iterator[Point]:
    for at, spec in enumerate(point.tensors):
        if spec.need_grad:
            yield point.with_tensor(at, replace(spec, need_grad=False))
        if not spec.is_contiguous:
            yield point.with_tensor(at, replace(spec, is_contiguous=True))
    for name in point.options:
        if name not in space.start.options:
            yield replace(point, options={key: value for key, value in point.options.items() if key != name})


def _parts(length: int) -> Iterator[slice]:
    half = length // 2
    for part in dict.fromkeys([(0, 1), (0, half), (half, length), (0, length - 1), (1, length)]):
        yield slice(*part)


def _smaller_shapes(space: Space, point: Point) -> Iterator[Point]:
    shapes = {at: spec.shape for at, spec in enumerate(point.tensors) if space.is_data(at)}
    axes = [(at, axis, n) for at, shape in shapes.items() for axis, n in enumerate(shape) if n > 1]
    groups = []
    for at, axis, length in sorted(axes, key=lambda each: -each[2]):
        equal = [(a, b) for a, b, n in axes if n == length]
        aligned = [(a, b) for a, b in equal if len(shapes[a]) - b == len(shapes[at]) - axis]
        groups += [(length, tuple(each)) for each in (equal, aligned, [(at, axis)])]
    for length, group in dict.fromkeys(groups):
        for part in _parts(length):
            cut: _Cut = {}
            for at, axis in group:
                cut.setdefault(at, {})[axis] = part
            with contextlib.suppress(SpecError):
                yield _cut(space, point, cut)
    rank = max(map(len, shapes.values()), default=0)
    if rank > 1 and space.op.traits.elementwise and all(spec.elements is not None for spec in point.tensors):
        yield replace(point, tensors=tuple(replace(spec, shape=(spec.size,)) for spec in point.tensors))
    for axis in range(rank if rank > 1 else 0):
        tallest = [at for at, shape in shapes.items() if len(shape) == rank]
        if all(shapes[at][axis] == 1 and point.tensors[at].elements is not None for at in tallest):
            lower = point
            for at in tallest:
                shape = (*shapes[at][:axis], *shapes[at][axis + 1 :])
                lower = lower.with_tensor(at, replace(point.tensors[at], shape=shape))
            yield lower


def _cut(space: Space, point: Point, cut: _Cut) -> Point:
    """Free tensors keep their values. The others are drawn again, so that they stay valid."""
    indices = [
        tuple(cut.get(at, {}).get(axis, slice(None)) for axis in range(spec.ndim))
        for at, spec in enumerate(point.tensors)
    ]
    shapes = [
        tuple(len(range(length)[part]) for length, part in zip(spec.shape, index, strict=True))
        for spec, index in zip(point.tensors, indices, strict=True)
    ]
    smaller = space.reshaped(point, shapes)
    if not all(slot.free for slot in space.slots):
        smaller = space.ordinary(smaller, str(cut))
    for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True)):
        if slot.free:
            kept = replace(spec, shape=shapes[at])
            if spec.elements is not None and len(spec.elements) > 1:
                kept = holding(kept, values_of(spec)[indices[at]])
            elif spec.elements is None:
                kept = kept.with_stats()  # Raises if they no longer fit.
                kept = holding(kept, values_of(kept, f"{cut}/{at}")) if smaller.size <= LITERAL else kept
            smaller = smaller.with_tensor(at, kept if kept.size else holding(kept, np.zeros(0)))
    return smaller


def _plainer_values(space: Space, point: Point) -> Iterator[Point]:
    for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True)):
        if slot.free and spec.elements is not None and spec.size <= LITERAL:
            for plainer in _plainer(spec):
                if len(str(plainer.elements)) < len(str(spec.elements)):
                    yield point.with_tensor(at, plainer)


def _plainer(spec: TensorSpec) -> Iterator[TensorSpec]:
    values = values_of(spec).reshape(-1)
    yield holding(spec, np.ones_like(values))
    for value in np.unique(values)[[0, -1]]:
        yield holding(spec, np.full_like(values, value))
    if spec.dtype.inexact:
        with np.errstate(all="ignore"):
            yield holding(spec, np.round(values))
            yield holding(spec, np.where(abs(values) < 1e3, np.round(values * 8) / 8, values))
    width = values.size
    while width > 1 and values.size // width < 16:
        width = (width + 1) // 2
        for start in range(0, values.size, width):
            plainer = values.copy()
            plainer[start : start + width] = 1
            yield holding(spec, plainer)
    if spec.dtype.kind == "float":  # The shortest digits that give the same numbers.
        yield replace(spec, elements=tuple(_short(x, spec) for x in spec.elements or ()))


def _short(value: complex, spec: TensorSpec) -> float:
    exact = values_of(replace(spec, shape=(), elements=(value,)))
    for digits in range(1, 18):
        with contextlib.suppress(SpecError):
            one = replace(spec, shape=()).with_values(short := float(f"{value.real:.{digits}g}"))
            if values_of(one) == exact:
                return short
    return value.real
