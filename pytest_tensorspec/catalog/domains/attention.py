"""Rules for the scores, lengths, sparsity patterns and masks of attention."""

from __future__ import annotations

import math

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import (
    MOST_LITERAL_VALUES,
    Arguments,
    constrained,
    each_tensor,
    length_of,
    written,
)


@each_tensor
def unsaturated(spec: TensorSpec, call: Arguments, scale: str) -> TensorSpec:
    """Queries or keys whose scores have a standard deviation of 1, so that every key has a part in the result.

    Under larger scores the softmax is nearly one-hot, and a mask that lets another key through goes unseen.
    """
    features = max(spec.shape[-1], 1)
    gain = abs(call[scale]) * math.sqrt(features) if call[scale] else 1
    bound = float(
        f"{math.sqrt(3 / gain):.3g}"
    )  # Elements between -bound and bound have the variance 1 / gain.
    return constrained(spec, {"min": -bound, "max": bound})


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
    rows, stored = max(length_of(call, offsets, -1) - 1, 0), spec.shape[-1]

    def column(at: int) -> int:
        place = at % stored
        row = ((place + 1) * rows - 1) // stored  # The last one that starts at or before this place.
        start, end = row * stored // rows, (row + 1) * stored // rows
        return min(row, rows - (end - start)) + place - start

    return written(spec, column)


@each_tensor
def masked_rows(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """FlashMask's bounds, such that each query still sees its own key."""
    rows, (columns, count) = length_of(call, "query", 1), spec.shape[-2:]
    if spec.size > MOST_LITERAL_VALUES:
        return spec.with_values(rows) if call["causal"] or count == 4 else spec
    offsets = (3, 6) if call["causal"] else (3, -2) if count == 2 else (3, 6, -5, -2)
    return written(spec, lambda at: min(max(at // count % columns + offsets[at % count], 0), rows))
