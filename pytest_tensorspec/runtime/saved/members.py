"""What the reader of each format gives, and the element types that files have beyond those of cases."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Stored
from framework_workers.spec import DTYPES, DType


@dataclass(frozen=True, slots=True)
class Text:
    """An array of strings, or another value that can only be equal to another or not."""

    strings: Any


Loaded = Stored | Text
WHOLE = ""
"""The key of a tensor that is all that its file holds."""


class Member(NamedTuple):
    key: str
    read: Callable[[], Loaded]
    is_part: bool = False
    """Whether the key only continues the file's own name, as `.0` does. Otherwise it is a name by itself."""


def unreadable(why: str) -> Callable[[], Loaded]:
    def read() -> Loaded:
        raise ValueError(why)

    return read


_DECODED = {
    dtype.name: dtype
    for dtype in (
        DType("float8_e4m3fnuz", "float", 4, -240.0, 240.0, mantissa_bits=3, min_exponent=-7),
        DType("float8_e5m2fnuz", "float", 4, -57344.0, 57344.0, mantissa_bits=2, min_exponent=-15),
    )
}
"""The float8 kinds of AMD's cards. They are held as float32, and judged at their own precision."""
_EXPONENTS = DType("float8_e8m0fnu", "int", 1, 0, 255)
"""These are powers of two, with no digits to round. So their exponents are compared, as integers."""
RAW_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2", *_DECODED, _EXPONENTS.name)
"""Those that numpy lacks."""


def storage_named(dtype: str) -> np.dtype:
    """How the elements of that dtype lie in a file."""
    if dtype not in (*DTYPES, *RAW_DTYPES):
        raise ValueError(f"tensors of dtype {dtype} cannot be compared")
    return storage_of(DTYPES[dtype]) if dtype in DTYPES else np.dtype(np.uint8)


def from_storage(elements: np.ndarray, dtype: str) -> Stored:
    """`elements` are of the type `storage_named(dtype)`, in any layout and byte order."""
    elements = np.asarray(elements, storage_named(dtype), order="C")
    if dtype in _DECODED:
        values = _values_of(_DECODED[dtype])[elements.reshape(-1)]
        return Stored(values.reshape(elements.shape), _DECODED[dtype])
    return Stored(elements, DTYPES.get(dtype, _EXPONENTS))


@cache
def _values_of(dtype: DType) -> np.ndarray:
    """The value of each of the 256 bit patterns. The one that would be a negative zero is the only NaN."""
    sizes = [dtype.from_ordinal(rank) for rank in range(1, 128)]
    return np.array([0.0, *sizes, np.nan, *(-size for size in sizes)], np.float32)
