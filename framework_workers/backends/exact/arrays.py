"""The oracle's tensor: promotion, broadcasting, operators and indexing, over the tape's nodes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from flint import acb, arb

from framework_workers.backends.exact import tape
from framework_workers.backends.exact.numbers import (
    NAN,
    NO_ANSWER,
    Number,
    Unsettled,
    as_ball,
    from_complex,
    from_float,
    is_finite,
    is_nan,
    order,
    to_python,
)
from framework_workers.backends.exact.rules import Rule
from framework_workers.datagen.storage import decode, encode
from framework_workers.spec import DTYPES, DType, Unsupported
from framework_workers.spec.dtypes import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    KIND_RANKS,
    joined,
)

_OF_PYTHON = {bool: BOOL, int: INT64, float: FLOAT32, complex: COMPLEX64, arb: FLOAT32, acb: COMPLEX64}


def _power(base: Number, exponent: Number) -> Number:
    if type(base) is arb and base < 0 and exponent.is_exact():
        if not exponent.is_integer():
            return NAN
        return (-base) ** exponent * (1 if (exponent / 2).is_integer() else -1)
    return base**exponent


def _whole_power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    if np.any(exponent < 0):
        raise Unsupported("an integer to a negative power is not defined")
    return np.power(base, exponent)


_QUOTIENT = Rule(operator.truediv, np.divide)
_POWER = Rule(_power, np.power, has_cuts=True)
_MAGNITUDE = Rule(abs, np.abs)


class Array(tape.Node):
    """Operators follow numpy, except that a Python number never widens a tensor of its own kind."""

    __slots__ = ()
    __array_ufunc__ = None
    __hash__ = tape.Node.__hash__

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def T(self) -> Array:
        return tape.rearranged(np.transpose, self)

    @property
    def mT(self) -> Array:
        return tape.rearranged(lambda data: np.swapaxes(data, -1, -2), self)

    @property
    def real(self) -> Array:
        return tape.real_part(self)

    def squeeze(self, axis: int) -> Array:
        return tape.rearranged(lambda data: data.squeeze(axis), self)

    def conj(self) -> Array:
        return tape.conjugated(self)

    def reshape(self, *shape: Any) -> Array:
        return tape.rearranged(lambda data: data.reshape(*shape), self)

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Array]:
        return (self[at] for at in range(len(self)))

    def __getitem__(self, index: Any) -> Array:
        plain = plain_index(index)
        return tape.rearranged(lambda data: data[plain], self)

    def tolist(self) -> Any:
        return (tape.each_of(to_python, self) if self.dtype.inexact else self.data).tolist()

    def item(self) -> Any:
        return self.reshape(()).tolist()

    def __bool__(self) -> bool:
        return bool(astype(self, BOOL).item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __add__(self, other: Any) -> Array:
        x, y = operands(self, other)
        return tape.summed(x, y) if x.dtype.inexact else Array(x.data + y.data, x.dtype)

    def __mul__(self, other: Any) -> Array:
        x, y = operands(self, other)
        return tape.multiplied(x, y) if x.dtype.inexact else Array(x.data * y.data, x.dtype)

    def __neg__(self) -> Array:
        return self * -1 if self.dtype.inexact else Array(-self.data, self.dtype)

    def __sub__(self, other: Any) -> Array:
        x, y = operands(self, other)
        return x + -y

    def __truediv__(self, other: Any) -> Array:
        x, y = map(as_inexact, operands(self, other))
        sources = [
            (x, lambda gradient: tape.chained(gradient, 1 / y)),
            (y, lambda gradient: tape.chained(gradient, -x / y / y)),
        ]
        return Array(tape.each_of(_QUOTIENT, x, y), x.dtype, sources)

    def __pow__(self, other: Any) -> Array:
        x, y = operands(self, other)
        if not x.dtype.inexact:
            return Array(_whole_power(x.data, y.data), x.dtype)
        return x * x if type(other) in (int, float) and other == 2 else tape.mapped(_POWER, x, y)

    def __abs__(self) -> Array:
        if not self.dtype.inexact:
            return Array(np.abs(self.data), self.dtype)
        return tape.mapped(_MAGNITUDE, self, dtype=self.real.dtype)

    def __matmul__(self, other: Array) -> Array:
        if self.shape[-1] != other.shape[-2 if other.ndim > 1 else 0]:
            raise ValueError(f"the shapes {self.shape} and {other.shape} cannot be multiplied")
        if other.ndim == 1:
            return total(self * other, -1)
        return total(self[..., None] * (other if self.ndim == 1 else other[..., None, :, :]), -2)

    def __invert__(self) -> Array:
        return Array(~self.data, self.dtype)

    def __eq__(self, other: Any) -> Any:
        x, y = _comparands(self, other)
        if x.dtype.kind == "complex":
            return (x.real == y.real) & (tape.imaginary_part(x) == tape.imaginary_part(y))
        return _compared(operator.eq, x, y)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __lt__(self, other: Any) -> Array:
        return _compared(operator.lt, *_comparands(self, other))

    def __le__(self, other: Any) -> Array:
        return _compared(operator.le, *_comparands(self, other))

    def __gt__(self, other: Any) -> Array:
        return _compared(operator.gt, *_comparands(self, other))

    def __ge__(self, other: Any) -> Array:
        return _compared(operator.ge, *_comparands(self, other))

    def __and__(self, other: Any) -> Array:
        return on_integers("bitwise_and", self, other)

    def __or__(self, other: Any) -> Array:
        return on_integers("bitwise_or", self, other)

    def __xor__(self, other: Any) -> Array:
        return on_integers("bitwise_xor", self, other)

    def __floordiv__(self, other: Any) -> Array:
        return on_integers("floor_divide", self, divisor(other))

    def __mod__(self, other: Any) -> Array:
        return on_integers("remainder", self, divisor(other))

    def __rshift__(self, other: Any) -> Array:
        return on_integers("right_shift", self, other)

    def __rsub__(self, other: Any) -> Array:
        return operator.sub(*operands(other, self))

    def __rtruediv__(self, other: Any) -> Array:
        return operator.truediv(*operands(other, self))

    def __rpow__(self, other: Any) -> Array:
        return operator.pow(*operands(other, self))

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__


def plain_index(index: Any) -> Any:
    if type(index) is tuple:
        return tuple(map(plain_index, index))
    return index.data if type(index) is Array else index


def asarray(values: Any, dtype: DType | None = None) -> Array:
    """Floats keep every digit that they have, whatever the dtype."""
    if type(values) is Array:
        return values if dtype is None else astype(values, dtype)
    if type(values) in (arb, acb):
        return asarray(Array(values, _OF_PYTHON[type(values)]), dtype)
    data = np.asarray(values)
    dtype = dtype or _OF_PYTHON.get(type(values)) or DTYPES[data.dtype.name]
    if not dtype.inexact:
        return Array(data.astype(dtype.name), dtype)
    if dtype.kind == "complex":
        numbers = [from_complex(complex(each)) for each in data.reshape(-1).tolist()]
    else:
        numbers = [from_float(e) if type(e) is float else arb(int(e)) for e in data.reshape(-1).tolist()]
    return Array(np.fromiter(numbers, object, data.size).reshape(data.shape), dtype)


def astype(x: Array, dtype: DType) -> Array:
    """It never rounds a float to another float: a formula's precision is no part of what an op means."""
    if x.dtype is dtype:
        return x
    if not x.dtype.inexact:
        return asarray(x.data, dtype)
    if dtype is BOOL:
        return x != 0
    if not dtype.inexact:
        return Array(tape.each_of(partial(_truncated, dtype), x.real), dtype)
    if x.dtype.kind == "float" and dtype.kind == "complex":
        return tape.from_parts(x, tape.unused_like(x, x.dtype), dtype)
    x = x.real if dtype.kind == "float" else x
    return Array(x.data, dtype, [(x, lambda gradient: astype(gradient, x.dtype))])


