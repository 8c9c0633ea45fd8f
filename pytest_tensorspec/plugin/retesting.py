"""`--tscase-retest`: which cases failed in an earlier log, and how that run differs from this one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from pytest_tensorspec.cases.lookup import ids_among
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.cases.sources import Source
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.report.log import LogError, LogReader
from pytest_tensorspec.report.records import Key, Record
from pytest_tensorspec.report.text import first_few

_NAMED = 3


class Retest:
    """Of several results for one case, the last counts."""

    def __init__(self, path: Path) -> None:
        self.path, reader = path, LogReader(path)
        self.failures: dict[Key, Record] = {}
        self._targets: set[str] = set()
        for record in reader:
            self._targets.add(record.target)
            self.failures.pop(record.key, None)
            if (record.outcome.fails or record.regressed) and not record.test:
                self.failures[record.key] = record
        if not self._targets:
            raise LogError(f"there is no result in {path}, so nothing can be retested")
        self._torn = reader.warnings
        self._failed_on = {(plain_id(each.id), each.target) for each in self.failures.values()}
        self.ids = frozenset(case_id for case_id, _ in self._failed_on)

    @property
    def files(self) -> list[str]:
        """Those in which the failed cases stood."""
        return list(dict.fromkeys(each.file for each in self.failures.values() if each.file))

    @property
    def seed(self) -> int | None:
        seeds = {each.seed for each in self.failures.values()}
        return seeds.pop() if len(seeds) == 1 else None

    def wants(self, case_id: str, target: str) -> bool:
        """A target that the log does not have, such as a mended build, gets the failures of all."""
        return (plain_id(case_id), target) in self._failed_on or target not in self._targets

    def warnings(
        self, sources: Collection[Source], settings: Settings, all_sides: list[Sides], explore: int | None
    ) -> Iterator[str]:
        """Of whatever could make a case pass although its fault is still there."""
        yield from self._torn
        missing = sorted(self.ids.difference(*(ids_among(source, self.ids) for source in sources)))
        if len(missing) == len(self.ids):
            raise LogError(
                f"none of the {len(missing)} case(s) that failed in {self.path} is in the case files"
            )
        if missing:
            named = first_few(missing, _NAMED)
            yield f"{len(missing)} case(s) that failed in {self.path} are not in the case files: {named}"
        records = self.failures.values()
        bases = {each.basis for each in records if each.basis}
        thresholds = tuple(rule.text for rule in settings.rules)
        then_and_now = {
            "target": ({each.target for each in records}, {each.target.label for each in all_sides}),
            "reference": ({each.reference for each in records}, {each.reference_label for each in all_sides}),
            "seed": ({each.seed for each in records}, {settings.seed}),
            "set of thresholds": ({each.thresholds for each in bases}, {thresholds}),
            "--tscase-check": ({name for each in bases for name in each.checks}, set(settings.checks)),
            "--tscase-repeat": ({each.repeat for each in bases}, {settings.repeat}),
            "--tscase-no-grad": ({each.no_grad for each in bases}, {settings.no_grad}),
            "--tscase-explore": ({each.explore for each in bases}, {explore}),
        }
        for what, (then, now) in then_and_now.items():
            if lacking := sorted(map(str, then - now)):
                yield f"{self.path} was written with another {what} than this retest has: {', '.join(lacking)}"
