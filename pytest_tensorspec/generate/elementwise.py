"""Steps that apply one of the catalog's elementwise ops, or a cast."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.spec import DType
from framework_workers.spec.dtypes import BOOL
from pytest_tensorspec.generate.dialects import Spelling
from pytest_tensorspec.generate.draft import Draft
from pytest_tensorspec.generate.model import MOST_VALUES, Contents, Value, require

_FLOAT, _INT, _NUMBER, _BITS = ("float",), ("int",), ("float", "int"), ("int", "bool")
_MILD = 8
"""The largest operand of an op that rounds. Beyond it, such ops saturate or magnify an earlier rounding."""


@dataclass(frozen=True, slots=True)
class Elementwise:
    op: str
    """Its name in the catalog."""
    model: Callable[..., Any]
    """The same function in numpy, on float64."""
    kinds: tuple[str, ...] = _NUMBER
    symbol: str | None = None
    """The operator that does the same. Only through it does an op get a plain number."""
    in_place: bool = False
    continuous: bool = False
    """Whether it may follow a step that rounds."""
    rounds: bool = False
    signed_zeros: bool = False
    """Whether IEEE 754 defines the sign of a zero result."""
    gradient: bool = True


def _on_integers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*(each.astype(np.int64) for each in operands))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _smooth(op: str, model: Callable[..., Any]) -> Elementwise:
    return Elementwise(op, model, _FLOAT, continuous=True, rounds=True)


UNARY = (
    Elementwise("neg", np.negative, in_place=True, continuous=True, signed_zeros=True),
    Elementwise("abs", np.abs, in_place=True, signed_zeros=True),
    Elementwise("square", np.square, continuous=True, signed_zeros=True),
    Elementwise("sign", np.sign),
    Elementwise("floor", np.floor, _FLOAT, in_place=True, signed_zeros=True),
    Elementwise("ceil", np.ceil, _FLOAT, in_place=True, signed_zeros=True),
    Elementwise("trunc", np.trunc, _FLOAT, signed_zeros=True),
    Elementwise("round", np.round, _FLOAT, signed_zeros=True),
    Elementwise("nn.relu", lambda x: np.maximum(x, 0), _FLOAT, in_place=True),
    Elementwise("nn.relu6", lambda x: np.clip(x, 0, 6), _FLOAT),
    Elementwise("bitwise_not", _on_integers(np.invert), _INT, in_place=True),
    Elementwise("logical_not", np.logical_not, ("bool",), in_place=True),
)
SMOOTH = (
    _smooth("exp", np.exp),
    _smooth("tanh", np.tanh),
    _smooth("sin", np.sin),
    _smooth("atan", np.arctan),
    _smooth("nn.sigmoid", _sigmoid),
    _smooth("nn.swish", lambda x: x * _sigmoid(x)),
    Elementwise("log", np.log, _FLOAT, rounds=True),
    Elementwise("rsqrt", lambda x: x**-0.5, _FLOAT, rounds=True),
)
BINARY = (
    *[Elementwise("add", np.add, symbol="+", in_place=True, continuous=True, signed_zeros=True)] * 3,
    *[Elementwise("multiply", np.multiply, symbol="*", in_place=True, continuous=True, signed_zeros=True)]
    * 3,
    Elementwise("subtract", np.subtract, symbol="-", in_place=True, continuous=True, signed_zeros=True),
    Elementwise("divide", np.divide, _FLOAT, "/", rounds=True),
    Elementwise("floor_divide", np.floor_divide, symbol="//", gradient=False),
    Elementwise("remainder", np.remainder, symbol="%", in_place=True, gradient=False),
    Elementwise("maximum", np.maximum),
    Elementwise("minimum", np.minimum),
    Elementwise("bitwise_and", _on_integers(np.bitwise_and), _BITS, in_place=True),
    Elementwise("bitwise_or", _on_integers(np.bitwise_or), _BITS, in_place=True),
    Elementwise("bitwise_xor", _on_integers(np.bitwise_xor), _BITS, in_place=True),
)
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
TRUTH = Contents.of([0, 1])


def _outcome(draft: Draft, op: Elementwise, dtype: DType, *operands: Contents) -> Contents:
    """The op on every combination of possible values. One that divides by zero fits no dtype."""
    require(dtype.kind in op.kinds and (op.gradient or not draft.gradients))
    require(op.continuous or all(each.exact for each in operands))
    require(math.prod(each.possible.size for each in operands) <= MOST_VALUES)
    require(not op.rounds or all(np.abs(each.possible).max() <= _MILD for each in operands))
    with np.errstate(all="ignore"):
        values = op.model(*np.meshgrid(*(each.possible for each in operands)))
        if dtype.kind == "int" and not dtype.lowest:  # Unsigned integers wrap around. Signed ones must not.
            values = values % (dtype.highest + 1)
    return Contents.of(values, *operands, exact=not op.rounds, signed_zeros=op.signed_zeros)


def _in_place(draft: Draft, op: Elementwise, arguments: str) -> Spelling:
    """Only for torch. In a static program, Paddle's in-place ops warn that they leave their operand as it is."""
    require(op.in_place)
    method = draft.function(op.op).rpartition(".")[2]
    return Spelling(torch=f"torch.Tensor.{method}_({arguments})")


def unary(draft: Draft, x: Value) -> None:
    op = draft.rng.choice(SMOOTH if draft.chance(0.2) else UNARY)
    contents = _outcome(draft, op, x.dtype, x.contents)
    draft.compute(Spelling.everywhere(f"{draft.function(op.op)}({x})"), x.dtype, x.shape, contents)


