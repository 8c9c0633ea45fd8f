"""Files of `torch.save`, read without torch. One is a zip archive of a pickle and of its tensors' storages."""

from __future__ import annotations

import io
import struct
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from framework_workers.datagen.storage import decode, encode
from framework_workers.execute.finished import stored
from framework_workers.execute.metrics import Stored
from pytest_tensorspec.runtime.saved.members import (
    WHOLE,
    Loaded,
    Member,
    Text,
    from_storage,
    storage_named,
    unreadable,
)
from pytest_tensorspec.runtime.saved.torch_pickles import PlainUnpickler, TensorView, origin_of

_MAX_PICKLE = 256 << 20
_OLD_FORMAT = b"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
"""The pickled number with which torch's format from before 1.6 begins."""
_ENTRY_HEADER = struct.Struct("<26xHH")
"""What a zip archive has before an entry. It ends in the lengths of two more fields, and then the data follow."""
_NUMBERS = (int, float, complex)


class _Entry(NamedTuple):
    """Where a storage lies in the archive."""

    name: str
    header_offset: int
    size: int
    is_compressed: bool
    byte_order: Literal["<", ">"]


def torch_members(path: Path) -> list[Member]:
    with path.open("rb") as file:
        if _OLD_FORMAT in file.read(32):
            raise ValueError("it has the format from before torch 1.6; load it with torch, and save it again")
        with zipfile.ZipFile(file) as archive:
            pickled, storages = _contents(archive)
    unpickler = PlainUnpickler(io.BytesIO(pickled))
    nest = unpickler.load()
    # Every value takes some bytes of the pickle, unless it holds one list many times over, or within itself.
    budget = iter(range(4 * len(pickled)))
    is_dumped = isinstance(nest, dict) and nest.keys() == {"value", "meta"}
    has_keys = isinstance(nest, dict) and not is_dumped
    leaves = list(_leaves(WHOLE, nest["value"] if is_dumped else nest, budget))
    members = [
        Member(key[1:] if has_keys else key, _reader(path, leaf, storages), is_part=not has_keys)
        for key, leaf in leaves
    ]
    told = {origin_of(leaf) for _, leaf in leaves}
    if untold := [name for name in unpickler.foreign_names if name not in told and name != "torch.Tensor"]:
        members.append(Member(".meta", _refusal(untold[0]), is_part=True))
    return members


def _contents(archive: zipfile.ZipFile) -> tuple[bytes, dict[str, _Entry]]:
    """The pickle, and the storages by their keys. All entries lie in one folder, which may have any name."""
    entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    if "data.pkl" not in entries:
        raise ValueError("torch.save did not write it")
    if entries["data.pkl"].file_size > _MAX_PICKLE:
        raise ValueError("its pickle is too long")
    is_big_endian = "byteorder" in entries and archive.read(entries["byteorder"]) == b"big"
    storages = {
        name.removeprefix("data/"): _Entry(
            entry.filename,
            entry.header_offset,
            entry.file_size,
            is_compressed=entry.compress_type != zipfile.ZIP_STORED,
            byte_order=">" if is_big_endian else "<",
        )
        for name, entry in entries.items()
        if name.startswith("data/")
    }
    return archive.read(entries["data.pkl"]), storages


def _leaves(key: str, nest: Any, budget: Iterator[int]) -> Iterator[tuple[str, Any]]:
    """A list of numbers is one leaf, and so is an empty container."""
    if next(budget, None) is None:
        raise ValueError("its lists and dicts hold each other too many times")
    if isinstance(nest, dict) and nest:
        items = nest.items()
    elif type(nest) in (list, tuple) and not _is_numbers(nest):
        items = enumerate(nest)
    else:
        yield key, nest
        return
    for name, item in items:
        yield from _leaves(f"{key}.{name}", item, budget)


def _is_numbers(nest: Any) -> bool:
    return type(nest) in (list, tuple) and all(isinstance(item, _NUMBERS) for item in nest)


def _reader(path: Path, leaf: Any, storages: dict[str, _Entry]) -> Callable[[], Loaded]:
    if isinstance(leaf, TensorView):
        if leaf.storage not in storages:
            return unreadable("a tensor's elements are missing")
        return partial(_read_tensor, path, leaf, storages[leaf.storage])
    if isinstance(leaf, _NUMBERS) or _is_numbers(leaf):
        return partial(stored, leaf)
    if leaf is None or isinstance(leaf, str | bytes | dict):
        return partial(Text, leaf)
    return _refusal(origin_of(leaf))


def _refusal(origin: str) -> Callable[[], Loaded]:
    return unreadable(f"it needs {origin}, and only dense tensors and plain data are ever unpickled")


def _read_tensor(path: Path, view: TensorView, entry: _Entry) -> Stored:
    storage = storage_named(view.dtype).newbyteorder(entry.byte_order)
    data, size = _read_storage(path, entry), storage.itemsize
    if 0 in view.shape:
        return from_storage(np.empty(view.shape, storage), view.dtype)
    last = view.offset + sum(
        (length - 1) * step for length, step in zip(view.shape, view.strides, strict=True)
    )
    if min((view.offset, *view.shape, *view.strides)) < 0 or (last + 1) * size > data.size:
        raise ValueError("a tensor reaches outside its storage")
    elements = np.ndarray(
        view.shape, storage, data, view.offset * size, [step * size for step in view.strides]
    )
    tensor = from_storage(elements, view.dtype)
    if view.is_conjugated or view.is_negated:
        values = decode(tensor.array, tensor.dtype)
        values = values.conj() if view.is_conjugated else values
        return Stored(encode(np.asarray(-values if view.is_negated else values), tensor.dtype), tensor.dtype)
    return tensor


def _read_storage(path: Path, entry: _Entry) -> np.ndarray:
    """Its bytes. torch compresses nothing, so they can be mapped unless the archive was packed again."""
    if entry.is_compressed:
        with zipfile.ZipFile(path) as archive:
            return np.frombuffer(archive.read(entry.name), np.uint8)
    rest = np.memmap(path, np.uint8, "r")[entry.header_offset :]
    start = _ENTRY_HEADER.size + sum(_ENTRY_HEADER.unpack(rest[: _ENTRY_HEADER.size].tobytes()))
    return rest[start : start + entry.size]
