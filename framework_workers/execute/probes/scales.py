"""The scale of each element of each result: the size to whose rounding its error is proportional.

For `exp(x)` that is `|x| * exp(x)`, and for a sum it is about the size of its terms, however small the sum.
It is measured on the op itself, with no knowledge of what it computes:

- The *movement* is how far the element moves for a relative change of 1 in every input and cotangent.
- The *noise* is how far rounding inside the op bends it away from a straight line, in units of that rounding.
  It shows where the op's own formula cancels, as `1 - tanh(x) ** 2` does.

Large results stay on the GPU, where the framework does this arithmetic. All others are copied to numpy.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from framework_workers.datagen.storage import decode, storage_of
from framework_workers.execute.allocator import unfilled_memory
from framework_workers.execute.call import Call
from framework_workers.execute.inputs import renamed_gradient
from framework_workers.execute.probes.nudging import (
    Nudger,
    float_results,
    in_first_that_runs,
    input_peak,
    step_for,
)
from framework_workers.execute.replies import LargestTerms, TensorKind
from framework_workers.execute.results import Results, Value
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, coarsest, part_of, widened

_LINES = 8
"""An element may move little in one direction by chance. In all of so many, fewer than one in 10^9 does."""
_STEEPEST = 64
"""One step that moves an element by more than so many times the result's peak may have crossed a jump."""
_ORDINARY_NOISE = 12
"""Up to this many times an element's size and movement, noise comes from adding many terms, not from cancelling.
It earns no allowance, since a half-precision kernel is to add them in float32."""
_CANCELLING = 48
"""An element with so many times more noise shows a formula that cancels."""
_SHARED_NOISE = 0.15
"""The share of such elements' mean noise that every element gets. Where the formula has cancelled to nothing,
the result no longer moves at all, so its own noise cannot be seen."""
_NEGLIGIBLE = 2.0**-64
"""Of a typical element. Attention that masks with a finite number leaves so little where the right value is 0."""


def scales(call: Call, directions: int, thorough: bool, mixed: bool, finest: DType) -> Results:
    """`directions` cost a run each. `thorough` adds 24 runs, which tell steep movement from a jump, and see noise.

    More of either never gives a smaller scale. With `mixed`, the framework would round float32 by itself.
    `finest` is the finest precision that the op keeps inside.
    """
    probe = partial(_scales, directions=directions, thorough=thorough, finest=finest)
    with unfilled_memory():
        return in_first_that_runs(call, (FLOAT64 if mixed else FLOAT32, None), probe)


def _scales(call: Call, directions: int, thorough: bool, finest: DType) -> Results:
    nudger, centre = Nudger(call, cotangents=True), float_results(call.run())
    precision = coarsest([finest, *(each.dtype for each in (*nudger.inputs, *centre.values()))])
    step, tracks = step_for(precision), {name: _Track(call, value) for name, value in centre.items()}

    def moved(direction: int, steps: int) -> dict[str, Value]:
        return float_results(nudger.run(direction, steps * step))

    for direction in range(directions if nudger.inputs else 0):
        for name, value in moved(direction, 1).items():
            if name in tracks:
                tracks[name].add_step(value, step)
    for direction in range(_LINES if thorough and nudger.inputs else 0):
        line = [moved(direction, steps) for steps in (1, 2, 3)]
        for name, track in tracks.items():
            track.add_line([each[name] for each in line if name in each], step, precision)
    traits, of_case = call.callee.operation.traits, coarsest(each.spec.dtype for each in call.inputs)
    terms = min(input_peak(call), 1.0) if thorough or traits.cancels else 0.0
    for name, track in tracks.items():
        if thorough:
            track.allow_for_noise(terms)
            track.allow_for_zeros(
                terms, of_case, may_be_masked=len(nudger.inputs) > 1 and not traits.elementwise
            )
        track.allow(_stated_cancellations(call, name, track.value.shape, terms))
        if traits.interpolates and call.inputs:
            roundings = _longest_resampled_axis(call, centre) / 16 * _float32_within(of_case)
            track.allow([roundings * track.mean_size()])
        if not (nudger.inputs or traits.elementwise):
            # Nothing can be nudged, so the result's own size must serve.
            track.allow([track.mean_size()])
    return Results(
        {name: track.as_value() for name, track in tracks.items()},
        figures=LargestTerms({name: track.largest_term() for name, track in tracks.items()}),
    )


def _float32_within(dtype: DType) -> float:
    """What a rounding in float32 amounts to in a half-precision dtype, in which kernels do not compute."""
    return min(FLOAT32.roundoff / dtype.roundoff, 1.0)


def _longest_resampled_axis(call: Call, results: dict[str, Value]) -> int:
    """Of the first input and the first result. The axes that they have in common are batches or channels."""
    source, result = call.inputs[0].spec.shape[1:], next(iter(results.values())).shape[1:]
    pairs = list(itertools.zip_longest(source, result, fillvalue=1))
    return max(map(max, [pair for pair in pairs if pair[0] != pair[1]] or pairs), default=1)


def _stated_cancellations(call: Call, name: str, shape: tuple[int, ...], terms: float) -> Iterable[Any]:
    """The sizes of the terms that cancel where the catalog says so, for a formula that the reference avoids."""
    name = renamed_gradient(name, {each.name: each.catalog_name for each in call.inputs})
    for stated in call.callee.operation.traits.cancels:
        if stated.tensor is None:
            yield terms
        elif stated.tensor == name and call.inputs and call.inputs[0].spec.shape == shape:
            x = call.inputs[0].values
            applies = (x.real > stated.above) & (x.real < stated.below) & (x != 0)
            yield np.where(applies, np.abs(x) ** float(stated.power) if stated.power else terms, 0.0)


