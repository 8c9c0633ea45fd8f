"""Joining, splitting and pairing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions import axis_index, number


def concat(xp: Any, x: Sequence[Any], axis: Any) -> Any:
    return xp.concatenate(x, axis=number(axis))


def tensor_split(xp: Any, x: Any, num_or_indices: Any, axis: Any) -> list[Any]:
    axis, cuts = axis_index(axis, x.ndim), num_or_indices
    if isinstance(cuts, int):
        if cuts <= 0:
            raise ValueError(f"the number of sections must be positive, not {cuts}")
        length, longer = divmod(x.shape[axis], cuts)
        cuts = [at * length + min(at, longer) for at in range(1, cuts)]
    before = (slice(None),) * axis
    return [x[(*before, slice(*ends))] for ends in itertools.pairwise([None, *cuts, None])]


def hsplit(xp: Any, x: Any, num_or_indices: Any) -> list[Any]:
    return tensor_split(xp, x, num_or_indices, int(x.ndim > 1))


def vsplit(xp: Any, x: Any, num_or_indices: Any) -> list[Any]:
    if x.ndim < 2:
        raise ValueError(f"vsplit needs at least 2 dimensions, not {x.ndim}")
    return tensor_split(xp, x, num_or_indices, 0)


def meshgrid(xp: Any, args: Sequence[Any], indexing: str | None) -> Sequence[Any]:
    if len(args) == 1 and isinstance(args[0], (list, tuple)):
        args = args[0]
    return xp.meshgrid(*map(xp.atleast_1d, args), indexing=indexing or "ij")


def cartesian_prod(xp: Any, x: Sequence[Any]) -> Any:
    grids = xp.meshgrid(*x, indexing="ij")
    if len(x) == 1:
        return grids[0]
    return xp.stack(grids, axis=-1).reshape(math.prod(grids[0].shape), len(x))


def combinations(xp: Any, x: Any, r: int, with_replacement: bool) -> Any:
    (length,) = x.shape
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    chosen = list(choose(range(length), r))
    return x[xp.asarray(chosen, dtype=xp.int64).reshape(len(chosen), r)] if r else x[:0]
