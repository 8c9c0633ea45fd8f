"""`.npy` and `.npz` files. Arrays of objects are refused, so nothing is unpickled."""

from __future__ import annotations

import io
import math
import zipfile
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from framework_workers.execute.finished import stored
from pytest_tensorspec.runtime.saved.members import (
    RAW_DTYPES,
    WHOLE,
    Loaded,
    Member,
    Text,
    from_storage,
    storage_named,
)

_MAX_HEADER = 10_000
_E5M2, _BYTES = b"'<f1'", b"'|V1'"
"""How ml_dtypes describes float8_e5m2, which numpy itself cannot read back, and the type that is read instead."""


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype
    raw_dtype: str | None
    """What the elements stand for, where it is a dtype that numpy lacks."""

    def loaded(self, data: np.ndarray) -> Loaded:
        if data.size < math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError("it is cut short")
        array = np.ndarray(self.shape, self.dtype, data, order="F" if self.is_fortran else "C")
        if self.raw_dtype:
            bits = array.view(storage_named(self.raw_dtype)) if self.dtype.kind == "V" else array
            return from_storage(bits, self.raw_dtype)
        return Text(array.tolist()) if self.dtype.kind in "SU" else stored(array)


def _read_header(file: IO[bytes], asked: str | None) -> _Header:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    length = file.read(2 if is_first_version else 4)
    text = file.read(min(int.from_bytes(length, "little"), _MAX_HEADER))
    parse = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = parse(io.BytesIO(length + text.replace(_E5M2, _BYTES)))
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which are never unpickled")
    return _Header(shape, is_fortran, dtype, "float8_e5m2" if _E5M2 in text else _raw_dtype(dtype, asked))


def _raw_dtype(dtype: np.dtype, asked: str | None) -> str | None:
    """ml_dtypes and JAX save their types as bytes with no name, and Paddle gives bfloat16 as uint16."""
    if dtype == np.dtype("V2") or (dtype.name == "uint16" and asked == "bfloat16"):
        return "bfloat16"
    if dtype != np.dtype("V1"):
        return None
    if asked in (None, "bfloat16"):
        kinds = ", ".join(name for name in RAW_DTYPES if name != "bfloat16")
        raise ValueError(f"it does not say what its bytes stand for; give --raw-dtype with one of {kinds}")
    return asked


def npy_members(path: Path, raw_dtype: str | None) -> list[Member]:
    return [Member(WHOLE, partial(_read_npy, path, raw_dtype), is_part=True)]


def _read_npy(path: Path, raw_dtype: str | None) -> Loaded:
    with path.open("rb") as file:
        header = _read_header(file, raw_dtype)
        start = file.tell()
    return header.loaded(np.memmap(path, np.uint8, "r")[start:])


def npz_members(path: Path, raw_dtype: str | None) -> list[Member]:
    names = [member.filename for member in _archive(path).infolist() if not member.is_dir()]
    return [Member(name.removesuffix(".npy"), partial(_read_member, path, name, raw_dtype)) for name in names]


def _read_member(path: Path, name: str, raw_dtype: str | None) -> Loaded:
    with _archive(path).open(name) as file:
        return _read_header(file, raw_dtype).loaded(np.frombuffer(file.read(), np.uint8))


def _archive(path: Path) -> zipfile.ZipFile:
    return _opened(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _opened(path: Path, changed: int) -> zipfile.ZipFile:
    """Opening reads the whole table of contents, which is too slow to do for each of thousands of members."""
    return zipfile.ZipFile(path)
