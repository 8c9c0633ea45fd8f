"""Steps that combine many elements: the catalog's reductions and scans, and products of matrices."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.spec.dtypes import BOOL, INT64
from pytest_tensorspec.generate.dialects import Spelling
from pytest_tensorspec.generate.draft import Draft
from pytest_tensorspec.generate.elementwise import TRUTH
from pytest_tensorspec.generate.model import MOST_VALUES, Contents, Value, require

_REDUCTIONS = ("sum", "sum", "sum", "amax", "amin", "mean", "any", "all", "argmax", "argmin")


def _along(
    draft: Draft, op: str, arguments: str, axis: object, *, keep: bool = False, more: str = ""
) -> Spelling:
    def call(axis_keyword: str, keep_keyword: str) -> str:
        options = f", {axis_keyword}={axis}" * (axis is not None) + f", {keep_keyword}=True" * keep
        return f"{draft.function(op)}({arguments}{options}{more})"

    return Spelling(call("dim", "keepdim"), call("axis", "keepdims"), call("axis", "keepdim"))


def _widening(x: Value) -> str:
    """The frameworks sum integers in different dtypes unless they are told."""
    return "" if x.dtype.inexact else ", dtype=int64"


def reduce(draft: Draft, x: Value) -> None:
    op, axis = draft.rng.choice(_REDUCTIONS), draft.axis(x)
    if draft.chance(0.15):
        axis = None
    elif draft.chance(0.25) and not op.startswith("arg"):
        axis = tuple(sorted({axis, draft.axis(x)}))
    keep = axis is not None and draft.chance(0.35)
    shape = np.shape(x.places.max(axis, keepdims=keep))
    terms, dtype, more = x.places.size // math.prod(shape), x.dtype, ""
    if op == "sum":
        dtype, contents, more = x.dtype if x.dtype.inexact else INT64, x.contents.summed(terms), _widening(x)
    elif op == "mean":
        require(x.dtype.inexact)
        contents = Contents.of(x.contents.possible, exact=False)
    else:
        require(x.contents.exact and (x.dtype is BOOL) == (op in ("any", "all")))
        contents = Contents.of(x.contents.possible, signed_zeros=False)
        if op.startswith("arg"):  # Every framework promises the first of equal elements.
            dtype, contents = INT64, Contents.of(range(terms))
    draft.compute(
        _along(draft, op, x.name, axis, keep=keep, more=more),
        dtype,
        shape,
        TRUTH if dtype is BOOL else contents,
    )


def running_sum(draft: Draft, x: Value) -> None:
    axis, dtype = draft.axis(x), x.dtype if x.dtype.inexact else INT64
    spelling = _along(draft, "cumsum", x.name, axis, more=_widening(x))
    draft.compute(spelling, dtype, x.shape, x.contents.summed(x.shape[axis]))


def softmax(draft: Draft, x: Value) -> None:
    axis = draft.axis(x)
    require(x.dtype.inexact and x.contents.exact and np.abs(x.contents.possible).max() <= 8)
    spelling = Spelling(
        f"torch.softmax({x}, {axis})", f"jax.nn.softmax({x}, {axis})", f"nn.softmax({x}, {axis})"
    )
    draft.compute(spelling, x.dtype, x.shape, Contents.of([0, 1], exact=False))


def matmul(draft: Draft, x: Value) -> None:
    require(x.ndim and x.dtype.inexact)
    columns = draft.rng.choice([1, 2, 3, 8, 17, x.shape[-1]])
    y = draft.partner(x.dtype, (x.shape[-1], columns))
    require(x.contents.possible.size * y.contents.possible.size <= MOST_VALUES)
    products = Contents.of(np.outer(x.contents.possible, y.contents.possible), x.contents, y.contents)
    spelling = Spelling.everywhere(f"{draft.function('matmul')}({x}, {y})")
    draft.compute(spelling, x.dtype, (*x.shape[:-1], columns), products.summed(x.shape[-1]))
