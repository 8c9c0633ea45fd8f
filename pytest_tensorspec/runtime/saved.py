"""Tensors saved as .npy, .npz or .safetensors. Each is loaded only when it is compared, and never unpickled."""

from __future__ import annotations

import contextlib
import json
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Stored
from framework_workers.spec import DTYPES, TensorspecError
from pytest_tensorspec.runtime.arrays import stored

SUFFIXES = (".npy", ".npz", ".safetensors")
_MAX_HEADER = 100 << 20
_SAFETENSORS_DTYPES = {
    **{
        f"{letter}{bits}": f"{kind}{bits}"
        for letter, kind in (("F", "float"), ("I", "int"), ("U", "uint"))
        for bits in (8, 16, 32, 64)
    },
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "C64": "complex64",
    "BOOL": "bool",
}


@dataclass(frozen=True, slots=True)
class Saved:
    name: str
    long_name: str
    """With the stem of the .npz or .safetensors file that holds it, for where names alone collide."""
    path: Path
    read: Callable[[], Stored]

    def load(self) -> Stored:
        with _reading(self.path):
            return self.read()


@contextlib.contextmanager
def _reading(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise TensorspecError(f"cannot read {path}: {error.strerror or error}") from None
    except (
        TensorspecError,
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        struct.error,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise TensorspecError(f"{path} is not a readable {path.suffix} file of tensors: {error}") from None


def saved_tensors(root: Path) -> list[Saved]:
    if not root.exists():
        raise TensorspecError(f"{root} does not exist")
    files = sorted(file for file in (root.rglob("*") if root.is_dir() else [root]) if file.suffix in SUFFIXES)
    found = []
    for file in files:
        stem = file.relative_to(root if root.is_dir() else root.parent).with_suffix("")
        if file.suffix == ".npy":
            found.append(Saved(stem.as_posix(), stem.as_posix(), file, partial(_from_npy, file)))
            continue
        folder = stem.as_posix().removesuffix(stem.name)
        with _reading(file):
            members = _npz_members(file) if file.suffix == ".npz" else _safetensors_members(file)
        found += [
            Saved(folder + key, f"{stem.as_posix()}/{key}", file, read) for key, read in members.items()
        ]
    if not found:
        raise TensorspecError(f"{root} holds no tensors in {', '.join(SUFFIXES)} files")
    return found


def _from_npy(path: Path) -> Stored:
    return stored(np.lib.format.open_memmap(path, "r"))


def _npz_members(path: Path) -> dict[str, Callable[[], Stored]]:
    def read(member: str) -> Stored:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return stored(np.lib.format.read_array(file, allow_pickle=False))

    with zipfile.ZipFile(path) as archive:
        return {member.removesuffix(".npy"): partial(read, member) for member in archive.namelist()}


def _safetensors_members(path: Path) -> dict[str, Callable[[], Stored]]:
    """The format is read here because its library's numpy loader has no bfloat16 or float8."""
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        if length > _MAX_HEADER:
            raise ValueError("its header is too long")
        header = dict(json.loads(file.read(length)))

    def read(entry: dict[str, Any]) -> Stored:
        dtype, (start, end) = DTYPES[_SAFETENSORS_DTYPES[entry["dtype"]]], entry["data_offsets"]
        data = np.memmap(path, np.uint8, "r")[8 + length :][start:end]
        if data.size != math.prod(entry["shape"]) * dtype.itemsize:
            raise ValueError("it is cut short")
        return Stored(np.asarray(data).view(storage_of(dtype)).reshape(entry["shape"]), dtype)

    return {key: partial(read, entry) for key, entry in header.items() if key != "__metadata__"}
