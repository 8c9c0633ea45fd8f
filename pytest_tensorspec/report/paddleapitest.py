"""PaddleAPITest's log folder: lists of the original lines, and the checkpoint that a rerun skips."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cases.text_file import TextFile
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.records import Record

THEIR_LISTS = (
    "pass",
    "accuracy_error",
    "paddle_error",
    "torch_error",
    "paddle_to_torch_failed",
    "crash",
    "timeout",
    "oom",
)
WITHIN_THRESHOLD = "paddle_bitwise_knows"
_OUR_LISTS = (WITHIN_THRESHOLD, "invalid", "known", "inconclusive")
_ERROR_COLUMNS = ("name", "dtype", "passed", "max_abs", "mean_abs", "rel", "max_ulp", "identical")
_BY_OUTCOME = {Outcome.PASSED: "pass", Outcome.MISMATCH: "accuracy_error"}


def list_of(record: Record, *, wants_equality: bool = False) -> str:
    """Outcomes that PaddleAPITest has no list for (`invalid`, `known`, `inconclusive`) get their own."""
    outcome, cause = record.outcome, record.cause_kind
    if wants_equality and outcome is Outcome.PASSED and any(each.max_abs for each in record.tensors):
        return WITHIN_THRESHOLD
    if cause is Cause.OUT_OF_MEMORY:
        return "oom"
    if cause in (Cause.NO_MAPPING, Cause.MISSING_API, Cause.UNKNOWN_OP):
        return "paddle_to_torch_failed"
    if outcome in (Outcome.ERROR, Outcome.UNSUPPORTED) or cause is Cause.REJECTED_BY_ALL:
        return (
            "torch_error" if record.labels[record.side or Side.TARGET].startswith("torch") else "paddle_error"
        )
    return _BY_OUTCOME.get(outcome, outcome.value)


def _lines_of(path: Path) -> list[str]:
    return [line.strip() for _, line in TextFile(path).lines()] if path.exists() else []


class LogFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.checkpoint = folder, folder / "checkpoint.txt"
        self.reopened = folder / "retest_pending.txt"
        folder.mkdir(parents=True, exist_ok=True)
        for path in (self.checkpoint, *(self._list(name) for name in THEIR_LISTS)):
            self._append(path, "")
        self.done = {hash(line.strip()) for _, line in TextFile(self.checkpoint).lines()}
        """Hashes, since a checkpoint has millions of lines."""

    def _list(self, name: str) -> Path:
        return self.folder / f"api_config_{name}.txt"

    def _append(self, path: Path, text: str) -> None:
        with path.open("ab+") as file:
            if file.tell() and not text:  # A kill may have torn the last line.
                file.seek(-1, 2)
                text = "" if file.read() == b"\n" else "\n"
            file.write(text.encode())

    def add(self, record: Record, lines: list[str], raw: str, listed: str) -> None:
        """The checkpoint comes last, so a line that it holds is in a list."""
        text = "".join(f"{line}\n" for line in lines)
        self._append(self.folder / "results.jsonl", raw)
        self._append(self._list(listed), text)
        if not record.is_provisional:
            self._append(self.checkpoint, text)

    def add_errors(self, record: Record, line: str) -> None:
        """A row of `tolerance.csv` for each tensor whose values were compared."""
        for tensor in record.tensors:
            if tensor.max_abs is not None:
                errors = {each: getattr(tensor, each) for each in _ERROR_COLUMNS}
                self._add_row("tolerance.csv", op=record.op, config=line, **errors)

    def add_times(self, record: Record, line: str) -> None:
        """A row of `timing.csv`, if the case was timed."""
        if times := record.timing:
            ours = {"target": record.target, "target_seconds": times.target}
            theirs = {"reference": record.reference, "reference_seconds": times.reference}
            self._add_row("timing.csv", op=record.op, config=line, **ours, **theirs)

    def _add_row(self, file_name: str, /, **cells: object) -> None:
        path, text = self.folder / file_name, io.StringIO()
        header = [] if path.exists() else [cells.keys()]
        csv.writer(text, lineterminator="\n").writerows([*header, cells.values()])
        self._append(path, text.getvalue())

    def reopen(self, names: Sequence[str]) -> list[str]:
        """Withdraw the lines of these lists, and return them along with any that an unfinished retest left.

        They wait in `self.reopened`, which the caller deletes once they have run, so that a kill loses none.
        """
        there = [path.stem.removeprefix("api_config_") for path in self.folder.glob(self._list("*").name)]
        if strangers := [name for name in names if name not in (*there, *_OUR_LISTS)]:
            raise TensorspecError(f"--retest: {unknown('list', strangers[0], {*there, *_OUR_LISTS})}")
        left = [line for line in _lines_of(self.reopened) if hash(line) not in self.done]
        lines = list(
            dict.fromkeys([*left, *(line for name in names for line in _lines_of(self._list(name)))])
        )
        with atomic_write(self.reopened) as file:
            file.writelines(f"{line}\n".encode() for line in lines)
        self.withdraw(lines)
        self.done -= set(map(hash, lines))
        return lines

    def withdraw(self, lines: list[str]) -> Counter[str]:
        """Take lines out of the lists, since they get a new result. Return how many each list had."""
        withdrawn, unwanted = Counter[str](), set(lines)

        def is_unwanted(line: bytes) -> bool:
            return line.decode("utf-8-sig", "replace").strip() in unwanted

        for path in (self.checkpoint, *self.folder.glob(self._list("*").name)):
            with path.open("rb") as old:
                if count := sum(map(is_unwanted, old)):
                    old.seek(0)
                    with atomic_write(path) as new:
                        new.writelines(line for line in old if not is_unwanted(line))
                    withdrawn[path.stem.removeprefix("api_config_")] = count
        del withdrawn[self.checkpoint.stem]
        return withdrawn
