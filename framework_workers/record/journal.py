"""What a recorded process leaves for `tensorspec record`, and the options that it is given.

A journal is two files. One has a line of JSON for each entry. The other is mapped into memory, and holds each entry's
count. Neither is buffered, so both are complete however the process ends.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import mmap
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

MAX_ENTRIES = 1 << 20
_OPTIONS = "options.json"


@dataclass(frozen=True, slots=True)
class Options:
    frameworks: list[str]
    level: str
    """torch's: `function` or `aten`."""
    integer_values: int
    float_values: int
    """A tensor of at most so many elements is written with its real values."""
    variants: int
    """How many calls are written that differ only in their plain numbers."""
    paddle_operations: list[str]


def write_options(folder: str, options: Options) -> None:
    Path(folder, _OPTIONS).write_text(json.dumps(asdict(options)), encoding="utf-8")


def read_options(folder: str) -> Options:
    return Options(**json.loads(Path(folder, _OPTIONS).read_text(encoding="utf-8")))


@dataclass(frozen=True)
class Entry:
    """A distinct call. It has either a `line` or the reason `left_out`."""

    op: str
    line: str = ""
    left_out: str = ""
    place: str = ""
    """The file and line of the script that first made the call."""
    key: str = ""
    """Equal for the same call in two processes, though their values differ."""


@dataclass(frozen=True, slots=True)
class Contents:
    framework: str
    entries: list[tuple[Entry, int]]
    """In the order of the first calls, each with its count."""
    warnings: list[str]


class Journal:
    """One framework's, in one process. A forked child keeps the entries, and counts its own calls."""

    def __init__(self, folder: str, framework: str) -> None:
        self._folder, self._framework = folder, framework
        self._written: list[dict[str, Any]] = []
        self._numbers = itertools.count()
        self._warned: set[str] = set()
        self._open()
        os.register_at_fork(after_in_child=self._open)

    def _open(self) -> None:
        self._lock = threading.Lock()
        self._stem = os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}-{self._framework}")
        self._inherited = list(self._written)
        try:
            with open(f"{self._stem}.counts", "w+b") as file:
                file.truncate(8 * MAX_ENTRIES)
                memory = mmap.mmap(file.fileno(), 0)
        except OSError:  # This process has outlived the command.
            memory = mmap.mmap(-1, 8 * MAX_ENTRIES)
        self.counts = memoryview(memory).cast("Q")
        self._append(*self._inherited)

    def add(self, entry: Entry) -> int:
        """Its number, by which it is counted. When the journal is full, all further entries share the last."""
        number = min(next(self._numbers), MAX_ENTRIES - 1)
        if number < MAX_ENTRIES - 1:
            self.replace(number, entry)
        elif not self.counts[number]:
            self.replace(number, Entry("others", left_out=f"a journal that is full at {number} entries"))
        return number

    def replace(self, number: int, entry: Entry) -> None:
        self._written.append({"number": number, **vars(entry)})
        self._append(self._written[-1])

    def warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._append({"warning": warning})

    def _append(self, *events: dict[str, Any]) -> None:
        """It holds no descriptor open, since a script may close them all. The reader notices a lost entry."""
        with (
            self._lock,
            contextlib.suppress(OSError),
            open(f"{self._stem}.jsonl", "a", encoding="utf-8") as file,
        ):
            file.writelines(f"{json.dumps(event)}\n" for event in events)


def read_journals(folder: str) -> Iterator[Contents]:
    """In the order in which the processes started."""
    for path in sorted(Path(folder).glob("*.jsonl")):
        events = list(_events(path))
        entries = {each.pop("number"): each for each in events if "number" in each}
        counts = memoryview(path.with_suffix(".counts").read_bytes()).cast("Q")
        counted = [(Entry(**entries[number]), counts[number]) for number in sorted(entries) if counts[number]]
        if lost := sum(counts) - sum(count for _, count in counted):
            counted.append((Entry("unknown", left_out=f"a failure to write in {folder}"), lost))
        warnings = [each["warning"] for each in events if "warning" in each]
        yield Contents(path.stem.rpartition("-")[2], counted, warnings)


def _events(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        with contextlib.suppress(ValueError):  # A kill or a full disk has cut it short.
            yield json.loads(line)
