"""Writes `.tscase` files. Cases are sorted on disk, so memory stays bounded however many there are."""

from __future__ import annotations

import functools
import hashlib
import re
import sqlite3
import struct
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgpack
import zstandard

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases import store, templates
from pytest_tensorspec.cases.columns import encode_rows
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.parser import MAX_LINE, parse_case
from pytest_tensorspec.cases.render import render_case

_CACHED_TEMPLATES = 1 << 13
_BATCH = 1 << 12
_BLOCK_BYTES = 1 << 20
"""A block ends once it holds this much, before compression."""
_LONGEST_SHORTCUT = 4096
"""A longer line is always parsed, since its canonical text might pass the limit on a line's length."""
_IRREGULAR = re.compile(r"\0|-\s*0(?![\d.])")
"""What a template cannot carry: the mark of a hole, and -0, whose canonical text is 0."""
_STAND_IN = 10**17
"""Numbers from here stand in for a template's own, to learn where each one ends up."""


class _Group(NamedTuple):
    """Cases that differ only in their whole numbers."""

    op: str
    template: str
    traced: bool
    rows: list[tuple[int, ...]]


class Packer:
    """Collects cases, then writes them. `check` raises CaseError for a case that must not be packed.

    `add_line` and `add_case` split each case into a template and its numbers, and keep both in a temporary
    database. `write`, called once after the last of them, reads the cases back sorted and without duplicates.
    `close` frees the database, whether or not anything was written.
    """

    def __init__(self, check: Callable[[Case], object]) -> None:
        self._check = check
        self._version = 1
        self._database = sqlite3.connect("")  # A temporary file that has no name.
        self._database.executescript(
            """PRAGMA journal_mode = OFF;
            CREATE TABLE templates (op TEXT, text TEXT, traced INTEGER, UNIQUE (op, text, traced));
            CREATE TABLE cases (template INTEGER, numbers BLOB);"""
        )
        self._batch: list[tuple[int, bytes]] = []
        self._template_id = functools.lru_cache(_CACHED_TEMPLATES)(self._stored_template)
        self._traced_template_id = functools.lru_cache(_CACHED_TEMPLATES)(self._traced_template)

    def add_line(self, line: str) -> None:
        if line.startswith("paddle.") and len(line) < _LONGEST_SHORTCUT and not _IRREGULAR.search(line):
            template, numbers = templates.split(line)
            template_id = self._traced_template_id(template)
            if template_id is not None:
                self._add(template_id, numbers)
                return
        self.add_case(parse_case(line))

    def add_case(self, case: Case) -> None:
        self._check(case)
        text = render_case(case)
        if len(text) > MAX_LINE:
            raise CaseError(f"the case's canonical text is longer than {MAX_LINE} characters")
        if case.program or any(spec.strides is not None or spec.offset for spec in case.tensors):
            self._version = store.VERSION
        template, numbers = templates.split(text)
        self._add(self._template_id(case.op, template, case.traced), numbers)

    def _traced_template(self, template: str) -> int | None:
        """No number can make a traced line invalid, so one parse serves all lines of its template.

        Gives the id of the canonical template, or None if each line must be parsed after all: it is not
        valid, or its canonical text does not have the same numbers in the same order.
        """
        stand_ins = [_STAND_IN + at for at in range(template.count(templates.HOLE))]
        try:
            case = parse_case(templates.filler(template)(*stand_ins))
            self._check(case)
        except CaseError:
            return None
        canonical, numbers = templates.split(render_case(case))
        usable = case.traced and numbers == stand_ins
        return self._template_id(case.op, canonical, True) if usable else None

    def _stored_template(self, op: str, text: str, traced: bool) -> int:
        self._execute("INSERT OR IGNORE INTO templates VALUES (?, ?, ?)", (op, text, traced))
        query = "SELECT rowid FROM templates WHERE op = ? AND text = ? AND traced = ?"
        return self._execute(query, (op, text, traced)).fetchone()[0]

    def _add(self, template_id: int, numbers: list[int]) -> None:
        # Big-endian, so that the database sorts the bytes as it would sort the numbers.
        self._batch.append((template_id, struct.pack(f">{len(numbers)}Q", *numbers)))
        if len(self._batch) == _BATCH:
            self._flush()

    def _flush(self) -> None:
        self._execute("INSERT INTO cases VALUES (?, ?)", self._batch, many=True)
        self._batch.clear()

    def _execute(self, query: str, values: Any = (), *, many: bool = False) -> sqlite3.Cursor:
        try:
            return (self._database.executemany if many else self._database.execute)(query, values)
        except sqlite3.OperationalError as error:
            raise TensorspecError(f"cannot sort the cases in the temporary folder: {error}") from None

    def _groups(self) -> Iterator[_Group]:
        """All distinct cases in order, in groups that each fit into a block."""
        self._flush()
        self._execute("CREATE INDEX ordered ON cases (template, numbers)")
        all_templates = self._execute("SELECT rowid, * FROM templates ORDER BY op, text, traced")
        for template_id, op, text, traced in all_templates:
            holes = text.count(templates.HOLE)
            layout = struct.Struct(f">{holes}Q")
            most_rows = min(store.MAX_BLOCK_CASES, store.MAX_BLOCK_NUMBERS // max(holes, 1))
            cases = self._execute(
                "SELECT DISTINCT numbers FROM cases WHERE template = ? ORDER BY numbers", (template_id,)
            )
            while rows := [layout.unpack(numbers) for (numbers,) in islice(cases, most_rows)]:
                yield _Group(op, text, bool(traced), rows)

    def write(self, path: Path, header: Header, advance: Callable[[int], object] = lambda count: None) -> int:
        """Write the file, and return how many distinct cases it has."""
        with atomic_write(path) as file:
            writer = _Writer(file, self._version)
            for group in self._groups():
                writer.add(group)
                advance(len(group.rows))
            return writer.finish(header)

    def close(self) -> None:
        self._database.close()


class _Writer:
    """Writes the preamble at once, a block whenever `add` has filled one, and the rest in `finish`."""

    def __init__(self, file: BinaryIO, version: int) -> None:
        self.file, self.checksum, self.offset = file, hashlib.sha256(), 0
        self.compressor = zstandard.ZstdCompressor(level=19)
        self.blocks: list[store.Extent] = []
        self.parts_by_op: dict[str, list[store.Part]] = {}
        self.pending_groups: list[tuple[str, bool, int, bytes]] = []
        """Those of the block that is being filled: the template, `traced`, the count and the columns."""
        self.pending_cases = self.pending_bytes = 0
        self._write(store.PREAMBLE.pack(store.MAGIC, version))

    def _write(self, data: bytes) -> store.Extent:
        extent = store.Extent(self.offset, len(data))
        self.file.write(data)
        self.checksum.update(data)
        self.offset += len(data)
        return extent

    def _write_packed(self, value: Any) -> store.Extent:
        return self._write(self.compressor.compress(msgpack.packb(value)))

    def add(self, group: _Group) -> None:
        cases = len(group.rows)
        if self.pending_cases + cases > store.MAX_BLOCK_CASES or self.pending_bytes > _BLOCK_BYTES:
            self._end_block()
        parts, block = self.parts_by_op.setdefault(group.op, []), len(self.blocks)
        if parts and parts[-1].block == block:
            last = parts.pop()
            parts.append(store.Part(block, last.first_group, last.cases + cases))
        else:
            parts.append(store.Part(block, len(self.pending_groups), cases))
        columns = encode_rows(group.rows)
        self.pending_groups.append((group.template, group.traced, cases, columns))
        self.pending_cases += cases
        self.pending_bytes += len(group.template) + len(columns)

    def _end_block(self) -> None:
        if self.pending_groups:
            by_field = list(zip(*self.pending_groups, strict=True))
            self.blocks.append(self._write_packed(by_field))
        self.pending_groups, self.pending_cases, self.pending_bytes = [], 0, 0

    def finish(self, header: Header) -> int:
        """Write the last block, the index and the checksum. Returns the number of cases."""
        self._end_block()
        index = self._write_packed(
            {"header": header.directives(), "blocks": self.blocks, "ops": self.parts_by_op}
        )
        self._write(store.INDEX_OFFSET.pack(index.offset))
        self.file.write(self.checksum.digest())
        return sum(part.cases for parts in self.parts_by_op.values() for part in parts)
