"""Makes a failing call smaller and plainer, for as long as it fails in the same way."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framework_workers.spec import SpecError, TensorSpec
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.explore import programs
from pytest_tensorspec.explore.layouts import contiguous, with_shape, without_axis
from pytest_tensorspec.explore.space import LITERAL, Point, Space, holding, values_of
from pytest_tensorspec.explore.trials import Trial, Trials
from pytest_tensorspec.judge.verdicts import Outcome

_RUNS = {Outcome.TIMEOUT: 6, Outcome.CRASH: 80}
"""The most calls that are tried. These failures are slow; for the others it is `_MOST_RUNS`."""
_MOST_RUNS = 300
_MOST_PROGRAMS = 100
"""Each may have to be compiled."""
_CONFIRMATIONS = 5
"""How many of the smaller calls are run in fresh workers, before the original one."""
_Candidates = Callable[[Space, Point], Iterator[Point]]
_Cut = dict[int, dict[int, slice]]
"""For some tensors, the part to keep of some axes."""


class _Axis(NamedTuple):
    at: int
    """The tensor's position."""
    number: int
    length: int
    from_end: int


def shrink(trials: Trials, failed: Trial) -> Trial | None:
    """The smallest call that fails so in fresh workers too. None if not even `failed` does."""
    shrinker = (_ProgramShrinker if trials.space.case.program else _Shrinker)(trials, failed)
    shrinker.descend()
    shrunk = shrinker.confirm()
    if (
        shrunk and (case := shrunk.point.rewritten) and not case.program
    ):  # One call is left, with its own rules.
        space = Space(case, trials.runner.catalog)
        of_call = Trials(trials.runner, trials.job, space)
        return shrink(of_call, replace(shrunk, point=space.start)) or shrunk
    return shrunk


class _Shrinker:
    """`descend` collects ever simpler failing calls in the running workers. `confirm` then picks one of them."""

    def __init__(self, trials: Trials, failed: Trial) -> None:
        self.trials, self.space, self.failed = trials, trials.space, failed
        self.trail = [failed]
        """The calls that failed in the same way, each simpler than the one before."""
        self.tried: set[str] = set()
        self.most_runs = _RUNS.get(failed.result.verdict.outcome, _MOST_RUNS)
        self.must_stay_valid = self.space.is_valid(failed.point)

    def descend(self) -> None:
        data_key = f"{self.trials.runner.settings.seed}/{self.failed.result.job.entry.id}"
        self._try(self.space.written_out(self.failed.point, data_key))
        progressed = True
        while progressed:
            progressed = False
            for candidates in self._simplifications():
                while self._has_runs_left and any(
                    map(self._try, candidates(self.space, self.trail[-1].point))
                ):
                    progressed = True

    def _simplifications(self) -> list[_Candidates]:
        return [_plainer_calls, _smaller_shapes, _plainer_values]

    def _is_valid(self, point: Point) -> bool:
        return not self.must_stay_valid or self.space.is_valid(point)

    def confirm(self) -> Trial | None:
        """A failure that reads stray memory may need a larger call, so this goes back in growing steps."""
        positions = [len(self.trail) - 2**step for step in range(_CONFIRMATIONS)]
        for position in [*(each for each in positions if each > 0), 0]:
            again = self.trials.alone(self.trail[position].point)
            if self._fails_alike(again):
                return again
            if again.result.verdict.outcome is Outcome.KNOWN:
                return None
        return None

    @property
    def _has_runs_left(self) -> bool:
        return len(self.tried) < self.most_runs

    def _fails_alike(self, trial: Trial) -> bool:
        return trial.symptom == self.failed.symptom and trial.dismissal in (None, self.failed.dismissal)

    def _try(self, point: Point) -> bool:
        """Runs a call that is new and valid. If it fails in the same way, it joins the trail."""
        text = render_case(self.space.build(point))
        if not self._has_runs_left or text in self.tried:
            return False
        if not self._is_valid(point):
            return False
        self.tried.add(text)
        trial = self.trials.run(point)
        if not self._fails_alike(trial):
            return False
        self.trail.append(trial)
        return True


class _ProgramShrinker(_Shrinker):
    """The catalog cannot say whether a program is valid, so the reference is asked to run each one first."""

    def __init__(self, trials: Trials, failed: Trial) -> None:
        super().__init__(trials, failed)
        self.tried.add(render_case(self.space.build(failed.point)))
        self.most_runs = min(self.most_runs, _MOST_PROGRAMS)
        self.must_stay_valid = trials.on_reference(self.space.build(failed.point)) is not None

    def _simplifications(self) -> list[_Candidates]:
        return [
            _of_programs(programs.fewer_results),
            _of_programs(lambda case: programs.fewer_steps(case, self._result_of)),
            _of_programs(programs.plainer_inputs),
            _of_programs(programs.shorter_axes),
            _of_programs(lambda case: programs.plainer_values(case, _shorter_values)),
        ]

    def _result_of(self, case: Case) -> TensorSpec | None:
        return next(iter(self.trials.on_reference(case) or ()), None)

    def _is_valid(self, point: Point) -> bool:
        return not self.must_stay_valid or self.trials.on_reference(self.space.build(point)) is not None


