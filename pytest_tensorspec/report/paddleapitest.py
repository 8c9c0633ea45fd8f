"""PaddleAPITest's log folder: lists of the original lines, and the checkpoint that a rerun skips."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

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
_BY_OUTCOME = {Outcome.PASSED: "pass", Outcome.MISMATCH: "accuracy_error"}


def list_of(record: Record) -> str:
    """Outcomes that PaddleAPITest has no list for (`invalid`, `known`, `inconclusive`) get their own."""
    outcome, cause = record.outcome, record.cause_kind
    if cause is Cause.OUT_OF_MEMORY:
        return "oom"
    if cause in (Cause.NO_MAPPING, Cause.MISSING_API, Cause.UNKNOWN_OP):
        return "paddle_to_torch_failed"
    if outcome in (Outcome.ERROR, Outcome.UNSUPPORTED) or cause is Cause.REJECTED_BY_ALL:
        return (
            "torch_error" if record.labels[record.side or Side.TARGET].startswith("torch") else "paddle_error"
        )
    return _BY_OUTCOME.get(outcome, outcome.value)


class LogFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.checkpoint = folder, folder / "checkpoint.txt"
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

    def add(self, record: Record, lines: list[str], raw: str) -> None:
        """The checkpoint comes last, so a line that it holds is in a list."""
        text = "".join(f"{line}\n" for line in lines)
        self._append(self.folder / "results.jsonl", raw)
        self._append(self._list(list_of(record)), text)
        if not record.is_provisional:
            self._append(self.checkpoint, text)

    def withdraw(self, lines: list[str]) -> Counter[str]:
        """Take lines out of the lists, since they get a new result. Return how many each list had."""
        withdrawn, unwanted = Counter[str](), {f"{line}\n".encode() for line in lines}
        for path in (self.checkpoint, *self.folder.glob(self._list("*").name)):
            with path.open("rb") as old:
                if count := sum(line in unwanted for line in old):
                    old.seek(0)
                    with atomic_write(path) as new:
                        new.writelines(line for line in old if line not in unwanted)
                    withdrawn[path.stem.removeprefix("api_config_")] = count
        del withdrawn[self.checkpoint.stem]
        return withdrawn