def _truncated(dtype: DType, number: Number) -> int:
    if not is_finite(number) or not dtype.lowest - 1 < as_ball(number) < dtype.highest + 1:
        raise Unsupported(f"a cast of {to_python(number)} to {dtype} is not defined")
    size = abs(as_ball(number))
    nearest = int((size.mid() + 0.5).floor().unique_fmpz())
    return (nearest - (order(size, nearest) < 0)) * (-1 if number < 0 else 1)


def as_inexact(x: Any) -> Array:
    x = asarray(x)
    return x if x.dtype.inexact else astype(x, FLOAT32)


def result_type(*values: Any) -> DType:
    of_tensors = [each.dtype for each in values if type(each) is Array]
    dtype = reduce(joined, of_tensors) if of_tensors else BOOL
    for weak in (_OF_PYTHON[type(each)] for each in values if type(each) is not Array):
        if KIND_RANKS[weak.kind] > KIND_RANKS[dtype.kind]:
            dtype = COMPLEX128 if dtype is FLOAT64 else weak
    return dtype


def broadcast_to(x: Array, shape: Any) -> Array:
    return x if x.shape == tuple(shape) else tape.rearranged(lambda data: np.broadcast_to(data, shape), x)


def operands(*values: Any) -> list[Array]:
    """Tensors and numbers, as tensors of one dtype and shape."""
    dtype = result_type(*values)
    arrays = [asarray(each, dtype) for each in values]
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    return [broadcast_to(each, shape) for each in arrays]


