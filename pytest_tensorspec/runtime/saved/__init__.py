"""Tensors that are saved in files. Listing reads only where they lie, and each is loaded when it is compared."""

from __future__ import annotations

import contextlib
import os
import pickle
import struct
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.folders import is_paperwork, list_folder
from pytest_tensorspec.runtime.saved.members import WHOLE, Loaded, Member, Text, unreadable
from pytest_tensorspec.runtime.saved.names import Fields, FileName, parse_file_name
from pytest_tensorspec.runtime.saved.numpy_files import npy_members, npz_members
from pytest_tensorspec.runtime.saved.safetensors_files import safetensors_members
from pytest_tensorspec.runtime.saved.torch_files import torch_members

__all__ = ["SUFFIXES", "Contents", "Loaded", "Saved", "Text", "saved_tensors"]

SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth")
_NO_TENSORS = (
    *(".md", ".rst", ".html", ".pdf", ".log", ".py", ".sh", ".png", ".jpg", ".svg"),
    *(".json", ".yaml", ".yml", ".toml", ".ini", ".cfg"),
)
"""The suffixes of documents, programs and settings."""
_FAULTS_OF_A_FILE = (
    TensorspecError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    EOFError,
    MemoryError,
    RuntimeError,  # An archive that is encrypted, or compressed in an unknown way.
    pickle.UnpicklingError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True, slots=True)
class Saved:
    name: str
    long_name: str
    """With the stem of the archive that holds it, for where names alone collide."""
    path: Path
    read: Callable[[], Loaded]
    fields: Fields = ()
    dump_index: int | None = None
    is_whole_file: bool = False

    def load(self) -> Loaded:
        with _reading(self.path):
            return self.read()


@contextlib.contextmanager
def _reading(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise TensorspecError(f"cannot read {path}: {error.strerror or error}") from None
    except _FAULTS_OF_A_FILE as error:
        raise TensorspecError(f"{path} is not a readable {path.suffix} file of tensors: {error}") from None


@dataclass(slots=True)
class Contents:
    """What a file or a folder holds. All that is not among `tensors` has a sentence that says why."""

    tensors: list[Saved] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Of files that may hold tensors."""
    notes: list[str] = field(default_factory=list)
    """Of files that plainly hold none."""


def saved_tensors(
    root: Path,
    *,
    is_wanted: Callable[[Fields], bool] = lambda fields: True,
    raw_dtype: str | None = None,
    watch: Callable[[list[Path]], Iterable[Path]] = iter,
) -> Contents:
    """A file whose name has fields that are not wanted is never opened. `watch` may show the progress."""
    if not os.path.exists(root):
        raise TensorspecError(f"{root} does not exist")
    listing, contents = list_folder(root), Contents()
    contents.notes += [f"{path} is left out: it is hidden" for path in listing.hidden]
    contents.unread += [f"cannot read {path}: {cause}" for path, cause in listing.unreadable.items()]
    folder, has_unwanted = root if root.is_dir() else root.parent, False
    for file in watch(listing.files):
        suffix, file_name = file.suffix.lower(), parse_file_name(file.stem)
        if suffix in _NO_TENSORS or (suffix in ("", ".txt") and is_paperwork(file)):
            contents.notes.append(f"{file} is left out: it is no file of tensors")
        elif suffix not in SUFFIXES:
            contents.unread.append(
                f"{file} may hold tensors, but only {', '.join(SUFFIXES)} files can be read"
            )
        elif not is_wanted(file_name.fields if file_name else ()):
            has_unwanted = True
        else:
            try:
                contents.tensors += _tensors_in(file, folder, file_name, raw_dtype)
            except TensorspecError as error:
                contents.unread.append(str(error))
    if not (contents.tensors or has_unwanted):
        raise TensorspecError("; ".join([f"{root} holds no tensors that can be read", *contents.unread]))
    return contents


def _tensors_in(file: Path, folder: Path, file_name: FileName | None, raw_dtype: str | None) -> list[Saved]:
    stem = file.relative_to(folder).with_suffix("").as_posix()
    subfolder = stem.removesuffix(file.stem)
    if file_name is None:
        with _reading(file):
            members = _members(file, raw_dtype)
        return [
            Saved(stem + key, stem + key, file, read, is_whole_file=key == WHOLE)
            if is_part
            else Saved(subfolder + key, f"{stem}/{key}", file, read)
            for key, read, is_part in members
        ]
    try:
        members = _members(file, raw_dtype)
    except (OSError, *_FAULTS_OF_A_FILE) as error:  # Its name still tells its place along the model.
        members = [Member(WHOLE, unreadable(str(error)), is_part=True)]
    tensors = []
    for key, read, is_part in members:
        ending = key if is_part else WHOLE if key == "value" else f".{key}"
        name = subfolder + file_name.name + ending
        tensors.append(Saved(name, name, file, read, file_name.fields, file_name.dump_index, ending == WHOLE))
    return tensors


def _members(file: Path, raw_dtype: str | None) -> list[Member]:
    match file.suffix.lower():
        case ".npy":
            return npy_members(file, raw_dtype)
        case ".npz":
            return npz_members(file, raw_dtype)
        case ".safetensors":
            return safetensors_members(file)
    return torch_members(file)
