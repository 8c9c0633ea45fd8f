"""The JSON Lines log: one flushed line an event."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from framework_workers.spec import TensorspecError
from pytest_tensorspec.report.records import LOG_VERSION, Record, record_from_json

_UNSTATED: dict[str, Any] = {
    "reason": None,
    "file": None,
    "line": None,
    "dtypes": [],
    "seed": 0,
    "versions": {},
    "seconds": 0,
}
_CRASH_IN_0_1 = "but ran the case in a fresh worker"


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

    def write(self, record: Record) -> None:
        try:
            self._logger.msg("result", **record.as_json())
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
        fields = json.loads(line)
        event, version = fields["event"], fields.get("version", LOG_VERSION)
        if version > LOG_VERSION:
            raise LogError(f"{where} is of log version {version}, and this release reads {LOG_VERSION}")
        return record_from_json(_completed(fields)) if event == "result" else None
    except msgspec.ValidationError as error:
        raise LogError(f"{where} is not a line of a tensorspec log: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        torn = not line.endswith(b"\n") and b'{"event": "'.startswith(line[:11])
        if torn or not line.strip():
            return None
        raise LogError(f"{where} is not a line of a tensorspec log") from None


def _completed(fields: dict[str, Any]) -> dict[str, Any]:
    """Fill in what release 0.1.0 did not write, or did not need.

    That release told gradients, and crashes that did not repeat, only in its names and sentences.
    """
    fields = _UNSTATED | fields
    for tensor in fields["tensors"]:
        tensor.setdefault("kind", "gradient" if tensor["name"].startswith("grad.") else "output")
    fields.setdefault("crashed_once", [note for note in fields.get("notes", ()) if _CRASH_IN_0_1 in note])
    of_the_case = {"id": fields["id"], "op": fields["op"], "case": fields["case"]}
    fields["findings"] = [_completed(of_the_case | finding) for finding in fields.get("findings", ())]
    return fields
