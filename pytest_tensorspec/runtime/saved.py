"""Tensors saved as .npy, .npz or .safetensors. Each is loaded only when it is compared, and never unpickled."""

from __future__ import annotations

import contextlib
import json
import math
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Stored
from framework_workers.spec import DTYPES, TensorspecError
from pytest_tensorspec.cases.folders import is_paperwork, list_folder
from pytest_tensorspec.runtime.arrays import stored

SUFFIXES = (".npy", ".npz", ".safetensors")
_NO_TENSORS = (
    *(".md", ".rst", ".html", ".pdf", ".log", ".py", ".sh", ".png", ".jpg", ".svg"),
    *(".json", ".yaml", ".yml", ".toml", ".ini", ".cfg"),
)
"""The suffixes of documents, programs and settings."""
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
class Text:
    """An array of strings, which can only be equal to another or not."""

    strings: Any


Loaded = Stored | Text


@dataclass(frozen=True, slots=True)
class Saved:
    name: str
    long_name: str
    """With the stem of the .npz or .safetensors file that holds it, for where names alone collide."""
    path: Path
    read: Callable[[], Loaded]

    def load(self) -> Loaded:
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
        MemoryError,
        RuntimeError,  # An archive that is encrypted, or compressed in an unknown way.
        struct.error,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise TensorspecError(f"{path} is not a readable {path.suffix} file of tensors: {error}") from None


@dataclass(slots=True)
class Contents:
    """What a file or a folder holds. All that is not among `tensors` has a sentence that says why."""

    tensors: list[Saved] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Of files that may hold tensors."""
    notes: list[str] = field(default_factory=list)
    """Of files that plainly hold none."""


def saved_tensors(root: Path) -> Contents:
    if not os.path.exists(root):
        raise TensorspecError(f"{root} does not exist")
    listing, contents = list_folder(root), Contents()
    contents.notes += [f"{path} is left out: it is hidden" for path in listing.hidden]
    contents.unread += [f"cannot read {path}: {cause}" for path, cause in listing.unreadable.items()]
    for file in listing.files:
        suffix = file.suffix.lower()
        if suffix in SUFFIXES:
            try:
                contents.tensors += _tensors_in(file, root if root.is_dir() else root.parent)
            except TensorspecError as error:
                contents.unread.append(str(error))
        elif suffix in _NO_TENSORS or (suffix in ("", ".txt") and is_paperwork(file)):
            contents.notes.append(f"{file} is left out: it is no file of tensors")
        else:
            contents.unread.append(
                f"{file} may hold tensors, but only {', '.join(SUFFIXES)} files can be read"
            )
    if not contents.tensors:
        raise TensorspecError("; ".join([f"{root} holds no tensors that can be read", *contents.unread]))
    return contents


def _tensors_in(file: Path, folder: Path) -> list[Saved]:
    stem, suffix = file.relative_to(folder).with_suffix(""), file.suffix.lower()
    if suffix == ".npy":
        return [Saved(stem.as_posix(), stem.as_posix(), file, partial(_from_npy, file))]
    with _reading(file):
        members = _npz_members(file) if suffix == ".npz" else _safetensors_members(file)
    subfolder = stem.as_posix().removesuffix(stem.name)
    return [Saved(subfolder + key, f"{stem.as_posix()}/{key}", file, read) for key, read in members.items()]


def _tensor_or_text(array: np.ndarray) -> Loaded:
    return Text(array.tolist()) if array.dtype.kind in "SU" else stored(array)


def _from_npy(path: Path) -> Loaded:
    return _tensor_or_text(np.lib.format.open_memmap(path, "r"))


def _npz_members(path: Path) -> dict[str, Callable[[], Loaded]]:
    def read(member: str) -> Loaded:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return _tensor_or_text(np.lib.format.read_array(file, allow_pickle=False))

    with zipfile.ZipFile(path) as archive:
        members = [member.filename for member in archive.infolist() if not member.is_dir()]
    return {member.removesuffix(".npy"): partial(read, member) for member in members}


def _safetensors_members(path: Path) -> dict[str, Callable[[], Loaded]]:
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