def _of_programs(simpler: Callable[[Case], Iterator[Case]]) -> _Candidates:
    def candidates(space: Space, point: Point) -> Iterator[Point]:
        case = space.build(point)
        for each in simpler(case) if case.program else ():
            yield Point(tuple(each.tensors), {}, each)

    return candidates


def _plainer_calls(space: Space, point: Point) -> Iterator[Point]:
    """The call without one gradient, one strided layout, or one option that exploring added."""
    for at, spec in enumerate(point.tensors):
        if spec.need_grad:
            yield point.with_tensor(at, replace(spec, need_grad=False))
        if spec.layout:
            yield point.with_tensor(at, contiguous(spec))
    for name in point.options:
        if name not in space.start.options:
            yield replace(point, options={key: value for key, value in point.options.items() if key != name})


def _parts(length: int) -> Iterator[slice]:
    """What to keep of an axis, the boldest cut first."""
    half = length // 2
    for part in dict.fromkeys([(0, 1), (0, half), (half, length), (0, length - 1), (1, length)]):
        yield slice(*part)


def _smaller_shapes(space: Space, point: Point) -> Iterator[Point]:
    shapes = {at: spec.shape for at, spec in enumerate(point.tensors) if space.is_data(at)}
    yield from _shorter_axes(space, point, shapes)
    yield from _lower_ranks(space, point, shapes)


def _shorter_axes(space: Space, point: Point, shapes: dict[int, tuple[int, ...]]) -> Iterator[Point]:
    """Longest first, an axis is cut with all that are as long, then with those it broadcasts with, then alone."""
    axes = [
        _Axis(at, number, length, len(shape) - number)
        for at, shape in shapes.items()
        for number, length in enumerate(shape)
        if length > 1
    ]
    groups = []
    for axis in sorted(axes, key=lambda each: -each.length):
        as_long = tuple(other for other in axes if other.length == axis.length)
        aligned = tuple(other for other in as_long if other.from_end == axis.from_end)
        groups += [as_long, aligned, (axis,)]
    for group in dict.fromkeys(groups):
        for part in _parts(group[0].length):
            cut: _Cut = {}
            for axis in group:
                cut.setdefault(axis.at, {})[axis.number] = part
            with contextlib.suppress(SpecError):
                yield _cut(space, point, cut)


def _lower_ranks(space: Space, point: Point, shapes: dict[int, tuple[int, ...]]) -> Iterator[Point]:
    """Tensors that are written out are flattened, for an elementwise op, or lose an axis of length 1."""
    rank = max(map(len, shapes.values()), default=0)
    if rank <= 1:
        return
    if space.op.traits.elementwise and all(spec.elements is not None for spec in point.tensors):
        yield replace(point, tensors=tuple(with_shape(spec, (spec.size,)) for spec in point.tensors))
    of_full_rank = [at for at, shape in shapes.items() if len(shape) == rank]
    for axis in range(rank):
        if all(shapes[at][axis] == 1 and point.tensors[at].elements is not None for at in of_full_rank):
            squeezed = point
            for at in of_full_rank:
                squeezed = squeezed.with_tensor(at, without_axis(point.tensors[at], axis))
            yield squeezed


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
            kept = with_shape(spec, shapes[at])
            if spec.elements is not None and len(spec.elements) > 1:
                kept = holding(kept, values_of(spec)[indices[at]])
            elif spec.elements is None:
                kept = kept.with_stats()  # Raises SpecError if its stats do not fit the new shape.
                if smaller.size <= LITERAL:
                    kept = holding(kept, values_of(kept, f"{cut}/{at}"))
            smaller = smaller.with_tensor(at, kept if kept.size else holding(kept, np.zeros(0)))
    return smaller


def _plainer_values(space: Space, point: Point) -> Iterator[Point]:
    for at, (slot, spec) in enumerate(zip(space.slots, point.tensors, strict=True)):
        for plainer in _shorter_values(spec) if slot.free else ():
            yield point.with_tensor(at, plainer)


def _shorter_values(spec: TensorSpec) -> Iterator[TensorSpec]:
    """Values count as plainer if their text is shorter."""
    if spec.elements is not None and spec.size <= LITERAL:
        yield from (each for each in _plainer(spec) if len(str(each.elements)) < len(str(spec.elements)))


def _plainer(spec: TensorSpec) -> Iterator[TensorSpec]:
    """All ones; all the least or the largest value; rounded values; ever shorter runs of ones; fewer digits."""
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
    if spec.dtype.kind == "float":
        yield replace(spec, elements=tuple(_fewest_digits(value, spec) for value in spec.elements or ()))


def _fewest_digits(value: complex, spec: TensorSpec) -> float:
    """The shortest decimal that the spec's dtype rounds to the same number."""
    scalar = replace(contiguous(spec), shape=())
    exact = values_of(replace(scalar, elements=(value,)))
    for digits in range(1, 18):
        rounded = float(f"{value.real:.{digits}g}")
        with contextlib.suppress(SpecError):
            if values_of(scalar.with_values(rounded)) == exact:
                return rounded
    return value.real