def on_parts(function: Callable[[Array], Array], x: Array) -> Array:
    """A real function of a real tensor, or of each part of a complex one."""
    if x.dtype.kind != "complex":
        return function(x)
    return tape.from_parts(function(x.real), function(tape.imaginary_part(x)), x.dtype)


def on_integers(name: str, *values: Any) -> Array:
    """numpy's function of that name, whose arithmetic is exact and wraps around."""
    arrays = operands(*values)
    if arrays[0].dtype.inexact:
        raise Unsupported(f"{name} is defined here only for integers")
    return Array(getattr(np, name)(*(each.data for each in arrays)), arrays[0].dtype)


def divisor(value: Any) -> Any:
    if not np.all(plain_index(value)):
        raise Unsupported("dividing an integer by zero is not defined")
    return value


def _comparands(x: Array, other: Any) -> list[Array]:
    """A Python number is first rounded to the tensor's dtype, so that float32(0.1) equals 0.1."""
    if type(other) is float and x.dtype.kind == "float":
        other = float(decode(encode(np.array([other]), x.dtype), x.dtype)[0])
    return operands(x, other)


def _compared(holds: Callable[[Any, Any], Any], x: Array, y: Array) -> Array:
    def of_numbers(first: Number, second: Number) -> bool:
        if first is NO_ANSWER or second is NO_ANSWER:
            raise Unsettled
        return not (is_nan(first) or is_nan(second)) and holds(order(first, second), 0)

    if x.dtype.kind == "complex":
        raise Unsupported("complex numbers have no order")
    return Array(tape.each_of(of_numbers, x, y) if x.dtype.inexact else holds(x.data, y.data), BOOL)


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    axes = range(ndim) if axis is None else axis if isinstance(axis, (list, tuple)) else [axis]
    if any(not -max(ndim, 1) <= each < max(ndim, 1) for each in axes):
        raise IndexError(f"axis {axis} is out of range for {ndim} dimension(s)")
    return tuple(each % ndim for each in axes if ndim)


def total(x: Array, axis: Any = None, keepdims: bool = False, dtype: DType | None = None) -> Array:
    x = astype(x, dtype or (x.dtype if x.dtype.inexact else INT64))
    axes = axes_of(axis, x.ndim)
    kept = [1 if at in axes else length for at, length in enumerate(x.shape)]
    places = np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), x.shape)
    return tape.scattered(x, places, [n for at, n in enumerate(kept) if keepdims or at not in axes])
