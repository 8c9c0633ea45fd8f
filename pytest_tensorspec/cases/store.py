"""Reads `.tscase` files, one block at a time. docs/tscase-format.md gives the layout."""

from __future__ import annotations

import contextlib
import hashlib
import os
import struct
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack
import zstandard

from pytest_tensorspec.cases import templates
from pytest_tensorspec.cases.columns import decode_rows
from pytest_tensorspec.cases.entries import Entry, read_entry
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.names import op_name, op_of

MAGIC = b"\x89TSCASE\n"
VERSION = 2
"""Version 2 adds programs and strides to the texts. A file without them is written as version 1."""
PREAMBLE = struct.Struct("<8sI")
INDEX_OFFSET = struct.Struct("<Q")
CHECKSUM_SIZE = 32
MAX_DECOMPRESSED = 32 << 20
MAX_BLOCK_CASES = 1 << 14
MAX_BLOCK_NUMBERS = 1 << 20


class Extent(NamedTuple):
    """Where a compressed block, or the index, lies in the file."""

    offset: int
    length: int


class Part(NamedTuple):
    """The cases of one op in one block. They fill consecutive groups, each of one template."""

    block: int
    first_group: int
    cases: int


class Form(Enum):
    """Cases of different forms can have one id, and so can two imported ones."""

    BARE = auto()
    TRACED = auto()
    IMPORTED = auto()


class _PickedGroup(NamedTuple):
    template: str
    traced: bool
    rows: list[tuple[int, ...]]


