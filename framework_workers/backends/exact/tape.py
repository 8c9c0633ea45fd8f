"""Arrays of the oracle's numbers, and reverse-mode differentiation of what is computed from them.

Everything is built from five operations: `rearranged`, `scattered`, `mapped`, `summed` and `multiplied`. The backward
step of each is written in the same five, so a gradient can be differentiated again.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from flint import acb, arb

from framework_workers.backends.exact.numbers import BALLS, EFFORT, NO_ANSWER, Number, as_ball, is_finite
from framework_workers.backends.exact.rules import Rule
from framework_workers.spec import DType
from framework_workers.spec.dtypes import part_of

UNUSED = arb(0)
"""The gradient of an element on which no result depends. Unlike a computed zero, it stays zero past a pole."""
_SUM, _PRODUCT = Rule(operator.add, np.add), Rule(operator.mul, np.multiply)
_serial_numbers = itertools.count()


class Node:
    """The elements of a tensor, and how a gradient flows from it to those that it was computed from."""

    __slots__ = ("data", "dtype", "is_tracked", "serial", "sources")

    def __init__(
        self, data: Any, dtype: DType, sources: Sequence[tuple[Any, Callable[..., Any]]] = ()
    ) -> None:
        """`data` holds objects for a float or complex dtype, and is a plain numpy array for the others."""
        self.data, self.dtype = np.asarray(data, object if dtype.inexact else dtype.name), dtype
        self.sources = [each for each in sources if each[0].is_tracked and dtype.inexact]
        self.is_tracked, self.serial = bool(self.sources), next(_serial_numbers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape


N = TypeVar("N", bound=Node)


def each_of(function: Callable[..., Any], *nodes: Node) -> np.ndarray:
    """An object array of the function's value at each place. The nodes have one shape."""
    values = map(function, *(each.data.flat for each in nodes))
    return np.fromiter(values, object, nodes[0].data.size).reshape(nodes[0].shape)


def rearranged(move: Callable[..., Any], *nodes: N) -> N:
    """What a numpy function that only moves elements, such as a reshape or an index, makes of nodes of one dtype."""

    def backward(source: N, start: int, gradient: N) -> N:
        ends = np.cumsum([each.data.size for each in nodes])
        numbered = [
            np.arange(end - e.data.size, end).reshape(e.shape) for e, end in zip(nodes, ends, strict=True)
        ]
        origins = np.asarray(move(*numbered)) - start
        is_own = (origins >= 0) & (origins < source.data.size)
        return scattered(rearranged(lambda all_: all_[is_own], gradient), origins[is_own], source.shape)

    starts = itertools.accumulate((each.data.size for each in nodes), initial=0)
    sources = [(each, partial(backward, each, start)) for each, start in zip(nodes, starts, strict=False)]
    moved = type(nodes[0])(move(*(each.data for each in nodes)), nodes[0].dtype, sources)
    EFFORT.spend(moved.data.size / 20)
    return moved


def scattered(node: N, places: np.ndarray, shape: Sequence[int]) -> N:
    """Each element is added at its place, counted in row-major order, of a tensor of that shape."""
    EFFORT.spend(node.data.size)
    if not node.dtype.inexact:
        totals = np.zeros(math.prod(shape), node.data.dtype)
        np.add.at(totals, places.reshape(-1), node.data.reshape(-1))
        return type(node)(totals.reshape(shape), node.dtype)
    sums = [UNUSED] * math.prod(shape)
    for place, number in zip(places.reshape(-1).tolist(), node.data.flat, strict=True):
        sums[place] = number if sums[place] is UNUSED else _plus(sums[place], number)
    backward = partial(rearranged, lambda gradient: gradient.reshape(-1)[places])
    return type(node)(np.fromiter(sums, object, len(sums)).reshape(shape), node.dtype, [(node, backward)])


def _plus(first: Number, second: Number) -> Number:
    if first is UNUSED or second is UNUSED:
        return second if first is UNUSED else first
    return first + second if type(first) in BALLS and type(second) in BALLS else _SUM(first, second)


def _times(first: Number, second: Number) -> Number:
    return first * second if type(first) in BALLS and type(second) in BALLS else _PRODUCT(first, second)


def _chain(gradient: Number, slope: Number) -> Number:
    if gradient is UNUSED:
        return UNUSED
    if type(gradient) in BALLS and type(slope) in BALLS:
        return gradient * slope
    return as_ball(gradient) * as_ball(slope) if is_finite(gradient) and is_finite(slope) else NO_ANSWER


def summed(first: N, second: N) -> N:
    """Here and below, the nodes have one shape and dtype."""
    EFFORT.spend(first.data.size)
    sources = [(each, lambda gradient: gradient) for each in (first, second)]
    return type(first)(each_of(_plus, first, second), first.dtype, sources)


