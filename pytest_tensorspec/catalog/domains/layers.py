"""Inputs of dense layers, lookups and attention."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework_workers.backends.conventions import number
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains import Arguments, constrained, each_tensor
from pytest_tensorspec.catalog.domains.common import length_of, option

WRITTEN_OUT = 1 << 12
"""The most elements that a rule writes into a case one by one."""
_OPEN_BOUND = 9


def written(spec: TensorSpec, element: Callable[[int], Any]) -> TensorSpec:
    """The spec with a value for each flat position."""
    if spec.size > WRITTEN_OUT:
        raise ValueError("too many values to write out")
    return spec.with_values([element(at) for at in range(spec.size)])


def whole_numbers(spec: TensorSpec, end: int) -> TensorSpec:
    """Whole numbers from 0 to before `end`, also in a float tensor."""
    end = max(end, 1)
    if spec.dtype.kind == "int":
        return constrained(spec, {"low": 0, "high": end})
    return (
        written(spec, lambda at: (at * at + at // 2) % end)
        if spec.size <= WRITTEN_OUT
        else spec.with_values(0)
    )


@each_tensor
def weights(spec: TensorSpec, call: Arguments, axis: int = 0) -> TensorSpec:
    """Small enough that a sum over `axis` keeps the size of its terms."""
    bound = round(2 / max(spec.shape[axis], 1) ** 0.5, 4)
    return constrained(spec, {"min": -bound, "max": bound})


@each_tensor
def below(spec: TensorSpec, call: Arguments, bound: Any) -> TensorSpec:
    """Whole numbers below another argument. Where that is None or negative, the op takes it from them."""
    end = number(option(bound, call))
    return whole_numbers(spec, _OPEN_BOUND if end is None or end < 0 else end)


@each_tensor
def lengths(spec: TensorSpec, call: Arguments, of: str, axis: int) -> TensorSpec:
    """Lengths of padded sequences, none of them empty."""
    return constrained(spec, {"low": 1, "high": length_of(call, of, axis) + 1})


@each_tensor
def csr_offsets(spec: TensorSpec, call: Arguments, columns: str) -> TensorSpec:
    """Rows that share the stored elements evenly."""
    rows, stored = spec.shape[-1] - 1, length_of(call, columns, -1)
    return written(spec, lambda at: at % (rows + 1) * stored // rows)


@each_tensor
def csr_columns(spec: TensorSpec, call: Arguments, offsets: str) -> TensorSpec:
    """For the rows of `csr_offsets`, a run of columns that moves along the diagonal."""
    rows, stored = length_of(call, offsets, -1) - 1, spec.shape[-1]
    counts = [(row + 1) * stored // rows - row * stored // rows for row in range(rows)]
    columns = [min(row, rows - count) + step for row, count in enumerate(counts) for step in range(count)]
    return written(spec, lambda at: columns[at % stored])


@each_tensor
def masked_rows(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """FlashMask's bounds, such that each query still sees its own key."""
    rows, (columns, count) = length_of(call, "query", 1), spec.shape[-2:]
    if spec.size > WRITTEN_OUT:
        return spec.with_values(rows) if call["causal"] or count == 4 else spec
    offsets = (3, 6) if call["causal"] else (3, -2) if count == 2 else (3, 6, -5, -2)
    return written(spec, lambda at: min(max(at // count % columns + offsets[at % count], 0), rows))
