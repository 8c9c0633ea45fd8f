"""The JSON Lines log: one flushed line an event."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from framework_workers.spec import TensorspecError
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.records import LOG_VERSION, Record

_NEEDED = ("id", "op", "case", "target", "reference", "outcome", "culprit", "tensors")


class LogError(TensorspecError):
    pass


class Log:
    def __init__(self, path: Path, *, append: bool) -> None:
        import structlog

        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if append and path.exists():
                _end_on_whole_line(path)
            self._file = path.open("a" if append else "w", encoding="utf-8")
        except OSError as error:
            raise LogError(f"cannot write the log {path}: {error.strerror}") from None
        renderer = structlog.processors.JSONRenderer(allow_nan=False, default=None)
        self._logger = structlog.BoundLogger(structlog.WriteLogger(self._file), [_event_first, renderer], {})

    def write(self, event: str, fields: Record) -> None:
        try:
            self._logger.msg(event, **fields)
        except OSError as error:
            raise LogError(f"cannot write the log {self.path}: {error.strerror}") from None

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
            try:
                json.loads(last)
            except ValueError:
                file.truncate(file.tell() - len(last))
            else:
                file.write(b"\n")


def read_results(path: Path) -> Iterator[Record]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if record := _result_in(line, f"{path}:{number}"):
                    yield record
    except OSError as error:
        raise LogError(f"cannot read the log {path}: {error.strerror}") from None


def _result_in(line: bytes, where: str) -> Record | None:
    try:
        record = json.loads(line)
        event, version = record["event"], record.get("version", LOG_VERSION)
        if version > LOG_VERSION:
            raise LogError(f"{where} is of log version {version}, and this release reads {LOG_VERSION}")
        if event == "result" and not (all(key in record for key in _NEEDED) and Outcome(record["outcome"])):
            raise ValueError
    except (ValueError, TypeError, LookupError, RecursionError):
        torn = not line.endswith(b"\n") and b'{"event": "'.startswith(line[:11])
        if torn or not line.strip():
            return None
        raise LogError(f"{where} is not a line of a tensorspec log") from None
    return record if event == "result" else None
