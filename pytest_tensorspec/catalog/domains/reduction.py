"""Inputs that keep reductions and histograms informative, however many elements they take in."""

from __future__ import annotations

import math

from framework_workers.ops.shared.axes import reduced_count
from framework_workers.spec import DTYPES, TensorSpec
from pytest_tensorspec.catalog.domains.common import (
    MOST_LITERAL_VALUES,
    Arguments,
    constrained,
    each_tensor,
    even_odds,
    known,
)

_FEW_FACTORS = 6
"""A product of so few elements stays in range even if they are far from 1."""
_OUTERMOST_EDGE = 4.0
_MANY_RESULTS = 8
_ELEMENTS_FOR_A_NAN = 16
_SELDOM = 0.01
_ALL_ZEROS = {"all_false": True, "zero_ratio": 1, "low": 0, "high": 1}


def _elements_per_result(spec: TensorSpec, call: Arguments, axis: str = "axis") -> int:
    return max(reduced_count(spec.shape, known(call[axis])), 1)


@each_tensor
def with_gaps(spec: TensorSpec, call: Arguments, axis: str | None = None) -> TensorSpec:
    """Some NaNs to skip, unless they may be all there is along `axis`: a result of NaN has no gradient."""
    count = _elements_per_result(spec, call, axis) if axis else spec.size
    can_fill = max(spec.size // _ELEMENTS_FOR_A_NAN, 1) >= count
    is_likely = can_fill and spec.size * (1 / _ELEMENTS_FOR_A_NAN) ** count > _SELDOM * count
    return constrained(spec, {"has_nan": spec.size > 1 and not is_likely})


@each_tensor
def mostly(spec: TensorSpec, call: Arguments, truth: bool) -> TensorSpec:
    """So few exceptions to `truth` that about half of the results have none."""
    count = _elements_per_result(spec, call)
    chance = even_odds(count)
    if spec.dtype.inexact and spec.size >= _MANY_RESULTS * count:
        return constrained(spec, {"zero_ratio": chance if truth else 1 - chance})
    # An exact share of exceptions would give a single result the same answer for every seed.
    usual = {"all_true": True, "nonzero": True} if truth else _ALL_ZEROS
    return constrained(spec, {**usual, "flip_chance": chance})


@each_tensor
def factors(spec: TensorSpec, call: Arguments, axis: str = "axis") -> TensorSpec:
    """Numbers whose product neither overflows nor vanishes. The more there are, the closer they lie to 1."""
    count, dtype = (
        _elements_per_result(spec, call, axis),
        DTYPES.get(call["dtype"], call["dtype"]) or spec.dtype,
    )
    if "int" in (spec.dtype.kind, dtype.kind):
        most = min(9, int(min(dtype.highest, spec.dtype.highest) ** (1 / count)))
        return constrained(
            spec, {"low": -most, "high": most + 1, "min": 1, "max": most + 0.5, "nonzero": True}
        )
    if count <= _FEW_FACTORS:
        return constrained(
            spec, {"min": -3, "max": 3, "real_min": -2, "real_max": 2, "imag_min": -2, "imag_max": 2}
        )
    reach = round(2 / math.sqrt(count), 6)
    low, high = round(1 - reach, 6), round(1 + reach, 6)
    parts = {"real_min": low, "real_max": high, "imag_min": -reach, "imag_max": reach}
    return constrained(spec, {"min": low, "max": high, **parts})


def _spread_across(spec: TensorSpec, low: float, high: float) -> TensorSpec:
    """Mostly inside the range; where there are enough elements, a few fall outside."""
    if low >= high:
        return spec
    margin = (high - low) / 8 if spec.size >= 8 else 0
    low, high = low - margin, high + margin
    return constrained(spec, {"min": low, "max": high, "low": math.floor(low), "high": math.ceil(high) + 1})


@each_tensor
def across_bins(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Values around the range of a histogram."""
    return _spread_across(spec, call["min"], call["max"])


@each_tensor
def across_cells(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Points where the ranges of all coordinates overlap."""
    ranges = call["ranges"] if not isinstance(call["bins"], tuple) else None
    ranges = ranges or (-_OUTERMOST_EDGE, _OUTERMOST_EDGE)
    return _spread_across(spec, max(ranges[::2]), min(ranges[1::2]))


@each_tensor
def cell_edges(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Rising edges, unevenly spaced, around the points of `across_cells`."""
    if spec.size > MOST_LITERAL_VALUES:
        return constrained(
            spec, {"min": -_OUTERMOST_EDGE, "max": _OUTERMOST_EDGE, "sorted": True, "unique": True}
        )
    shares = [(at / (spec.size - 1)) ** 1.25 for at in range(spec.size)]
    return spec.with_values([round(_OUTERMOST_EDGE * (2 * share - 1), 6) for share in shares])
