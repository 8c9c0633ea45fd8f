"""A program while it is being written. Its methods add steps, and keep the model of its tensors true."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random

import numpy as np

from framework_workers.spec import DType, TensorSpec
from pytest_tensorspec.cases.render import render_value
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.explore.layouts import in_real_layout
from pytest_tensorspec.generate.dialects import Dialect, Spelling
from pytest_tensorspec.generate.model import COMPUTED, INPUT, Contents, Memory, Unfit, Value, require

MOST_ELEMENTS = 1 << 15
Shape = tuple[int, ...]


class Draft:
    def __init__(self, dialect: Dialect, catalog: Catalog, rng: Random, *, gradients: bool) -> None:
        self.dialect, self.catalog, self.rng, self.gradients = dialect, catalog, rng, gradients
        self.lines: list[str] = []
        self.values: list[Value] = []
        """Those that later steps may use."""
        self.results: list[Value] = []
        """Those that must be returned, whether or not a step uses them."""
        self._used: list[Value] = []

    def attempt(self, step: Callable[[Draft, Value], object], subject: Value) -> bool:
        """Adds the step, or leaves the draft as it was if the step does not fit."""
        lists = (self.lines, self.values, self._used)
        lengths = list(map(len, lists))
        try:
            step(self, subject)
        except Unfit:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            return False
        self._used.append(subject)
        return True

    def text(self) -> str:
        """It returns every computed tensor that no step has used, so that no step is dead, and at times others."""
        returned = self.results + [
            value
            for value in self.values
            if not (value.is_input or value in self.results) and (value not in self._used or self.chance(0.1))
        ]
        names = [value.name for value in returned or self.values[-1:]]
        return "; ".join([*self.lines, names[0] if len(names) == 1 else f"({', '.join(names)})"])

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def axis(self, value: Value) -> int:
        require(value.ndim)
        return self.rng.randrange(value.ndim)

    def function(self, op: str) -> str:
        return self.dialect.function(self.catalog, op)

    def number(self, dtype: DType) -> bool | int | float:
        if dtype.kind == "bool":
            return self.chance(0.5)
        if dtype.kind == "float":
            return self.rng.choice([0.0, 1.0, -1.0, 2.0, -2.0, 3.0, 0.5, -0.5, 0.25])
        return self.rng.choice([0, 1, 2, 3, 5, 7, *([-1, -2, -3] if dtype.lowest else [])])

    def input(self, dtype: DType, shape: Shape, bounds: tuple[int, int] | None = None) -> Value:
        """A new tensor of whole numbers within the bounds, both of which can occur."""
        require(math.prod(shape) <= MOST_ELEMENTS)
        low, high = bounds or self._bounds(dtype)
        spec = TensorSpec.of(dtype, shape)
        if dtype.kind == "float":
            spec = spec.with_stats(min=low, max=high, whole=True).with_state(need_grad=self.gradients)
        elif dtype.kind == "int":
            spec = spec.with_stats(low=low, high=high + 1)
        if self.dialect.has_layouts and self.chance(0.25):
            spec = in_real_layout(spec, self.rng)
        overlaps = spec.layout is not None and spec.layout.may_overlap
        memory = Memory(
            Contents.of(range(low, high + 1)), is_row_major=spec.layout is None, writable=not overlaps
        )
        return self._bind(INPUT, render_value(spec), dtype, _places(shape), memory)

    def _bounds(self, dtype: DType) -> tuple[int, int]:
        """Some leave zero out, which shows a reduction that starts from it, and makes a divisor."""
        if dtype.kind == "bool":
            return 0, 1
        choices = [(-4, 4), (-4, 4), (-4, 4), (-1, 1), (0, 3), (1, 6), (2, 9), (-7, -1)]
        if dtype.kind == "int":
            choices += [(3, 50), (max(int(dtype.lowest), -200), min(int(dtype.highest), 255))]
        return self.rng.choice([each for each in choices if each[0] >= dtype.lowest])

    def partner(self, dtype: DType, shape: Shape, *, broadcasts: bool = False) -> Value:
        """A further operand, old or new. It has that shape, or with `broadcasts` one that broadcasts to it."""
        fitting = [
            value
            for value in self.values
            if value.dtype is dtype
            and (_broadcasts(value.shape, shape) if broadcasts else value.shape == shape)
        ]
        if fitting and self.chance(0.6):
            partner = self.rng.choice(fitting)
        else:
            if broadcasts and self.chance(0.4):
                kept = shape[self.rng.randint(0, len(shape)) :] if self.chance(0.5) else shape
                shape = tuple(self.rng.choice([1, length]) for length in kept)
            partner = self.input(dtype, shape)
        self._used.append(partner)
        return partner

    def compute(self, spelling: Spelling, dtype: DType, shape: Shape, contents: Contents) -> Value:
        """A step whose result has memory of its own."""
        require(contents.fits(dtype) and math.prod(shape) <= MOST_ELEMENTS)
        return self._bind(COMPUTED, self._spelled(spelling), dtype, _places(shape), Memory(contents))

    def conclude(self, spelling: Spelling, dtype: DType, shape: Shape) -> None:
        """A step whose result may be infinite. It is returned, and no step uses it."""
        self.results.append(self.compute(spelling, dtype, shape, Contents.of([0])))
        self.values.pop()

    def view(self, spelling: Spelling, base: Value, places: np.ndarray) -> Value:
        """A step whose result is the `places` of its base's memory."""
        require(0 < places.size <= MOST_ELEMENTS)
        expanded = base.expanded or np.unique(places).size < places.size
        view = self._bind(
            COMPUTED, self._spelled(spelling), base.dtype, places, base.memory, expanded=expanded
        )
        base.memory.writable &= self.dialect.writes_through_views
        return view

    def write(self, spelling: Spelling, target: Value, contents: Contents, *operands: Value) -> None:
        """A step that puts such contents into some or all of the target.

        Programs with gradients have none, since autograd refuses to go on once a tensor that it kept has changed.
        """
        require(self.dialect.writes and not self.gradients and target.memory.writable and not target.expanded)
        require(contents.fits(target.dtype) and not any(map(target.overlaps, operands)))
        self.lines.append(self._spelled(spelling))
        target.memory.contents |= contents
        # What was written must show in a result, unless it lies in an input, which is compared anyway.
        owner = next(value for value in self.values if value.memory is target.memory)
        if not (owner.is_input or owner in self.results):
            self.results.append(owner)

    def _spelled(self, spelling: Spelling) -> str:
        text = getattr(spelling, self.dialect.framework)
        require(text)
        return text

    def _bind(
        self,
        letter: str,
        text: str,
        dtype: DType,
        places: np.ndarray,
        memory: Memory,
        *,
        expanded: bool = False,
    ) -> Value:
        require(places.ndim <= self.dialect.most_axes)
        value = Value(f"{letter}{len(self.lines)}", dtype, places, memory, expanded)
        self.lines.append(f"{value} = {text}")
        self.values.append(value)
        return value


def _places(shape: Shape) -> np.ndarray:
    return np.arange(math.prod(shape)).reshape(shape)


def _broadcasts(shape: Shape, to: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(length in (1, wanted) for length, wanted in pairs)
