"""Whether a case fits in memory, judged from its text before anything is allocated."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from framework_workers.datagen.sources import is_streamed
from framework_workers.datagen.storage import is_bits
from framework_workers.execute.inputs import is_streamed_input
from framework_workers.spec import DType
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.footprints import Footprint

_MADE_WHOLE = 24
"""Bytes for each element of an input whose stats need all of it at once, while that is generated."""
_VIEWED = 16
"""Bytes for each element of the inputs and the results that a view works on, in float64."""
_FINDS_EXTREMES = "shared.selection:Extreme"
"""The view of `argmax`, which takes its input as it is."""
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_budget() -> int:
    """Four fifths of the machine's or the container's memory, shared among xdist's workers."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in _LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path(file).read_text()))
    return int(0.8 * total / int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))


class Demand(NamedTuple):
    """The bytes that a case takes in one memory: the host's, or a card's."""

    shared: int
    """Its inputs, as far as all sides read the same copy."""
    working: tuple[int, ...]
    """The most that each side holds while it runs, in the order in which they do."""
    results: tuple[int, ...]
    """What each side leaves there for the judge."""
    is_handed_over: bool
    """Whether a side's results are copied before it lets go of them. The sides do that one at a time."""

    @property
    def at_once(self) -> int:
        return self.shared + max(
            sum(self.working), sum(self.results) + self._copy(max(self.results, default=0))
        )

    @property
    def in_turn(self) -> int:
        peaks = (
            sum(self.results[:turn]) + max(working, results + self._copy(results))
            for turn, (working, results) in enumerate(zip(self.working, self.results, strict=True))
        )
        return self.shared + max(peaks, default=0)

    @property
    def while_judged(self) -> int:
        return self.shared + sum(self.results)

    def _copy(self, results: int) -> int:
        return results if self.is_handed_over else 0


def on_the_host(case: Case, op: Op, size: Footprint, on_cpu: Sequence[bool], *, is_large: bool) -> Demand:
    """`on_cpu` tells that of each compared side. The results of two GPUs stay there."""
    streamed = made_whole = 0
    if is_large:
        specs = [spec for spec in case.tensors if is_streamed_input(spec)]
        streamed = sum(spec.nbytes for spec in specs if not spec.layout)
        made_whole = _MADE_WHOLE * max((spec.size for spec in specs if not is_streamed(spec)), default=0)
    # A side generates each other input, and copies it. One with a layout is also laid out, and checked afterwards.
    own = (size.inputs - streamed) * (4 if is_large and any(spec.layout for spec in case.tensors) else 2)
    results = size.outputs + size.gradients
    if is_large and op.view == _FINDS_EXTREMES:
        own += sum(spec.size * _bytes_to_find_equals(spec.dtype) for spec in case.tensors)
        own += _VIEWED * size.outputs + (0 if all(on_cpu) else streamed)
    elif op.view:
        own += _VIEWED * (sum(spec.size for spec in case.tensors) + size.most_elements)
    shares, is_fetched = any(on_cpu), any(on_cpu) or bool(op.view)
    return Demand(
        streamed if shares else 0,
        tuple([max(own + _besides_inputs(size) * each, made_whole) for each in on_cpu]),
        (results * is_fetched,) * len(on_cpu),
        is_handed_over=shares,
    )


def _bytes_to_find_equals(dtype: DType) -> int:
    """For each element: a mask, a copy of that along the axis, and a float32 where numpy lacks the dtype."""
    return 2 + 4 * is_bits(dtype)


def on_a_card(size: Footprint, sides: int) -> Demand:
    """Of so many sides on one card."""
    working, results = size.inputs + _besides_inputs(size), size.outputs + size.gradients
    return Demand(0, (working,) * sides, (results,) * sides, is_handed_over=False)


def least_on_a_card(size: Footprint, sides: int) -> int:
    """A case above this is skipped, so it leaves out the temporaries, which are only a guess."""
    return on_a_card(size._replace(temporaries=0), sides).in_turn


def _besides_inputs(size: Footprint) -> int:
    cotangents = size.outputs if size.gradients else 0
    return size.outputs + size.gradients + cotangents + size.temporaries


def in_words(size: int) -> str:
    if size >= 1 << 70:
        return "more than any machine has"
    return f"{size / 2**30:.1f} GB" if size >= 1 << 30 else f"{size / 2**20:.1f} MB"