def unary_in_place(draft: Draft, x: Value) -> None:
    op = draft.rng.choice(UNARY)
    draft.write(_in_place(draft, op, x.name), x, _outcome(draft, op, x.dtype, x.contents))


def binary(draft: Draft, x: Value) -> None:
    op, y = draft.rng.choice(BINARY), draft.partner(x.dtype, x.shape, broadcasts=True)
    left, right = (y, x) if draft.chance(0.3) else (x, y)
    contents = _outcome(draft, op, x.dtype, left.contents, right.contents)
    draft.compute(
        Spelling.everywhere(f"{draft.function(op.op)}({left}, {right})"), x.dtype, x.shape, contents
    )


def binary_in_place(draft: Draft, x: Value) -> None:
    op, y = draft.rng.choice(BINARY), draft.partner(x.dtype, x.shape, broadcasts=True)
    draft.write(_in_place(draft, op, f"{x}, {y}"), x, _outcome(draft, op, x.dtype, x.contents, y.contents), y)


def with_number(draft: Draft, x: Value) -> None:
    op, number = draft.rng.choice(BINARY), draft.number(x.dtype)
    require(op.symbol)
    if draft.chance(0.25):
        text, operands = f"{number} {op.symbol} {x}", (Contents.of([number]), x.contents)
    else:
        text, operands = f"{x} {op.symbol} {number}", (x.contents, Contents.of([number]))
    draft.compute(Spelling.everywhere(text), x.dtype, x.shape, _outcome(draft, op, x.dtype, *operands))


def with_number_in_place(draft: Draft, x: Value) -> None:
    op, number = draft.rng.choice(BINARY), draft.number(x.dtype)
    contents = _outcome(draft, op, x.dtype, x.contents, Contents.of([number]))
    draft.write(_in_place(draft, op, f"{x}, {number}"), x, contents)


def shift(draft: Draft, x: Value) -> None:
    symbol, model = draft.rng.choice([("<<", np.left_shift), (">>", np.right_shift)])
    op, places = Elementwise(symbol, _on_integers(model), _INT), draft.rng.randint(0, 4)
    require(symbol == ">>" or x.contents.possible[0] >= 0)
    contents = _outcome(draft, op, x.dtype, x.contents, Contents.of([places]))
    draft.compute(Spelling.everywhere(f"{x} {symbol} {places}"), x.dtype, x.shape, contents)


def clip(draft: Draft, x: Value) -> None:
    low, high = sorted([draft.number(x.dtype), draft.number(x.dtype)])
    require(low < high)
    contents = _outcome(draft, Elementwise("clip", lambda v: np.clip(v, low, high)), x.dtype, x.contents)
    draft.compute(
        Spelling.everywhere(f"{draft.function('clip')}({x}, {low}, {high})"), x.dtype, x.shape, contents
    )


def condition(draft: Draft, x: Value) -> str:
    """A comparison of the tensor with a number or another tensor, as an expression."""
    require(x.contents.exact)
    if x.dtype is BOOL:
        return x.name
    if draft.chance(0.6):
        return f"{x} {draft.rng.choice(_COMPARISONS)} {draft.number(x.dtype)}"
    y = draft.partner(x.dtype, x.shape, broadcasts=True)
    require(y.contents.exact)
    return f"{x} {draft.rng.choice(_COMPARISONS)} {y}"


def compare(draft: Draft, x: Value) -> None:
    require(x.dtype is not BOOL)
    draft.compute(Spelling.everywhere(condition(draft, x)), BOOL, x.shape, TRUTH)


def where(draft: Draft, x: Value) -> None:
    dtype = draft.rng.choice(draft.dialect.dtypes) if x.dtype is BOOL and not draft.gradients else x.dtype
    first, second = draft.partner(dtype, x.shape), draft.partner(dtype, x.shape, broadcasts=True)
    text = f"{draft.dialect.namespace}where({condition(draft, x)}, {first}, {second})"
    draft.compute(Spelling.everywhere(text), dtype, x.shape, first.contents | second.contents)


def cast(draft: Draft, x: Value) -> None:
    dtype = draft.rng.choice(draft.dialect.dtypes)
    # A compiler may skip the rounding of a gradient that passes through a narrower float.
    require(
        dtype is not x.dtype
        and x.contents.exact
        and not (draft.gradients and dtype.inexact and x.dtype.inexact)
    )
    require(not (draft.gradients and dtype.itemsize < 4 and dtype.inexact))
    values = x.contents.possible
    values = values != 0 if dtype is BOOL else np.trunc(values) if dtype.kind == "int" else values
    require(x.contents.possible[0] >= dtype.lowest or dtype is BOOL)
    spelling = Spelling(
        f"torch.Tensor.to({x}, {dtype})", f"jax.numpy.astype({x}, {dtype})", f"cast({x}, {dtype})"
    )
    draft.compute(spelling, dtype, x.shape, Contents.of(values, x.contents))


def reveal_signs(draft: Draft, x: Value) -> None:
    """The reciprocal tells -0.0 from 0.0, which compare as equal."""
    contents = x.contents
    require(x.dtype.kind == "float" and contents.exact and contents.signed_zeros and 0 in contents.possible)
    require(not draft.gradients)
    draft.conclude(Spelling.everywhere(f"{draft.function('reciprocal')}({x})"), x.dtype, x.shape)
