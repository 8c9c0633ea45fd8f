"""Makes the next baseline from the last one and a run's results."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from framework_workers.spec import TensorspecError
from pytest_tensorspec.baselines.changes import SHORTEST, Tracked
from pytest_tensorspec.baselines.file import Baseline, host_label, write_baseline
from pytest_tensorspec.cases.lookup import ids_among
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.cases.shipped import shipped_suites
from pytest_tensorspec.cases.sources import open_source
from pytest_tensorspec.judge.tolerances import RULE_VERSION
from pytest_tensorspec.judge.verdicts import Outcome


@dataclass(frozen=True, slots=True)
class Written:
    """What an update did. The lists hold entries' keys."""

    entries: int
    recorded: int
    timed: int
    flaky: list[str]
    failing: list[str]
    gone: list[str]


class Refresh:
    """Case files are named from `root`. With `keep_regressed`, a regression does not replace its entry."""

    def __init__(self, old: Baseline, root: Path, *, keep_regressed: bool) -> None:
        self.old, self.root, self.keep_regressed = old, root, keep_regressed
        self.new = Baseline(dict(old.header), dict(old.entries), dict(old.files))
        self.versions = dict(old.header.get("versions") or {})
        """By each side's label. The caller adds those of the run."""
        self.recorded: set[str] = set()
        self.refused: set[str] = set()
        self.flaky: list[str] = []
        self._name_of = cache(self._file_name)

    def add(self, key: str, file: str, result: Tracked, *, regressed: bool, flaky: bool) -> None:
        passed = result.outcome is Outcome.PASSED
        if self.keep_regressed and regressed:
            self.refused.add(key)
        elif not passed or flaky or key in self.refused:
            if passed:
                self.flaky.append(key)
            self.refused.add(key)
            self.recorded.discard(key)
            if key in self.new.entries and self.new.entries[key].outcome is Outcome.PASSED:
                del self.new.entries[key]
        else:
            long_enough = result.timing is not None and result.timing.seconds >= SHORTEST
            self.new.entries[key] = result if long_enough else replace(result, timing=None)
            self.new.files[key] = self._name_of(file)
            self.recorded.add(key)

    def _file_name(self, shown: str) -> str:
        path = Path(os.path.abspath(shown))
        names = (name for name, suite in shipped_suites().items() if suite == path)
        return next(names, Path(os.path.relpath(path, self.root)).as_posix())

    def _keeps_old_passes(self) -> bool:
        kept = self.new.entries.keys() - self.recorded
        return any(self.new.entries[key].outcome is Outcome.PASSED for key in kept)

    def write(self, path: Path, notes: str | None, *, whole_run: bool) -> Written:
        failing = sorted(self.old.entries.keys() - self.new.entries.keys())
        gone = gone_from(self.new, self.root, self.recorded | self.refused) if whole_run else []
        for key in gone:
            del self.new.entries[key]
        self.new.header = {
            "label": host_label(),
            "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "commit": _commit(self.root),
            "notes": self.old.header.get("notes", "") if notes is None else notes,
            "versions": self.versions,
            "rule": self.old.rule if self._keeps_old_passes() else RULE_VERSION,
        }
        write_baseline(self.new, path)
        timed = sum(self.new.entries[key].timing is not None for key in self.recorded)
        return Written(len(self.new.entries), len(self.recorded), timed, self.flaky, failing, gone)


def gone_from(baseline: Baseline, root: Path, present: Collection[str] = ()) -> list[str]:
    """The entries, apart from those known to be `present`, whose cases their files no longer hold."""
    by_file: dict[str, list[str]] = {}
    for key in baseline.entries.keys() - present:
        by_file.setdefault(baseline.files[key], []).append(key)
    gone, have_run = [], {baseline.files[key] for key in present if key in baseline.files}
    for name, keys in by_file.items():
        path = root / name if (root / name).exists() else shipped_suites().get(name)
        if path and path.suffix == ".py":  # Only running its tests tells which kernels they check.
            gone += keys if name in have_run else []
            continue
        # Of a file that is there but cannot be read, nothing can be said.
        with contextlib.suppress(TensorspecError):
            held = ids_among(open_source(path), set(map(id_in, keys))) if path else set()
            gone += [key for key in keys if id_in(key) not in held]
    return sorted(gone)


def id_in(key: str) -> str:
    return plain_id(key.partition("[")[0])


def _commit(folder: Path) -> str | None:
    try:
        found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True, text=True)
    except OSError:
        return None
    return found.stdout.strip() if found.returncode == 0 else None
