"""Text files of cases, as people and their tools save them. They are streamed, never held whole."""

from __future__ import annotations

import codecs
import gzip
import io
import lzma
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_tensorspec.cases.entries import Entry, op_of, read_entry
from pytest_tensorspec.cases.header import DIRECTIVE, Header
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.parser import MAX_LINE, TOO_LONG

MAX_SKIPPED = 64 << 20
"""A line longer than this is not read to its end: the file is refused."""
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\xfd7zXZ\x00": lzma.open, b"\x1f\x8b": gzip.open}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_INVISIBLE = "\ufeff\u200b\x1a"


def encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if len(start) > 3 and (start[0] == start[2] == 0) != (start[1] == start[3] == 0):
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8-sig"


def read_text(path: Path) -> str:
    """A small file, such as a TOML one, in any of the encodings that editors save."""
    data = path.read_bytes()
    return data.decode(encoding_of(data), errors="replace")


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _all_lines(self) -> Iterator[tuple[int, str]]:
        try:
            with self.path.open("rb") as raw:
                start = raw.peek(8)
                opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
                data = opener(raw) if opener else raw
                # Bytes of another encoding, as in a GBK comment, matter only if a case holds them.
                with io.TextIOWrapper(data, encoding_of(data.peek(4)), errors="replace") as file:
                    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 2), ""), 1):
                        if len(line) > MAX_LINE and not line.endswith("\n"):
                            self._skip_rest(file, number)
                        if "\0" in line and number == 1:
                            raise CaseFileError(f"{self.path} is neither text nor a .tscase file")
                        yield number, line.rstrip("\n").strip(_INVISIBLE)
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise CaseFileError(
                f"cannot read {self.path}: {getattr(error, 'strerror', None) or error}"
            ) from None

    def _skip_rest(self, file: io.TextIOWrapper, number: int) -> None:
        for _ in range(MAX_SKIPPED // MAX_LINE):
            rest = file.readline(MAX_LINE)
            if not rest or rest.endswith("\n"):
                return
        raise CaseFileError(f"{self.path}:{number}: {TOO_LONG}, and over {MAX_SKIPPED >> 20} MB")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that should hold a case, with its number."""
        started = False
        for number, line in self._all_lines():
            first = line.lstrip()[:1]
            if first not in ("", "#") or (not first and len(line) > MAX_LINE):  # A case may lie past the cut.
                started = True
                yield number, line
            elif (
                started
                and (match := DIRECTIVE.fullmatch(line))
                and self._with(self.header, match, number) != self.header
            ):
                raise CaseFileError(f"{self.path}:{number}: a header line must come before the first case")

    def _with(self, header: Header, match: Any, number: int) -> Header:
        try:
            return header.with_directive(match[1], match[2])
        except CaseFileError as error:
            raise CaseFileError(f"{self.path}:{number}: {error}") from None

    @cached_property
    def header(self) -> Header:
        header = Header()
        for number, line in self._all_lines():
            if match := DIRECTIVE.fullmatch(line):
                header = self._with(header, match, number)
            elif line.lstrip()[:1] not in ("", "#"):
                break
        return header

    @cached_property
    def counts(self) -> Mapping[str, int]:
        return Counter(op_of(line) for _, line in self.lines())

    def entries(self, picks: Mapping[str, Sequence[int]], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        """In the file's order: for each op of `picks`, the cases at those positions whose id is wanted."""
        seen: Counter[str] = Counter()
        chosen = {op: each if isinstance(each, range) else set(each) for op, each in picks.items()}
        for number, line in self.lines():
            op = op_of(line)
            if seen[op] in chosen.get(op, ()) and wanted((entry := read_entry(line, number)).id):
                yield entry
            seen[op] += 1
