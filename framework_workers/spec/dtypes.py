"""Element types, and what can be said of them without numpy."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["float", "int", "bool", "complex"]


@dataclass(frozen=True, slots=True, repr=False)
class DType:
    """An element type. For a complex one, the limits are those of each part."""

    name: str
    kind: Kind
    itemsize: int
    lowest: float
    highest: float
    mantissa_bits: int = 0
    min_exponent: int = 0
    """That of the smallest normal number. Both this and `mantissa_bits` are 0 for integers and booleans."""

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    @property
    def inexact(self) -> bool:
        return self.mantissa_bits > 0

    @property
    def eps(self) -> float:
        """The gap between 1 and the next value."""
        return 2.0**-self.mantissa_bits

    @property
    def roundoff(self) -> float:
        """The largest relative error of rounding a number to this type."""
        return self.eps / 2

    @property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent

    def ordinal(self, value: float) -> int:
        """The rank of the largest representable float that is at most `value`. Zero has rank 0."""
        size = abs(value)
        # Subnormals, and zero, are spaced as the smallest normal numbers are.
        exponent = max(math.frexp(size)[1] - 1, self.min_exponent) if size else self.min_exponent
        ulps = math.ldexp(size, self.mantissa_bits - exponent)
        exponent_offset = (exponent - self.min_exponent) << self.mantissa_bits
        if value >= 0:
            return exponent_offset + math.floor(ulps)
        return -(exponent_offset + math.ceil(ulps))

    def from_ordinal(self, rank: int) -> float:
        """The float of that rank: the inverse of `ordinal`."""
        doublings = max((abs(rank) >> self.mantissa_bits) - 1, 0)
        ulps = abs(rank) - (doublings << self.mantissa_bits)
        exponent = self.min_exponent + doublings
        return math.copysign(math.ldexp(ulps, exponent - self.mantissa_bits), rank)


def _integer(bits: int, *, signed: bool) -> DType:
    lowest = -(1 << (bits - 1)) if signed else 0
    return DType(f"{'' if signed else 'u'}int{bits}", "int", bits // 8, lowest, lowest + (1 << bits) - 1)


def _inexact(
    name: str, kind: Kind, itemsize: int, highest: float, mantissa_bits: int, min_exponent: int
) -> DType:
    return DType(name, kind, itemsize, -highest, highest, mantissa_bits, min_exponent)


BOOL = DType("bool", "bool", 1, 0, 1)
INT64 = _integer(64, signed=True)
FLOAT16 = _inexact("float16", "float", 2, 65504.0, 10, -14)
BFLOAT16 = _inexact("bfloat16", "float", 2, 3.3895313892515355e38, 7, -126)
FLOAT32 = _inexact("float32", "float", 4, 3.4028234663852886e38, 23, -126)
FLOAT64 = _inexact("float64", "float", 8, 1.7976931348623157e308, 52, -1022)
COMPLEX64 = _inexact("complex64", "complex", 8, FLOAT32.highest, 23, -126)
COMPLEX128 = _inexact("complex128", "complex", 16, FLOAT64.highest, 52, -1022)

DTYPES: dict[str, DType] = {
    dtype.name: dtype
    for dtype in (
        BOOL,
        *(_integer(bits, signed=signed) for signed in (True, False) for bits in (8, 16, 32, 64)),
        _inexact("float8_e4m3fn", "float", 1, 448.0, 3, -6),
        _inexact("float8_e5m2", "float", 1, 57344.0, 2, -14),
        FLOAT16,
        BFLOAT16,
        FLOAT32,
        FLOAT64,
        COMPLEX64,
        COMPLEX128,
    )
}


def widened(dtype: DType, precision: DType = FLOAT64) -> DType:
    """The type of the same kind with at least that precision, which is float32's or float64's.

    Integers and booleans stay as they are.
    """
    if not dtype.inexact or dtype.mantissa_bits >= precision.mantissa_bits:
        return dtype
    return COMPLEX128 if dtype.kind == "complex" else precision


def coarsest(dtypes: Iterable[DType]) -> DType:
    """The float or complex type with the fewest digits, or float64 if there is none."""
    return min(
        (each for each in dtypes if each.inexact), key=lambda each: each.mantissa_bits, default=FLOAT64
    )


def part_of(dtype: DType) -> DType:
    """The type of a complex type's real part. Other types stay as they are."""
    return {"complex64": FLOAT32, "complex128": FLOAT64}.get(dtype.name, dtype)


KIND_RANKS = {"bool": 0, "int": 1, "float": 2, "complex": 3}


def joined(first: DType, second: DType) -> DType:
    """The smallest dtype that holds both."""
    low, high = sorted((first, second), key=lambda dtype: (KIND_RANKS[dtype.kind], dtype.itemsize))
    if low is FLOAT64 and high is COMPLEX64:
        return COMPLEX128
    if low is high or low.kind != high.kind:
        return high
    if low.kind == "int" and (low.itemsize == high.itemsize or low.lowest < high.lowest):
        return DTYPES[f"int{min(64, 16 * high.itemsize)}"]
    return FLOAT32 if low.itemsize == high.itemsize else high
