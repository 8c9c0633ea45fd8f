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
from typing import Any, BinaryIO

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
_BLOCK_TEXT = 1 << 20
_IRREGULAR = re.compile(r"\0|-\s*0(?![\d.])")
"""What a template cannot carry: the mark of a hole, and -0, whose canonical text is 0."""
_STAND_IN = 10**17
"""Numbers from here stand in for a template's own, to learn where each one ends up."""


class Packer:
    """Collects cases, then writes them. `check` raises CaseError for a case that must not be packed."""

    def __init__(self, check: Callable[[Case], object]) -> None:
        self._check = check
        self._database = sqlite3.connect("")  # A temporary file that has no name.
        self._database.executescript(
            """PRAGMA journal_mode = OFF;
            CREATE TABLE templates (op TEXT, text TEXT, traced INTEGER, UNIQUE (op, text, traced));
            CREATE TABLE cases (template INTEGER, numbers BLOB);"""
        )
        self._batch: list[tuple[int, bytes]] = []
        self._template_id = functools.lru_cache(_CACHED_TEMPLATES)(self._stored_template)
        self._shortcut = functools.lru_cache(_CACHED_TEMPLATES)(self._traced_template)

    def add_line(self, line: str) -> None:
        if line.startswith("paddle.") and len(line) < 4096 and not _IRREGULAR.search(line):
            template, numbers = templates.split(line)
            if (known := self._shortcut(template)) is not None:
                return self._add(known, numbers)
        return self.add_case(parse_case(line))

    def add_case(self, case: Case) -> None:
        self._check(case)
        text = render_case(case)
        if len(text) > MAX_LINE:
            raise CaseError(f"the case's canonical text is longer than {MAX_LINE} characters")
        template, numbers = templates.split(text)
        self._add(self._template_id(case.op, template, case.traced), numbers)

    def _traced_template(self, template: str) -> int | None:
        """No number can make a traced line invalid, so one parse serves all lines of its template."""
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

    def _add(self, template: int, numbers: list[int]) -> None:
        self._batch.append((template, struct.pack(f">{len(numbers)}Q", *numbers)))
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

    def _groups(self) -> Iterator[tuple[str, str, bool, list[tuple[int, ...]]]]:
        self._flush()
        self._execute("CREATE INDEX ordered ON cases (template, numbers)")
        for key, op, text, traced in self._execute(
            "SELECT rowid, * FROM templates ORDER BY op, text, traced"
        ):
            holes = text.count(templates.HOLE)
            layout = struct.Struct(f">{holes}Q")
            most = min(store.MAX_BLOCK_CASES, store.MAX_BLOCK_NUMBERS // max(holes, 1))
            found = self._execute(
                "SELECT DISTINCT numbers FROM cases WHERE template = ? ORDER BY numbers", (key,)
            )
            while rows := [layout.unpack(numbers) for (numbers,) in islice(found, most)]:
                yield op, text, bool(traced), rows

    def write(self, path: Path, header: Header, advance: Callable[[int], object] = lambda count: None) -> int:
        """Write the file, and return how many distinct cases it has."""
        with atomic_write(path) as file:
            writer = _Writer(file)
            for op, text, traced, rows in self._groups():
                writer.add(op, text, traced, rows)
                advance(len(rows))
            return writer.finish(header)

    def close(self) -> None:
        self._database.close()


class _Writer:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.checksum, self.offset = file, hashlib.sha256(), 0
        self.compressor = zstandard.ZstdCompressor(level=19)
        self.blocks: list[tuple[int, int]] = []
        self.ops: dict[str, list[list[int]]] = {}
        self.groups: list[tuple[str, bool, int, bytes]] = []
        self.cases = self.size = 0
        self._write(store.PREAMBLE.pack(store.MAGIC, store.VERSION))

    def _write(self, data: bytes) -> tuple[int, int]:
        self.file.write(data)
        self.checksum.update(data)
        self.offset += len(data)
        return self.offset - len(data), len(data)

    def _write_packed(self, value: Any) -> tuple[int, int]:
        return self._write(self.compressor.compress(msgpack.packb(value)))

    def add(self, op: str, text: str, traced: bool, rows: list[tuple[int, ...]]) -> None:
        if self.cases + len(rows) > store.MAX_BLOCK_CASES or self.size > _BLOCK_TEXT:
            self._end_block()
        parts = self.ops.setdefault(op, [])
        if not parts or parts[-1][0] != len(self.blocks):
            parts.append([len(self.blocks), len(self.groups), 0])
        parts[-1][2] += len(rows)
        self.groups.append((text, traced, len(rows), encode_rows(rows)))
        self.cases += len(rows)
        self.size += len(text) + len(self.groups[-1][3])

    def _end_block(self) -> None:
        if self.groups:
            self.blocks.append(self._write_packed(list(zip(*self.groups, strict=True))))
        self.groups, self.cases, self.size = [], 0, 0

    def finish(self, header: Header) -> int:
        self._end_block()
        start, _ = self._write_packed({"header": header.directives(), "blocks": self.blocks, "ops": self.ops})
        self._write(store.INDEX_OFFSET.pack(start))
        self.file.write(self.checksum.digest())
        return sum(part[2] for parts in self.ops.values() for part in parts)