class _Track:
    """Follows one result through the runs, in the array functions `xp`."""

    def __init__(self, call: Call, centre: Value) -> None:
        self.backend: Any = call.backend
        self.value = centre
        self.on_gpu = math.prod(centre.shape) > call.largest_on_host and call.backend.is_tensor(centre.data)
        self.xp = call.backend.namespace if self.on_gpu else np
        self.dtype = widened(centre.stored_as, FLOAT32)
        self.centre = self._array(centre)
        self.size = self._sizes(self.centre)
        self.peak, self.steepest = self._largest(self.size), 0.0
        self.scale = self.noise = self.highest_noise = self.xp.zeros_like(self.size)
        """`noise` is the second highest of all lines, since a kink that one line crosses would pass for noise."""

    def _array(self, value: Value) -> Any:
        if self.on_gpu:
            return self.backend.cast(self.backend.detached(value.data), self.dtype)
        return decode(value.stored(self.backend), value.stored_as).astype(storage_of(self.dtype)).reshape(-1)

    def _sizes(self, values: Any) -> Any:
        """What is not finite says nothing, and counts as 0."""
        sizes = self.xp.abs(values)
        if not self.on_gpu and math.isfinite(sizes.max(initial=0.0)):
            return sizes
        return self.xp.where(self.xp.isfinite(sizes), sizes, self.xp.zeros_like(sizes))

    def _largest(self, sizes: Any) -> float:
        return float(self.xp.max(sizes)) if math.prod(self.value.shape) else 0.0

    def largest_term(self) -> float:
        return max(self.peak, self.steepest, self._largest(self.scale), 1.0)

    def add_step(self, moved: Value, step: float) -> None:
        if moved.shape == self.value.shape:
            xp, movement = self.xp, self._sizes((self._array(moved) - self.centre) / step)
            self.steepest = max(self.steepest, self._largest(movement))
            if self.steepest / _STEEPEST > self.peak:
                movement = xp.where(movement / _STEEPEST <= self.peak, movement, xp.zeros_like(movement))
            self.scale = xp.maximum(self.scale, movement)

    def add_line(self, line: list[Value], step: float, precision: DType) -> None:
        """Three points on one side of the inputs, so that a kink at the inputs themselves is not crossed."""
        if [each.shape for each in line] != [self.value.shape] * 3:
            return
        xp, (near, middle, far) = self.xp, map(self._array, line)
        first, second = middle - near, far - middle
        # A jump lies in only one of the two steps.
        self.scale = xp.maximum(self.scale, xp.minimum(self._sizes(first / step), self._sizes(second / step)))
        noise = self._sizes((second - first) / precision.roundoff)
        self.noise = xp.maximum(self.noise, xp.minimum(noise, self.highest_noise))
        self.highest_noise = xp.maximum(self.highest_noise, noise)

    def allow_for_noise(self, terms: float) -> None:
        """Terms that cancel are about as large as the result's peak or as `terms`. Far more noise is a jump."""
        xp, largest_term = self.xp, max(self.peak, terms)
        ordinary = xp.maximum(self.size, self.scale)
        noise = xp.clip(self.noise, 0.0, min(64 * largest_term, self.dtype.highest))
        cancelling = (noise / _CANCELLING > ordinary) & (noise / 4 < largest_term)
        self.scale = xp.maximum(self.scale, 0.7 * (noise - _ORDINARY_NOISE * ordinary))
        if float(xp.sum(xp.where(cancelling, xp.ones_like(noise), xp.zeros_like(noise)))) > 1:
            self.allow([_SHARED_NOISE * self.mean_where(cancelling, noise)])

    def allow_for_zeros(self, terms: float, of_case: DType, *, may_be_masked: bool) -> None:
        """Where the reference is zero whatever the inputs, another algorithm may leave rounding behind.

        In a gradient that is rounding in the case's dtype, since a backward pass starts from rounded outputs.
        In an output it is at most float32's. Where the op `may_be_masked`, a negligible gradient counts as zero.
        """
        xp, sizes = self.xp, self.xp.maximum(self.size, self.scale)
        typical = self.mean_where(sizes > 0, sizes) or terms
        if self.value.kind is TensorKind.GRADIENT:
            residue, zero = typical / 2, _NEGLIGIBLE * typical if may_be_masked else 0.0
        else:
            residue, zero = min(typical, 1.0) * _float32_within(of_case), 0.0
        self.scale = xp.where(sizes > zero, self.scale, xp.full_like(sizes, residue))

    def allow(self, least_scales: Iterable[Any]) -> None:
        """Each is a number, or a numpy array in the result's shape."""
        real = part_of(self.dtype)
        for least in least_scales:
            least = np.minimum(least, real.highest).astype(storage_of(real))
            if not least.ndim:
                least = self.xp.full_like(self.scale, float(least))
            else:
                least = self.backend.tensor(least, real) if self.on_gpu else least.reshape(-1)
            self.scale = self.xp.maximum(self.scale, least)

    def mean_size(self) -> float:
        return self.mean_where(self.size > 0, self.size)

    def mean_where(self, chosen: Any, values: Any) -> float:
        xp = self.xp
        weights = xp.where(chosen, xp.ones_like(values), xp.zeros_like(values))
        return float(xp.sum(values * (weights / max(float(xp.sum(weights)), 1.0))))

    def as_value(self) -> Value:
        real = part_of(self.dtype)
        data = self.scale if self.on_gpu else self.scale.astype(storage_of(real)).reshape(self.value.shape)
        return Value(data, real, self.value.shape, real, kind=self.value.kind)
