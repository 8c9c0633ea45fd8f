"""Decides whether a log's results are ones that this run could have given."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import msgspec

from pytest_tensorspec.cases.lookup import ids_among
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.config.sides import Side, Sides
from pytest_tensorspec.plugin.basis import Bases
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.log import LogError
from pytest_tensorspec.report.records import Basis, Record
from pytest_tensorspec.runtime.environments import StartupError

_WORDS = {
    "rule": "version of the built-in rule",
    "target_build": "version or build of the target",
    "reference_build": "version or build of the reference",
    "thresholds": "set of thresholds",
    "catalog": "catalog",
    "known_differences": "set of known differences",
    "repeat": "--tscase-repeat",
    "no_grad": "--tscase-no-grad",
    "checks": "--tscase-check",
    "explore": "--tscase-explore",
    "min_severity": "--tscase-min-severity",
    "require_device_compare": "--tscase-require-device-compare",
}
_BUILDS = {Side.TARGET: "target_build", Side.REFERENCE: "reference_build"}


class Resuming:
    """`check` raises LogError, naming the difference. A log of release 0.1.0 is held to what it records."""

    def __init__(self, session: CaseSession, bases: Bases, path: Path) -> None:
        self.session, self._bases, self._path = session, bases, path
        self._cannot_ask = "they are on other hosts" if session.has_remote_workers else ""
        """Why the builds cannot be looked at."""

    def check(self, records: Iterable[Record]) -> None:
        """`records` is gone through twice."""
        files_of = self._files_of(records)
        checked = set()
        for record in records:
            files = files_of[plain_id(record.id)]
            if record.seed != self.session.settings.seed:
                raise LogError(f"{self._path} was written with seed {record.seed}; resume it with that seed")
            if not files and record.basis:
                raise self._refusal("case file", f"{record.id} of {record.file}", "no such case")
            kind = files, record.op, record.target, record.reference, record.basis, *record.versions.items()
            if kind not in checked and not record.is_provisional:
                checked.add(kind)
                self._check_record(record, files)
        if checked and self._cannot_ask and not self.session.config.option.collectonly:
            self.session.warnings.append(
                f"the builds were not held against the resumed log's: {self._cannot_ask}"
            )

    def _files_of(self, records: Iterable[Record]) -> dict[str, tuple[Path, ...]]:
        """By id, the case files of this run that hold the case."""
        files_of, logged_files = dict[str, tuple[Path, ...]](), set()
        for record in records:
            files_of[plain_id(record.id)] = ()
            logged_files.add(Path(record.file or "").absolute())
        # Those that pytest is to find by itself are not open yet.
        packed = (file for file in logged_files if file.suffix == ".tscase" and file.is_file())
        for file in list(self.session.files) or sorted(packed):
            for each in ids_among(self.session.source(file)[0], files_of.keys()):
                files_of[each] += (file,)
        return files_of

    def _check_record(self, record: Record, files: tuple[Path, ...]) -> None:
        settings = self.session.settings
        choices = [
            (sides, file) for file in files for sides in settings.sides(self.session.files[file].header)
        ]
        of_target = [(sides, file) for sides, file in choices if sides.target.label == record.target]
        alike = [(sides, file) for sides, file in of_target if sides.reference_label == record.reference]
        if of_target and not alike:
            raise self._refusal("reference", record.reference, of_target[0][0].reference_label)
        # One log may gather the runs of several targets.
        options = alike or [(None, file) for file in files]
        differences = [self._difference(record, sides, file) for sides, file in options]
        if differences and all(differences):
            raise next(filter(None, differences))

    def _difference(self, record: Record, sides: Sides | None, file: Path) -> LogError | None:
        now = self._basis_now(sides, file, record.op)
        if record.basis is None:
            for side, name in _BUILDS.items():
                then, version = record.versions.get(side), getattr(now, name).rpartition(" ")[0]
                if then and version and then != version:
                    return self._refusal(_WORDS[name], then, version)
            return None
        for name, then in msgspec.structs.asdict(record.basis).items():
            value = getattr(now, name)
            if then != value and (value or name not in _BUILDS.values()):
                return self._refusal(_WORDS[name], then, value)
        return None

    def _basis_now(self, sides: Sides | None, file: Path, op: str) -> Basis:
        """Logs may be joined on a machine that cannot run their targets."""
        if sides and not self._cannot_ask and not self.session.config.option.collectonly:
            try:
                return self._bases.of(sides, file, op)
            except StartupError as error:
                self._cannot_ask = str(error).partition("\n")[0]
        return self._bases.of(None, file, op)

    def _refusal(self, what: str, then: object, now: object) -> LogError:
        then, now = (
            list(each) if isinstance(each, tuple) and each else each or "none" for each in (then, now)
        )
        return LogError(
            f"{self._path} cannot be resumed, as it was written with another {what}: it has {then}, "
            f"and this run has {now}. Repeat the run as it was, or start a new log"
        )
