"""The numbers of one template's cases, stored by column."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import msgpack

_DELTA, _RAW, _COPY, _CONSTANT = range(4)
"""How a column is stored: as differences, as it is, as an earlier column's position, or as one number."""


def encode_rows(rows: Sequence[Sequence[int]]) -> bytes:
    """A flat list that gives each column's kind and then its content."""
    encoded: list[Any] = []
    earlier: dict[tuple[int, ...], int] = {}
    for position, column in enumerate(zip(*rows, strict=True)):
        distinct = len(set(column))
        if distinct == 1:
            encoded += _CONSTANT, column[0]
        elif column in earlier:
            encoded += _COPY, earlier[column]
        else:
            earlier[column] = position
            steps = [after - before for before, after in pairwise((0, *column))]
            steps_compress_better = len(set(steps)) < distinct
            encoded += (_DELTA, steps) if steps_compress_better else (_RAW, column)
    return msgpack.packb(encoded)


def decode_rows(data: bytes, count: int, width: int, chosen: Sequence[int]) -> list[tuple[int, ...]]:
    """The chosen rows. Raises ValueError, TypeError or LookupError for data that `encode_rows` did not write."""
    encoded = msgpack.unpackb(data)
    if len(encoded) != 2 * width:
        raise ValueError("a template does not have one column for each hole")
    columns: list[list[int]] = []
    for kind, content in zip(encoded[::2], encoded[1::2], strict=True):
        if kind == _COPY:
            columns.append(columns[content])
        elif kind == _CONSTANT:
            columns.append([content] * len(chosen))
        elif kind in (_DELTA, _RAW) and len(content) == count:
            whole = list(accumulate(content, initial=0))[1:] if kind == _DELTA else content
            columns.append([whole[row] for row in chosen])
        else:
            raise ValueError("a column is of an unknown kind or of the wrong length")
        if set(map(type, columns[-1])) != {int}:
            raise ValueError("a column holds something other than whole numbers")
    return list(zip(*columns, strict=True)) if columns else [()] * len(chosen)