class PackedFile:
    """Making one verifies the whole file and reads its index, which gives `header` and `counts`.

    `entries` then decompresses only the blocks that it needs, and keeps the last one. The file is open only
    during a read, so there is nothing to close.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cached_block = -1
        self._cached_content: Any = None
        with self._reading() as file:
            index_end = self._verify(file)
            file.seek(index_end)
            (index_start,) = INDEX_OFFSET.unpack(file.read(INDEX_OFFSET.size))
            index = _unpacked(file, index_start, index_end - index_start)
            self.header = Header()
            for key, value in index["header"]:
                self.header = self.header.with_directive(key, value)
            self._blocks = [Extent(int(offset), int(length)) for offset, length in index["blocks"]]
            self._parts = {
                op: [Part(int(block), int(group), int(cases)) for block, group, cases in parts]
                for op, parts in index["ops"].items()
            }
            self.counts: Mapping[str, int] = {
                op: sum(part.cases for part in parts) for op, parts in self._parts.items()
            }
            if any(min(part) < 0 for parts in self._parts.values() for part in parts):
                raise ValueError("the index holds a negative number")
            if not all(map(_is_op_name, self._parts)):
                raise ValueError("the index holds a name that no op can have")

    @contextlib.contextmanager
    def _reading(self) -> Generator[BinaryIO]:
        """Opens the file, and turns whatever malformed content raises meanwhile into a CaseFileError."""
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise CaseFileError(f"cannot read {self.path}: {error.strerror}") from None
        except CaseFileError as error:
            raise CaseFileError(f"{self.path}: {error}") from None
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            OverflowError,
            zstandard.ZstdError,
        ) as error:
            raise CaseFileError(f"{self.path} is not a well-formed .tscase file: {error}") from None

    def _verify(self, file: BinaryIO) -> int:
        """Check the version and the checksum, and return where the index ends."""
        covered = file.seek(0, os.SEEK_END) - CHECKSUM_SIZE
        if covered < PREAMBLE.size + INDEX_OFFSET.size:
            raise CaseFileError("the file is cut short; restore it or pack it again")
        file.seek(0)
        magic, version = PREAMBLE.unpack(file.read(PREAMBLE.size))
        if magic == MAGIC and version > VERSION:
            raise CaseFileError(
                f"the file is of format version {version}, newer than this release's {VERSION}; "
                "upgrade pytest-tensorspec"
            )
        file.seek(0)
        checksum = hashlib.sha256()
        for start in range(0, covered, 1 << 20):
            checksum.update(file.read(min(1 << 20, covered - start)))
        if checksum.digest() != file.read():
            raise CaseFileError(
                "the checksum is wrong, so the file is cut short or altered; restore it or pack it again"
            )
        return covered - INDEX_OFFSET.size

    def _block(self, file: BinaryIO, number: int) -> Any:
        if self._cached_block != number:
            self._cached_content, self._cached_block = _unpacked(file, *self._blocks[number]), number
        return self._cached_content

    def forms(self, op: str) -> set[Form]:
        """In which ways the op's cases are written. No case is parsed for this."""
        forms = set()
        with self._reading() as file:
            for part in self._parts.get(op, ()):
                texts, traced, counts, _ = self._block(file, part.block)
                group, left = part.first_group, part.cases
                while left > 0:
                    is_imported = texts[group].endswith(".imported()")
                    forms.add(Form.TRACED if traced[group] else Form.IMPORTED if is_imported else Form.BARE)
                    group, left = group + 1, left - counts[group]
        return forms

    def _read_part(self, op: str, part: Part, start: int, picks: Sequence[int]) -> list[_PickedGroup]:
        """The picked rows of a part. `start` is the position of its first case among all those of the op."""
        picked = []
        with self._reading() as file:
            texts, traced, counts, columns = self._block(file, part.block)
            group, end = part.first_group, start + part.cases
            while start < end:
                size, holes = counts[group], texts[group].count(templates.HOLE)
                if not 0 < size <= min(MAX_BLOCK_CASES, end - start) or size * holes > MAX_BLOCK_NUMBERS:
                    raise ValueError("a block's counts are beyond the limits or disagree with the index")
                if not texts[group].startswith(f"{op}(") and op_of(texts[group]) != op:
                    raise ValueError(f"the index lists another op's case under {op}")
                if chosen := _picks_within(picks, start, size):
                    rows = decode_rows(columns[group], size, holes, [position - start for position in chosen])
                    picked.append(_PickedGroup(texts[group], bool(traced[group]), rows))
                start += size
                group += 1
        return picked

    def entries(self, picks: Mapping[str, Sequence[int]], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        """For each op of `picks`, the cases at those positions whose id is wanted."""
        for op, positions in picks.items():
            start = 0
            for part in self._parts.get(op, ()):
                if _picks_within(positions, start, part.cases):
                    for group in self._read_part(op, part, start, positions):
                        yield from _entries(op, group, wanted)
                start += part.cases


def _is_op_name(op: str) -> bool:
    return op == op_name(op) and op.isascii() and op.replace(".", "_").isidentifier()


def _picks_within(picks: Sequence[int], start: int, count: int) -> Sequence[int]:
    return picks[bisect_left(picks, start) : bisect_left(picks, start + count)]


def _entries(op: str, group: _PickedGroup, wanted: Callable[[str], bool]) -> Iterator[Entry]:
    """Where the template alone tells the ids, a case that is not wanted is never parsed."""
    fill, identify = templates.filler(group.template), templates.identifier(op, group.template)
    for row in group.rows:
        if identify is not None and not wanted(identify(row)):
            continue
        entry = read_entry(fill(*row))
        if identify is None and not wanted(entry.id):
            continue
        if group.traced and entry.case:
            entry = replace(entry, case=replace(entry.case, traced=True))
        yield entry


def _unpacked(file: BinaryIO, offset: int, length: int) -> Any:
    if not 0 <= length <= 2 * MAX_DECOMPRESSED:
        raise ValueError("a block's length is beyond the limit")
    file.seek(offset)
    frame = file.read(length)
    if not 0 <= zstandard.frame_content_size(frame) <= MAX_DECOMPRESSED:
        raise CaseFileError(f"a block is over the limit of {MAX_DECOMPRESSED >> 20} MB when decompressed")
    return msgpack.unpackb(zstandard.decompress(frame), max_array_len=1 << 20, max_map_len=1 << 20)
