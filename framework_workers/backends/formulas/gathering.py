"""Reading by index or by condition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions.gathering import columns

_NUMBER_DTYPES = {bool: "bool_", int: "int64", float: "float32", complex: "complex64"}


def gather_nd(xp: Any, x: Any, index: Any) -> Any:
    if index.shape[-1] == 0:
        return xp.broadcast_to(x, (*index.shape[:-1], *x.shape))
    return x[columns(index)]


def index_sample(xp: Any, x: Any, index: Any) -> Any:
    if x.ndim != 2 or index.ndim != 2 or x.shape[0] != index.shape[0]:
        raise ValueError("x and index must be matrices with the same number of rows")
    return x[xp.arange(x.shape[0])[:, None], index]


def multiplex(xp: Any, inputs: Sequence[Any], index: Any) -> Any:
    rows = index.shape[0]
    if rows > inputs[0].shape[0]:
        raise IndexError(f"the index has {rows} rows, and the inputs have {inputs[0].shape[0]}")
    return xp.stack(inputs)[index.reshape(rows), xp.arange(rows)]


def where(xp: Any, condition: Any, x: Any, y: Any) -> Any:
    """A number has the dtype that `to_tensor` gives it, and counts in the promotion as a tensor does."""
    if x is None and y is None:
        return xp.where(condition)
    dtypes = (getattr(xp, _NUMBER_DTYPES[type(v)]) if type(v) in _NUMBER_DTYPES else v.dtype for v in (x, y))
    dtype = xp.promote_types(*dtypes)
    x, y = (xp.full((), v, dtype) if type(v) in _NUMBER_DTYPES else xp.astype(v, dtype) for v in (x, y))
    return xp.where(condition, x, y)


def shard_index(xp: Any, input: Any, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Any:
    if not 0 <= shard_id < nshards:
        raise ValueError(f"there is no shard {shard_id} among {nshards}")
    size = (index_num + nshards - 1) // nshards
    return xp.where(input // size == shard_id, input % size, ignore_value)