def multiplied(first: N, second: N, times: Callable[..., Number] = _times) -> N:
    EFFORT.spend(first.data.size)
    sources = [(first, partial(chained, slope=second)), (second, partial(chained, slope=first))]
    return type(first)(each_of(times, first, second), first.dtype, sources)


def chained(gradient: N, slope: N) -> N:
    """The chain rule, for a complex-differentiable function too."""
    return multiplied(gradient, conjugated(slope), _chain)


def only_where(is_kept: np.ndarray, node: N) -> N:
    """The other elements have no answer."""
    no_answer = type(node)(each_of(lambda _: NO_ANSWER, node), node.dtype)
    return rearranged(partial(np.where, is_kept), node, no_answer)


def mapped(rule: Rule, *nodes: N, dtype: DType | None = None) -> N:
    """The rule's value at each place. The gradient by a complex number has those by its parts as its parts."""

    def along(position: int, direction: Number, gradient: N) -> N:
        # No slope is worked out where the gradient has no answer anyway. Beside a pole, that would take longest.
        is_wanted = each_of(lambda number: number is not NO_ANSWER, gradient).astype(bool)
        wanted = nodes if is_wanted.all() else [only_where(is_wanted, each) for each in nodes]
        slopes = mapped(rule.slope(position, direction), *wanted, dtype=dtype)
        return real_part(chained(gradient, slopes))

    def backward(position: int, gradient: N) -> N:
        by_real = along(position, 1, gradient)
        if nodes[position].dtype.kind != "complex":
            return by_real
        return from_parts(by_real, along(position, acb(0, 1), gradient), nodes[position].dtype)

    sources = [(each, partial(backward, position)) for position, each in enumerate(nodes)]
    return type(nodes[0])(each_of(rule, *nodes), dtype or nodes[0].dtype, sources)


def _part(name: str, number: Number) -> Number:
    if number is NO_ANSWER or number is UNUSED:
        return number
    part = getattr(number, name)
    return arb(part) if type(part) is float and part and math.isfinite(part) else part


def _joined(real: Number, imag: Number) -> Number:
    if real is NO_ANSWER or imag is NO_ANSWER:
        return NO_ANSWER
    if type(real) is arb and type(imag) is arb:
        return UNUSED if real is UNUSED and imag is UNUSED else acb(real, imag)
    return complex(float(real), float(imag))


def unused_like(node: N, dtype: DType) -> N:
    return type(node)(np.full(node.shape, UNUSED, object), dtype)


def real_part(node: N) -> N:
    if node.dtype.kind != "complex":
        return node
    dtype = part_of(node.dtype)
    sources = [(node, lambda gradient: from_parts(gradient, unused_like(node, dtype), node.dtype))]
    return type(node)(each_of(partial(_part, "real"), node), dtype, sources)


def imaginary_part(node: N) -> N:
    dtype = part_of(node.dtype)
    sources = [(node, lambda gradient: from_parts(unused_like(node, dtype), gradient, node.dtype))]
    return type(node)(each_of(partial(_part, "imag"), node), dtype, sources)


def from_parts(real: N, imag: N, dtype: DType) -> N:
    return type(real)(each_of(_joined, real, imag), dtype, [(real, real_part), (imag, imaginary_part)])


def conjugated(node: N) -> N:
    def conjugate(number: Number) -> Number:
        return number.conjugate() if type(number) in (acb, complex) else number

    if node.dtype.kind != "complex":
        return node
    return type(node)(each_of(conjugate, node), node.dtype, [(node, conjugated)])


def gradients(seeds: Sequence[tuple[N, N]], leaves: Sequence[N]) -> list[N | None]:
    """From outputs with their cotangents, to the gradient of each leaf. None where no output depends on it."""
    reached: dict[int, N] = {}
    waiting = [output for output, _ in seeds if output.is_tracked]
    while waiting:
        node = waiting.pop()
        if node.serial not in reached:
            reached[node.serial] = node
            waiting += [source for source, _ in node.sources]
    totals: dict[int, N] = {}

    def add(node: N, gradient: N) -> None:
        totals[node.serial] = summed(totals[node.serial], gradient) if node.serial in totals else gradient

    for output, cotangent in seeds:
        if output.is_tracked:
            add(output, cotangent)
    first_leaf = min((each.serial for each in leaves), default=0)
    stops = {each.serial for each in leaves}
    for serial in sorted(reached, reverse=True):  # A node is younger than all its sources.
        if serial > first_leaf and serial not in stops and serial in totals:
            for source, backward in reached[serial].sources:
                add(source, backward(totals[serial]))
    return [totals.get(each.serial) for each in leaves]
