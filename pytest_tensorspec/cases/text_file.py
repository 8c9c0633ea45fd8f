"""Text files of cases, as people and their tools save them. They are streamed, never held whole."""

from __future__ import annotations

import gzip
import io
import json
import lzma
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_tensorspec.cases.entries import Entry, read_entry
from pytest_tensorspec.cases.header import Header, read_directive
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.names import op_of
from pytest_tensorspec.cases.operator_logs import as_calls
from pytest_tensorspec.cases.parser import MAX_LINE, TOO_LONG

MAX_SKIPPED = 64 << 20
"""A line longer than this is not read to its end: the file is refused."""
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\xfd7zXZ\x00": lzma.open, b"\x1f\x8b": gzip.open}
_INVISIBLE = "\ufeff\u200b\x1a"
"""What joined or pasted files leave around a line: a byte order mark, a zero-width space, DOS's end of file."""


def read_text(path: Path) -> str:
    """A small file, such as a TOML one, in any of the encodings that editors save."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def _decompressed(raw: io.BufferedReader) -> Any:
    start = raw.peek(8)
    for magic, opener in _OPENERS.items():
        if start.startswith(magic):
            return opener(raw)
    return raw


def _holds_case(line: str) -> bool:
    """False for a comment or a blank line. One that was cut while still blank may hold a case further on."""
    content = line.lstrip()
    return not content.startswith("#") if content else len(line) > MAX_LINE


class TextFile:
    """Making one reads nothing. `header`, `counts`, `lines` and `entries` each read the file from its start."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _all_lines(self) -> Iterator[tuple[int, str]]:
        """Every line with its number. One that is too long is cut just past the limit, for the parser to refuse."""
        try:
            with self.path.open("rb") as raw:
                data = _decompressed(raw)
                # Bytes of another encoding, as in a GBK comment, matter only if a case holds them.
                with io.TextIOWrapper(data, json.detect_encoding(data.peek(4)), errors="replace") as file:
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
        past_header = False
        for number, line in as_calls(self._all_lines()):
            if _holds_case(line):
                past_header = True
                yield number, line
            elif past_header:
                self._refuse_late_directive(line, number)

    def _refuse_late_directive(self, line: str, number: int) -> None:
        """One that only repeats the header is allowed, since joined files have those."""
        if self._with_line(self.header, line, number) != self.header:
            raise CaseFileError(f"{self.path}:{number}: a header line must come before the first case")

    def _with_line(self, header: Header, line: str, number: int) -> Header:
        """The header after a line that holds no case."""
        try:
            directive = read_directive(line)
            return header.with_directive(*directive) if directive else header
        except CaseFileError as error:
            raise CaseFileError(f"{self.path}:{number}: {error}") from None

    @cached_property
    def header(self) -> Header:
        header = Header()
        for number, line in self._all_lines():
            if line.lstrip()[:1] not in ("", "#"):
                break
            header = self._with_line(header, line, number)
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
            if seen[op] in chosen.get(op, ()):
                entry = read_entry(line, number)
                if wanted(entry.id):
                    yield entry
            seen[op] += 1
