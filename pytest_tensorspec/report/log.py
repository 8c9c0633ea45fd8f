"""The JSON Lines log: one flushed line an event."""

from __future__ import annotations

import contextlib
import fcntl
import json
import re
from collections.abc import Collection, Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cases.render import variant_of
from pytest_tensorspec.judge.verdicts import Cause
from pytest_tensorspec.report.records import LOG_VERSION, Key, Record, record_from_json

_UNSTATED: dict[str, Any] = {
    "reason": None,
    "culprit_side": None,
    "file": None,
    "line": None,
    "dtypes": [],
    "seed": 0,
    "versions": {},
    "seconds": 0,
}
_CRASH_IN_0_1 = "but ran the case in a fresh worker"
_UNPARSED_IN_0_1 = "the line does not parse"
_START = b'{"event": "'
"""How every line begins. It cannot stand inside one, where a quote is escaped."""
_BEFORE_START = re.compile(b"(?=" + re.escape(_START) + b")")
_PADDING = b"\0 \t\r\n\xef\xbb\xbf"
"""What a crash of the machine, or an editor, leaves around a line."""


class LogError(TensorspecError):
    pass


class Log:
    """Making one locks the file and changes nothing in it. `start` comes before the first `write`."""

    def __init__(self, path: Path) -> None:
        import structlog

        self.path = path
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a", encoding="utf-8")
        renderer = structlog.processors.JSONRenderer(allow_nan=False, default=None)
        self._logger = structlog.BoundLogger(structlog.WriteLogger(self._file), [_event_first, renderer], {})
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            try:
                if path.is_file():
                    fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise LogError(
                    f"another run is writing the log {path}; give each run a log of its own, and join them with cat"
                ) from None

    @contextlib.contextmanager
    def _writing(self) -> Generator[None]:
        try:
            yield
        except OSError as error:
            raise LogError(f"cannot write the log {self.path}: {error.strerror}") from None

    def start(self, *, append: bool) -> None:
        if self.path.is_file():
            with self._writing():
                _end_on_whole_line(self.path) if append else self._file.truncate(0)

    def write(self, record: Record) -> None:
        with self._writing():
            self._logger.msg("result", **record.as_json())

    def rewrite(self, keys: Collection[Key]) -> None:
        """Drop torn lines, and all but the last line of each of these cases. Nothing can be written afterwards."""
        if not self.path.is_file():
            return
        reader = LogReader(self.path)
        last = {
            record.key: at for at, (_, record) in enumerate(reader.lines()) if record and record.key in keys
        }
        with atomic_write(self.path) as file:
            for at, (line, record) in enumerate(reader.lines()):
                if record is None or last.get(record.key, at) == at:
                    file.write(line + b"\n")

    def close(self) -> None:
        try:
            self._file.close()
        except OSError:
            return  # `write` has reported it.


def _event_first(logger: Any, method: str, fields: Any) -> Any:
    return {"event": fields["event"], "version": LOG_VERSION, **fields}


def _end_on_whole_line(path: Path) -> None:
    """Drop a last line that a kill tore. One that lacks only its newline is kept."""
    with path.open("rb+") as file:
        last = b""
        for last in file:  # noqa: B007
            pass
        if last and not last.endswith(b"\n"):
            tail = _BEFORE_START.split(last)[-1]
            try:
                json.loads(tail)
            except ValueError:
                file.truncate(file.tell() - len(tail))
                if tail == last:
                    return
                file.seek(0, 2)
            file.write(b"\n")


class LogReader:
    """Iterating gives the results. A kill tears the last line, and `cat` then joins the next log's first to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.torn: list[int] = []
        """The numbers of the lines that were found torn, in the last reading."""
        self.is_untidy = False
        """Whether some line does not hold exactly one whole event."""

    def __iter__(self) -> Iterator[Record]:
        return (record for _, record in self.lines() if record)

    def lines(self) -> Iterator[tuple[bytes, Record | None]]:
        """Each whole event, with its record if it is a result."""
        self.torn, self.is_untidy = [], False
        try:
            with self.path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    pieces = list(filter(None, (each.strip(_PADDING) for each in _BEFORE_START.split(line))))
                    yield from self._events(pieces, number)
                    self.is_untidy |= len(pieces) > 1 or bool(self.torn)
        except OSError as error:
            raise LogError(f"cannot read the log {self.path}: {error.strerror}") from None

    def _events(self, pieces: list[bytes], number: int) -> Iterator[tuple[bytes, Record | None]]:
        for piece in pieces:
            where = f"{self.path}:{number}"
            try:
                fields = json.loads(piece)
            except (ValueError, RecursionError):
                if not _is_torn(piece):
                    raise LogError(f"{where} is not a line of a tensorspec log") from None
                self.torn.append(number)
            else:
                yield piece, _result_in(fields, where)

    @property
    def warnings(self) -> list[str]:
        if not self.torn:
            return []
        return [f"{self.path}:{self.torn[0]}: {len(self.torn)} line(s) are torn, and their results are lost"]


def _is_torn(piece: bytes) -> bool:
    """Whether it begins as a line does. One that was torn within those bytes may be followed by another."""
    before, *lines = piece.split(b"{", 2)
    return not before and _START.startswith(b"{" + lines[0][: len(_START) - 1])


def _result_in(fields: Any, where: str) -> Record | None:
    try:
        event, version = fields["event"], fields.get("version", LOG_VERSION)
        if version > LOG_VERSION:
            raise LogError(f"{where} is of log version {version}, and this release reads {LOG_VERSION}")
        return record_from_json(_completed(fields)) if event == "result" else None
    except msgspec.ValidationError as error:
        raise LogError(f"{where} is not a line of a tensorspec log: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise LogError(f"{where} is not a line of a tensorspec log") from None


def _completed(fields: dict[str, Any]) -> dict[str, Any]:
    """Fill in what release 0.1.0 did not write, or did not need.

    That release told gradients, bad lines and crashes that did not repeat only in its names and sentences.
    """
    fields = _UNSTATED | fields
    for tensor in fields["tensors"]:
        tensor.setdefault("kind", "gradient" if tensor["name"].startswith("grad.") else "output")
    fields.setdefault("crashed_once", [note for note in fields.get("notes", ()) if _CRASH_IN_0_1 in note])
    if fields.get("cause") == _UNPARSED_IN_0_1:
        fields.setdefault("cause_kind", Cause.UNPARSED)
    if "variant" not in fields and fields["case"].endswith(".imported()"):
        case = read_entry(fields["case"]).case
        fields["variant"] = variant_of(case) if case else ""
    of_the_case = {"id": fields["id"], "op": fields["op"], "case": fields["case"]}
    fields["findings"] = [_completed(of_the_case | finding) for finding in fields.get("findings", ())]
    return fields
