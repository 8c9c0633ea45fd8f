"""Draws whole programs, step by step."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from random import Random

from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.generate import elementwise, reductions, structure
from pytest_tensorspec.generate.dialects import DIALECTS, Dialect
from pytest_tensorspec.generate.draft import MOST_ELEMENTS, Draft, Shape
from pytest_tensorspec.generate.model import Value

_Steps = dict[Callable[[Draft, Value], object], int]
"""Kinds of step, each with its weight."""
_ARITHMETIC: _Steps = {
    elementwise.binary: 8,
    elementwise.unary: 6,
    elementwise.with_number: 5,
    elementwise.cast: 3,
    elementwise.where: 2,
    elementwise.compare: 1,
    elementwise.clip: 1,
    elementwise.shift: 1,
    elementwise.reveal_signs: 1,
    structure.constant: 1,
}
_REDUCTIONS: _Steps = {
    reductions.reduce: 10,
    reductions.running_sum: 2,
    reductions.matmul: 2,
    reductions.softmax: 1,
    structure.sort: 1,
}
_VIEWS: _Steps = {
    structure.subscript: 6,
    structure.permute: 4,
    structure.reshape: 3,
    structure.expand: 2,
    structure.unsqueeze: 1,
    structure.diagonal: 1,
    structure.windows: 1,
}
_COPIES: _Steps = {
    structure.slice_scatter: 3,
    structure.concatenate: 3,
    structure.select_scatter: 2,
    structure.flip: 2,
    structure.roll: 2,
    structure.pad: 2,
    structure.clone: 2,
    structure.gather: 2,
    structure.index_add: 2,
    structure.diagonal_scatter: 1,
    structure.tile: 1,
    structure.triangle: 1,
}
_WRITES: _Steps = {
    structure.assign: 4,
    elementwise.with_number_in_place: 4,
    elementwise.binary_in_place: 4,
    elementwise.unary_in_place: 2,
    structure.copy: 2,
    structure.fill: 1,
    structure.masked_fill: 1,
}
_FAMILIES = (_ARITHMETIC, _REDUCTIONS, _VIEWS, _COPIES, _WRITES)
_MIXES = ((6, 2, 2, 2, 2), (6, 4, 1, 1, 0), (1, 0, 3, 4, 5), (2, 1, 3, 4, 1), (8, 1, 1, 1, 1))
"""Weights of those families. A program keeps to one mix, since a defect tends to need several steps of a kind."""
_LENGTHS = (1, 2, 2, 3, 3, 4, 7, 8, 16, 17, 33, 40, 65)
"""Mostly around the widths of vector instructions, where a kernel's loop for the remainder takes over."""
_STEP_COUNTS = (2, 3, 4, 4, 5, 5, 6, 6, 7, 8)


def header(framework: str) -> str:
    return f"#! target: {framework},mode=compiled\n#! reference: {framework}\n"


def programs(framework: str, seed: int) -> Iterator[str]:
    """Distinct programs without end, in canonical text. Each depends only on the seed and its position."""
    catalog, seen = Catalog(), set()
    for position in itertools.count():
        drawn = _program(DIALECTS[framework], catalog, Random(f"{seed}/{position}"))
        if (text := render_case(parse_case(drawn))) not in seen:
            seen.add(text)
            yield text


def _program(dialect: Dialect, catalog: Catalog, rng: Random) -> str:
    dtype = rng.choice(dialect.dtypes)
    draft = Draft(
        dialect, catalog, rng, gradients=dtype.inexact and dtype.itemsize >= 4 and rng.random() < 0.2
    )
    draft.input(dtype, _shape(rng, dialect.most_axes))
    mix, steps_left = rng.choice(_MIXES), rng.choice(_STEP_COUNTS)
    while steps_left:
        (family,) = rng.choices(_FAMILIES, mix)
        (step,) = rng.choices(list(family), list(family.values()))
        # Most steps go on from the newest tensor, which makes chains. A write matters where others have read.
        goes_on = draft.chance(0.3 if family is _WRITES else 0.7)
        steps_left -= draft.attempt(step, draft.values[-1] if goes_on else rng.choice(draft.values))
    return draft.text()


def _shape(rng: Random, most_axes: int) -> Shape:
    """Compilers merge and drop axes, and hand large tensors to other kernels, so some have many or long axes."""
    while True:
        rank = rng.choice([0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5, 6, 7])
        shape = tuple(rng.choice(_LENGTHS if rank <= 4 else (1, 2, 3, 8, 8)) for _ in range(rank))
        if rank <= most_axes and math.prod(shape) <= MOST_ELEMENTS // 2:
            return shape
